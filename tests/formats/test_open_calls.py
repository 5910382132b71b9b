"""Calls whose results come in later steps, and settings that outlast the window."""

import json

import pytest

from memory_store import Policy
from tests.formats.rules import assert_accepted
from tests.formats.talk import (
    FORMATS,
    late,
    program,
    program_output,
    program_step,
    started,
    text,
    tool_removal,
)
from tests.support.chat import assistant, rounds, seqs, system, user

ASYNC = ["anthropic", "responses"]


def job(name):
    return [user("Run the tests."), *started(name, "j1"), assistant("They are running.")]


async def sent(memory, name, **arguments):
    context = await memory.context("s", format=name, **arguments)
    assert_accepted(name, context.request)
    assert context.tokens <= context.budget
    return context.messages


@pytest.mark.parametrize("name", ASYNC)
async def test_an_open_call_and_its_late_result_come_back_as_they_were_stored(memory, name):
    talk = [*job(name), user("What is 2 + 2?"), assistant("4.")]
    await memory.append("s", talk)
    assert await sent(memory, name) == talk
    rest = [*late(name, "j1", "12 passed"), assistant("All passed.")]
    await memory.append("s", rest)
    context = await memory.context("s", format=name)
    assert context.messages == talk + rest
    assert context.coverage.verbatim == [(1, len(talk + rest))]


async def test_late_results_share_a_message_with_other_results_and_the_users_words(memory):
    wait = assistant([{"type": "tool_use", "id": "w", "name": "wait", "input": {}}])
    blocks = [late("anthropic", *given)[0]["content"][0] for given in (("w", "Over."), ("j1", "12 passed"))]
    progress = late("anthropic", "j1", "Half done.", is_running=True)
    talk = [*job("anthropic"), *progress, wait, user([*blocks, text("And?")])]
    await memory.append("s", talk)
    assert await sent(memory, "anthropic") == talk


async def test_for_claude_a_late_result_goes_ahead_of_what_the_user_said_meanwhile(memory):
    done = late("anthropic", "j1", "12 passed")
    await memory.append("s", [*job("anthropic"), user("Well?"), *done])
    assert await sent(memory, "anthropic") == [*job("anthropic"), *done, user("Well?")]


@pytest.mark.parametrize(("name", "target"), [(a, b) for a in ASYNC for b in FORMATS if a != b])
async def test_another_provider_gets_a_late_result_as_a_result_where_it_came(memory, name, target):
    await memory.append("s", job(name))
    before = await sent(memory, target)
    assert "no result" not in json.dumps(before)
    await memory.append("s", late(name, "j1", "12 passed"))
    *earlier, call, answer = await sent(memory, target)
    assert target == "gemini" or earlier == before
    assert "run_tests" in json.dumps(call)
    assert "12 passed" in json.dumps(answer)
    assert any(
        mark in json.dumps(answer) for mark in ("tool_call_id", "call_id", "tool_use_id", "functionResponse")
    )


async def test_a_program_gets_no_output_until_its_provider_writes_one(memory):
    talk = [user("Add them up."), program("p"), *program_step("p", "a", "1"), *program_step("p", "b", "2")]
    await memory.append("s", talk)
    assert await sent(memory, "responses") == talk
    await memory.append("s", rest := [program_output("p", "3"), assistant("3.")])
    assert await sent(memory, "responses") == talk + rest


async def test_a_long_program_stays_with_its_newest_calls(memory):
    steps = [item for n in range(40) for item in program_step("p", f"c{n}", "some words " * 10)]
    await memory.append("s", [user("Add them up."), program("p"), *steps])
    shown = await sent(memory, "responses", max_tokens=400)
    assert shown == [user("Add them up."), program("p"), *steps[:2], *steps[4 - len(shown) :]]
    assert 4 < len(shown) < 40


@pytest.mark.parametrize("strategy", ["hybrid", "window"])
@pytest.mark.parametrize("name", ASYNC)
async def test_an_open_call_outlasts_the_window_until_its_result_has_left_it(
    connect, worker, raw_redis, name, strategy
):
    memory = await connect(policy=Policy(strategy=strategy, max_tokens=600))

    async def after(messages):
        await memory.append("s", messages)
        await memory.flush("s", until="summarized")
        shown = await sent(memory, name)
        raw_redis.delete(*raw_redis.keys("memory:s:*"))
        assert await sent(memory, name) == shown
        return shown

    opening, done = started(name, "j1"), late(name, "j1", "12 passed")
    finished = [*started(name, "j0"), *late(name, "j0", "Nothing to do.")]
    shown = await after([user("Run the tests."), *finished, *opening, assistant("Running."), *rounds(40)])
    assert [each for each in shown if each in (*finished, *opening, user("Run the tests."))] == opening
    shown = await after([*done, assistant("All passed."), user("Good.")])
    assert [each for each in shown if each in (*opening, *done)] == opening + done
    assert not any(each in (*opening, *done) for each in await after(rounds(40)))


async def test_calls_that_never_end_leave_room_for_the_conversation(memory):
    await memory.append("s", [m for n in range(60) for m in (user("Go."), *started("anthropic", f"j{n}"))])
    await memory.append("s", talk := [assistant("All are running."), *rounds(2), user("Hello?")])
    assert (await sent(memory, "anthropic", max_tokens=500))[-len(talk) + 1 :] == talk[1:]


DIRECTIVES = [
    tool_removal("pay"),
    system("Answer in French.", clear_at="next_user_message"),
    {"role": "system", "output_config": {"effort": "low"}},
]


@pytest.mark.parametrize("message", [*DIRECTIVES, system("Answer in French.")])
async def test_claude_is_sent_a_system_message_in_its_place(memory, message):
    talk = [user("Hi."), message, assistant("Salut."), user("Pay it."), message]
    await memory.append("s", talk)
    context = await memory.context("s", format="anthropic")
    assert context.request == {"messages": talk}
    assert context.coverage.verbatim == [(1, 5)]
    for name in FORMATS:
        assert "clear_at" not in json.dumps(await sent(memory, name)) or name == "anthropic"


@pytest.mark.parametrize("message", DIRECTIVES)
async def test_a_directive_out_of_place_follows_the_next_user_message(memory, message):
    await memory.append("s", [user("Hi."), assistant("Hello."), message, user("Pay it.")])
    assert (await sent(memory, "anthropic"))[2:] == [user("Pay it."), message]
    assert (await memory.context("s")).to_anthropic()["messages"][-1] == message


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("anthropic", tool_removal("pay")),
        ("responses", {"type": "configuration_update", "reasoning": {"effort": "low"}}),
    ],
)
async def test_a_setting_outlasts_a_compaction(connect, worker, name, setting):
    memory = await connect(policy=Policy(max_tokens=600))
    await memory.append("s", [user("Hi."), setting, assistant("Hello."), *rounds(40), user("Pay it.")])
    await memory.flush("s", until="summarized")
    assert setting in await sent(memory, name)
    assert 3 in seqs((await memory.context("s")).coverage.summarized)
