"""The options that change what a context holds, in every format."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from memory_store import Policy, redact_secrets
from tests.formats.rules import assert_accepted, assert_typed
from tests.formats.talk import FORMATS, PNG, SPEAKS, tool_round
from tests.support.chat import transcript, words

every_format = pytest.mark.parametrize("name", FORMATS)


async def sent(memory, name):
    context = await memory.context("s", format=name)
    assert_accepted(name, context.request)
    assert context.tokens <= context.budget
    return json.dumps(context.messages, ensure_ascii=False)


def step(name, call_id, tool, found):
    sdk = SPEAKS[name]
    return sdk.reply("", [(call_id, tool, {})], thought=40) + sdk.results([(call_id, tool, found)])


@pytest.mark.parametrize("strategy", ["window", pytest.param("hybrid", marks=pytest.mark.system)])
@every_format
async def test_the_newest_result_of_a_kept_tool_stays_whole(connect, worker, raw_redis, name, strategy):
    memory = await connect(policy=Policy(strategy=strategy, max_tokens=2000, keep_tools=["plan"]))
    plans = [f"plan {number}: {words(300)} end of plan {number}" for number in (1, 2)]
    await memory.append("s", SPEAKS[name].ask("Move the shop."))
    for number, plan in enumerate(plans):
        await memory.append("s", step(name, f"p{number}", "plan", plan))
        for index in range(12):
            await memory.append("s", step(name, f"c{number}_{index}", "lookup", words(300)))
            if index == 6:
                await memory.append("s", SPEAKS[name].reply("So far so good.") + SPEAKS[name].ask("Go on."))
            assert (await sent(memory, name)).count(plan) == 1
        await memory.flush("s", until="summarized")
        before = await sent(memory, name)
        raw_redis.delete(*raw_redis.keys("memory:s:*"))
        for other in FORMATS:
            assert (await sent(memory, other)).count(plan) == 1
        assert strategy == "window" or await sent(memory, name) == before
    assert plans[0] not in await sent(memory, name)


async def test_a_kept_result_that_is_erased_leaves_the_context(connect, worker):
    memory = await connect(policy=Policy(max_tokens=1000, keep_tools=["plan"]))
    ids = (await memory.append("s", SPEAKS["openai"].ask("Go.") + step("openai", "p", "plan", "zebra"))).ids
    for index in range(8):
        await memory.append("s", tool_round("openai", words(100), words(100), call_id=f"c{index}"))
    await memory.flush("s", until="summarized")
    assert '"content": "zebra"' in await sent(memory, "openai")
    await memory.delete_messages("s", ids[-1:])
    assert "zebra" not in await sent(memory, "openai")


@pytest.mark.parametrize("limit", [{"max_tokens": 2000}, {"max_messages": 40}, {"max_rounds": 10}])
@every_format
async def test_messages_that_leave_in_steps_keep_the_start_of_the_context(connect, name, limit):
    async def changes_of_start(session, **more):
        memory = await connect(policy=Policy(strategy="window", **limit, **more))
        contexts = []
        for number in range(30):
            await memory.append(
                session, tool_round(name, f"{number} {words(60)}", words(60), call_id=f"c{number}")
            )
            context = await memory.context(session, format=name)
            assert_accepted(name, context.request)
            assert context.tokens <= context.budget
            contexts.append(context.messages)
        assert len(contexts[-1]) >= 16
        return sum(after[: len(before)] != before for before, after in pairwise(contexts))

    assert await changes_of_start("each") >= 15
    assert await changes_of_start("steps", drop_messages=20) <= 4


@every_format
async def test_secrets_are_redacted_and_what_a_provider_checks_is_not(connect, name):
    memory, sdk, key = await connect(redact=redact_secrets), SPEAKS[name], "sk-proj-" + "aB3dE5fG7h" * 5
    talk = [
        *sdk.ask(f"My key is {key}", image=True),
        *sdk.reply(f"Trying {key}", [("c1", "login", {"with": key})], thought=400),
        *sdk.results([("c1", "login", f"refused {key}")]),
    ]
    await memory.append("s", talk)
    stored = await transcript(memory, "s")
    assert json.dumps(stored) == json.dumps(talk).replace(key, redact_secrets(key))
    for other in FORMATS:
        text = await sent(memory, other)
        assert key not in text
        assert PNG in text


@every_format
async def test_a_pause_is_marked_in_the_context_only(connect, name):
    memory, sdk = await connect(policy=Policy(timestamps=True)), SPEAKS[name]
    start = datetime(2026, 3, 2, 9, tzinfo=UTC)
    appends = [tool_round(name), sdk.ask("Any news?", image=True), sdk.reply("It has arrived.", thought=40)]
    for days, messages in zip((0, 3, 8), appends, strict=True):
        await memory.append("s", messages, at=start + timedelta(days=days))
    assert await transcript(memory, "s") == [message for messages in appends for message in messages]
    for other in FORMATS:
        text = await sent(memory, other)
        assert_typed(other, (await memory.context("s", format=other)).request)
        order = [
            "In Leeds.",
            "3 days after the last",
            "Any news?",
            "5 days after the last",
            "It has arrived.",
        ]
        assert [text.count(each) for each in order] == [1] * 5
        assert sorted(order, key=text.index) == order
