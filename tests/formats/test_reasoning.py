"""Reasoning is never cut, and never sent when it is stale."""

import json
from hashlib import sha256

import pytest

from memory_store import Policy
from tests.formats.rules import assert_accepted, blocks_of
from tests.formats.talk import SPEAKS, secret, text, tool_round, web_search
from tests.support.chat import assistant, call, entries, result, rounds, user, words


@pytest.mark.parametrize("name", ["responses", "anthropic", "gemini"])
async def test_a_pending_step_keeps_a_large_signature_at_no_cost(memory, name):
    contexts = []
    for size in (40, 200_000):
        talk = tool_round(name, thought=size)[: 4 if name == "responses" else 3]
        await memory.append(str(size), talk)
        contexts.append(await memory.context(str(size), format=name))
        assert contexts[-1].messages == talk
    assert contexts[0].tokens == contexts[1].tokens


async def test_a_signature_in_a_chat_call_outlasts_shortening_and_reaches_gemini(memory):
    signature = secret("gemini", 50_000)
    step = call("c", arguments=json.dumps({"text": words(3000)}))
    step["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": signature}}
    await memory.append("s", [user("go"), step, result("c", words(3000))])
    for name, budget in [("openai", 500), ("openai", 45), ("gemini", 500)]:
        assert signature in json.dumps((await memory.context("s", format=name, max_tokens=budget)).messages)
    assert signature not in json.dumps((await memory.context("s", format="anthropic")).messages)


async def test_an_item_loses_its_id_with_its_reasoning(memory, worker):
    await memory.append("s", tool_round("responses", thought=40))
    await memory.delete_messages("s", [(await entries(memory, "s"))[1].id])
    context = await memory.context("s", format="responses")
    assert_accepted("responses", context.request)
    assert ["id" in item for item in context.messages] == [False, False, False, True, True]


class Claude:
    """Signs thinking with all that stands before it, and refuses a block behind anything else."""

    def __init__(self):
        self.kept = []
        """For each request, how many blocks of thinking it had."""

    def _signature(self, request, tools, end):
        return sha256(
            json.dumps([request.get("system"), tools, request["messages"][:end]]).encode()
        ).hexdigest()

    def reply(self, request, tools, *blocks):
        assert_accepted("anthropic", request)
        self.kept.append(0)
        for index, message in enumerate(request["messages"]):
            for block in blocks_of(message):
                if block["type"] == "thinking":
                    assert block["signature"] == self._signature(request, tools, index), "stale thinking"
                    self.kept[-1] += 1
        signature = self._signature(request, tools, None)
        return assistant([{"type": "thinking", "thinking": "Hm.", "signature": signature}, *blocks])


@pytest.mark.system
@pytest.mark.parametrize("form", ["request", pytest.param("to_anthropic", marks=pytest.mark.system)])
@pytest.mark.parametrize("clients", [1, 2])
async def test_thinking_is_sent_while_it_is_valid_and_never_after(connect, worker, form, clients):
    memories = [await connect(policy=Policy(max_tokens=1500)) for _ in range(clients)]
    claude, sdk = Claude(), SPEAKS["anthropic"]
    await memories[0].append("s", [user("The locker code is zebra."), assistant("Noted.")])

    async def ask(memory, *blocks, **arguments):
        await memory.flush("s", until="summarized")
        if form == "request":
            request = (await memory.context("s", format="anthropic", **arguments)).request
        else:
            request = (await memory.context("s", **arguments)).to_anthropic()
        await memory.append("s", [claude.reply(request, arguments.get("tools"), *blocks)])

    for turn in range(14):
        memory = memories[turn % clients]
        changes = {
            2: {"instructions": "Be terse."},
            5: {"tools": [{"name": "pay"}]},
            11: {"query": "locker code"},
        }
        arguments = changes.get(turn, {})
        await memory.append("s", [user(words(40))])
        await ask(memory, {"type": "tool_use", "id": f"c{turn}", "name": "lookup", "input": {}}, **arguments)
        if turn == 3:
            await memory.pin("s", "A member.")
        await memory.append("s", sdk.results([(f"c{turn}", "lookup", words(70))]))
        await ask(memory, text(words(40)), **arguments)
    assert (await memories[0].context("s")).summary
    assert claude.kept[:4] == [0, 1, 2, 3]
    assert sum(map(bool, claude.kept[1::2])) >= 9, "a tool loop keeps its thinking unless something changed"


@pytest.mark.parametrize("arguments", [{}, {"instructions": "Be terse.", "tools": [{"name": "pay"}]}])
async def test_another_process_goes_on_with_a_pending_step(connect, arguments):
    claude, tools = Claude(), arguments.get("tools")
    await (await connect()).append("s", [user("Pay.")])
    for number in range(3):
        memory = await connect()
        request = (await memory.context("s", format="anthropic", **arguments)).request
        use = {"type": "tool_use", "id": f"c{number}", "name": "pay", "input": {}}
        await memory.append("s", [claude.reply(request, tools, use)])
        await (await connect()).append("s", SPEAKS["anthropic"].results([(f"c{number}", "pay", "ok")]))
    assert claude.kept == [0, 1, 2]


async def test_thinking_that_came_with_the_transcript_stays_until_some_did_not(connect, worker, raw_redis):
    writer, reader, talk = await connect(), await connect(), tool_round("anthropic", thought=40)
    await writer.append("s", talk)
    assert (await reader.context("s", format="anthropic")).messages == talk
    await writer.flush("s")
    raw_redis.delete(*raw_redis.keys("memory:s:*"))
    assert (await writer.context("s", format="anthropic")).messages == talk

    await reader.append("t", [user("Hi")])
    request = (await reader.context("t", format="anthropic", instructions="Be terse.")).request
    await reader.append("t", [Claude().reply(request, None, text("Hello."))])
    await writer.append("t", talk)
    assert "thinking" not in json.dumps((await writer.context("t", format="anthropic")).messages)


async def test_a_reply_to_one_of_two_requests_loses_its_thinking(memory):
    await memory.append("s", [user("Hi")])
    first = await memory.context("s", format="anthropic", instructions="Be terse.")
    await memory.context("s", format="anthropic")
    await memory.append("s", [Claude().reply(first.request, None, text("Hello.")), user("And?")])
    assert (await memory.context("s", format="anthropic")).messages[1] == assistant([text("Hello.")])


async def test_a_gateways_thinking_blocks_are_left_out_once_stale(memory):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    await memory.append("s", [user("Hi")])
    await memory.context("s", instructions="Be terse.")
    await memory.append("s", [call("c") | {"thinking_blocks": [thought]}, result("c", "ok")])
    assert (await memory.context("s", instructions="Be terse.")).messages[2]["thinking_blocks"] == [thought]
    await memory.pin("s", "A member.")
    assert (await memory.context("s", instructions="Be terse.")).messages[2] == call("c")


async def test_a_list_that_the_caller_changed_converts_without_thinking(memory):
    await memory.append("s", tool_round("anthropic", thought=40))
    context = await memory.context("s")
    context.messages.append(user("One more thing."))
    request = context.to_anthropic()
    assert request["messages"][-1] == user([text("One more thing.")])
    assert "pondering" not in json.dumps(request)


async def test_a_server_tool_and_its_result_stay_or_go_together(memory):
    use, found = web_search("s1")
    mcp = {"type": "mcp_tool_use", "id": "m1", "name": "f", "server_name": "s", "input": {}}
    blocks = [mcp, {"type": "mcp_tool_result", "tool_use_id": "m1", "content": []}, text(words(100)), use]
    await memory.append(
        "s", [*rounds(1), user("News?"), assistant(blocks), assistant([found, text("None.")])]
    )
    assert (await memory.context("s")).to_anthropic()["messages"][-1] == assistant(
        [*blocks, found, text("None.")]
    )
    tight = await memory.context("s", format="anthropic", max_tokens=100)
    assert tight.messages == [user("News?"), assistant([text("None.")])]


async def test_kept_thinking_is_counted_and_gives_way_to_the_conversation(connect):
    memory, claude = await connect(policy=Policy(strategy="window", max_tokens=2000)), Claude()
    for _ in range(8):
        await memory.append("s", [user("Go on.")])
        context = await memory.context("s", format="anthropic")
        reply = claude.reply(context.request, None, text("Done."))
        assert 600 * claude.kept[-1] < context.tokens <= 600 * claude.kept[-1] + 200
        assert not context.coverage.omitted
        reply["content"][0]["thinking"] = words(600)
        await memory.append("s", [reply])
    assert claude.kept == [0, 1, 2, 3, 0, 1, 2, 3]
