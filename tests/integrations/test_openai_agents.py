"""`MemorySession`, under the Agents SDK's own runner."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from agents import (
    Agent,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    RunState,
    SessionSettings,
    function_tool,
    handoff,
    set_tracing_disabled,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.memory import OpenAIResponsesCompactionSession
from openai import AsyncOpenAI

from memory_store import Forbidden, InvalidInput, Policy, SyncMemory, Unavailable
from memory_store.openai_agents import MemorySession
from tests.integrations.conftest import BUDGET
from tests.integrations.providers import billed, function_call
from tests.support.chat import rounds, transcript, user, words

set_tracing_disabled(True)
streamed_or_not = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@pytest.fixture
async def memory(connect):
    return await connect(policy=Policy(max_tokens=BUDGET))


@pytest.fixture
async def model(llm):
    async with AsyncOpenAI(base_url=llm.url, api_key="test", max_retries=0) as client:
        yield OpenAIResponsesModel("scripted", client)


@function_tool
async def read(page: int, size: int = 200) -> str:
    return f"page {page}: {words(size)}"


def reads(page, **more):
    return function_call("read", page, page=page, **more)


async def run(agent, given, session, streamed=False):
    config = RunConfig(call_model_input_filter=session.input_filter, tracing_disabled=True)
    options = {"session": session, "run_config": config, "max_turns": 300}
    if not streamed:
        return await Runner.run(agent, given, **options)
    result = Runner.run_streamed(agent, given, **options)
    async for _ in result.stream_events():
        pass
    return result


async def test_a_sync_client_serves_runs_on_several_loops(memory, urls, llm):
    llm.replies += [reads(1), "Done.", "Again."]

    async def ask(said):
        async with AsyncOpenAI(base_url=llm.url, api_key="test", max_retries=0) as client:
            agent = Agent("reader", tools=[read], model=OpenAIResponsesModel("scripted", client))
            return (await run(agent, said, session)).final_output

    with SyncMemory(*urls, policy=Policy(max_tokens=BUDGET)) as client:
        session = MemorySession(client.with_namespace("other"), "s")
        answers = [await asyncio.to_thread(asyncio.run, ask(said)) for said in ("Read.", "More.")]
        assert answers == ["Done.", "Again."]
        assert "page 1" in json.dumps(llm.requests[-1].body)
        assert await session.get_items() == await transcript(memory.with_namespace("other"), "s")
        assert "Again." in json.dumps(await session.pop_item())
        await session.clear_session()
        assert await session.get_items() == []


@pytest.mark.system
@pytest.mark.parametrize(("steps", "streamed"), [(200, False), (12, True)])
async def test_a_long_run_keeps_the_budget_and_is_stored_once(memory, llm, model, steps, streamed):
    llm.replies += [*map(reads, range(steps)), "Done.", "Again."]
    agent = Agent("reader", instructions=words(200), tools=[read], model=model)
    session = MemorySession(memory, "s")
    await memory.pin("s", "A VIP.")
    await run(agent, "Read it all.", session, streamed)
    for step, body in enumerate(llm.bodies):
        assert json.dumps(body).count("Read it all.") == json.dumps(body).count("A VIP.") == 1
        assert not step or body["input"][-1]["output"].startswith(f"page {step - 1}:")
    await run(agent, "More?", session, streamed)
    assert BUDGET - 500 < max(map(billed, llm.bodies)) <= BUDGET
    assert "Done." in json.dumps(llm.bodies[-1])
    assert len(await transcript(memory, "s")) == 3 * steps + 4


@streamed_or_not
async def test_what_changes_in_the_session_reaches_the_same_run(memory, llm, model, streamed):
    @function_tool
    async def note() -> str:
        await memory.pin("s", "A VIP.")
        return "Noted."

    await memory.append("s", rounds(50))
    llm.replies += [function_call("note", 1), "Done."]
    await run(Agent("a", tools=[note], model=model), "Go.", MemorySession(memory, "s"), streamed)
    assert ["A VIP." in json.dumps(body) for body in llm.bodies] == [False, True]


@streamed_or_not
async def test_an_input_over_the_budget_is_shortened_and_stored_whole(memory, llm, model, streamed):
    llm.replies.append("Done.")
    await run(Agent("a", model=model), words(4000), MemorySession(memory, "s"), streamed)
    assert "message 1 shortened" in llm.bodies[0]["input"][0]["content"]
    assert billed(llm.bodies[0]) <= BUDGET
    assert (await transcript(memory, "s"))[0] == user(words(4000))


@streamed_or_not
@pytest.mark.parametrize("input_filter", [None, remove_all_tools])
async def test_a_handoff_keeps_the_budget_and_its_own_filter(memory, llm, model, input_filter, streamed):
    llm.replies += [reads(99), function_call("transfer_to_b", 98), *map(reads, range(8))]
    llm.replies += [reads(8, size=4000), "Done."]
    await memory.pin("s", "A VIP.")
    second = Agent("b", instructions=words(400), tools=[read], model=model)
    first = Agent("a", tools=[read], handoffs=[handoff(second, input_filter=input_filter)], model=model)
    await run(first, "Go.", MemorySession(memory, "s"), streamed)
    for body in llm.bodies:
        assert billed(body) <= BUDGET
        assert json.dumps(body).count("Go.") == json.dumps(body).count("A VIP.") == 1
    assert ("page 99" in json.dumps(llm.bodies[2:])) == (input_filter is None)
    assert llm.bodies[-1]["input"][-1]["output"].startswith("page 8")
    assert "page 99" in json.dumps(await transcript(memory, "s"))


@streamed_or_not
@pytest.mark.parametrize("earlier", [0, 50])
async def test_an_approval_is_resumed_after_a_lost_reply(memory, llm, model, monkeypatch, earlier, streamed):
    paid = []

    @function_tool(needs_approval=True)
    async def pay() -> str:
        paid.append(1)
        return "receipt 7"

    async def lose_reply(*args, append=memory.append, **options):
        await append(*args, **options)
        raise Unavailable("the reply was lost")

    await MemorySession(memory, "s").add_items(rounds(earlier))
    llm.replies += [function_call("pay", 1), "Paid."]
    agent = Agent("a", tools=[pay], model=model)
    result = await run(agent, "Pay.", MemorySession(memory, "s"), streamed)
    state = await RunState.from_string(agent, result.to_state().to_string())
    state.approve(state.get_interruptions()[0])
    with monkeypatch.context() as patch:
        patch.setattr(memory, "append", lose_reply)
        with pytest.raises(Unavailable):
            await run(agent, state, MemorySession(memory, "s"), streamed)
    assert (await run(agent, state, MemorySession(memory, "s"), streamed)).final_output == "Paid."
    assert paid == [1]
    for seen in map(json.dumps, (await transcript(memory, "s"), llm.bodies[-1])):
        assert seen.count("receipt 7") == seen.count("Pay.") == seen.count('"function_call"') == 1
    assert billed(llm.bodies[-1]) <= BUDGET


async def test_a_limit_on_the_history_is_kept(memory, llm, model):
    await memory.append("s", rounds(5))
    session = MemorySession(memory, "s")
    session.session_settings = SessionSettings(limit=2)
    llm.replies.append("Done.")
    await run(Agent("a", model=model), "Go.", session)
    assert llm.bodies[0]["input"] == [*rounds(1, start=4), user("Go.")]


async def test_the_sessions_own_limit_is_the_default(memory):
    await memory.append("s", rounds(5))
    session = MemorySession(memory, "s", session_settings={"limit": 2})
    assert await session.get_items() == rounds(1, start=4)
    assert await session.get_items(4) == rounds(2, start=3)
    assert await session.get_items(-1) == []
    assert MemorySession(memory, "s").session_settings == SessionSettings()


@pytest.mark.parametrize("fields", [{"async": True}, {"async": True, "status": None}, {}, {"call_id": ""}])
async def test_a_call_with_no_output_is_read_back_as_it_was_added(memory, llm, model, fields):
    call = {"type": "function_call", "call_id": "j", "name": "job", "arguments": "{}"} | fields
    items, session = [user("Start it."), call, user("Thanks.")], MemorySession(memory, "s")
    await session.add_items(items)
    assert await session.get_items() == items
    llm.replies.append("Done.")
    await Runner.run(Agent("a", model=model), "Go.", session=session)
    still_open = [call] * ("async" in fields)
    assert llm.bodies[0]["input"] == [items[0], *still_open, items[2], user("Go.")]


async def test_concurrent_pops_get_different_items_and_spare_an_append(memory, connect):
    session, items = MemorySession(memory, "s"), [user(str(number)) for number in range(7)]
    assert await session.pop_item() is None
    await session.add_items(items)
    others = [MemorySession(await connect(), "s") for _ in range(4)]
    assert sorted(await asyncio.gather(*(other.pop_item() for other in others)), key=str) == items[3:]
    assert await session.get_items(2) == items[1:3]
    assert await session.get_items(0) == []
    await memory.append("s", [user("checked")], if_version=(await memory.context("s")).version)
    taken, _ = await asyncio.gather(session.pop_item(), session.add_items([user("new")]))
    left = await session.get_items(9)
    assert sorted([taken, *left], key=str) == [*items[:3], user("checked"), user("new")]
    assert await session.get_items() == left
    await session.clear_session()
    assert await session.get_items() == []


@pytest.mark.parametrize("automatic", [True, False])
async def test_the_sdks_compaction_is_refused_and_erases_nothing(memory, llm, model, automatic):
    async def compact(**_):
        assert not automatic, "it is refused before the paid call"
        return SimpleNamespace(output=[user("Compacted.")])

    await memory.configure("s", Policy(max_tokens=1400))
    await memory.append("s", rounds(12))
    await memory.pin("s", "A VIP.")
    client = SimpleNamespace(responses=SimpleNamespace(compact=compact))
    session = OpenAIResponsesCompactionSession("s", MemorySession(memory, "s"), client=client)
    llm.replies.append("Hello.")
    with pytest.raises(InvalidInput, match="Pass the MemorySession itself"):
        await (
            Runner.run(Agent("a", model=model), "Hi", session=session)
            if automatic
            else session.run_compaction({"force": True})
        )
    assert len(await transcript(memory, "s")) == (26 if automatic else 24)
    context = await memory.context("s")
    assert context.budget == 1400
    assert "A VIP." in json.dumps(context.messages)
    await session.clear_session()
    assert await session.get_items() == []


async def test_the_sdks_compaction_is_refused_through_another_wrapper(memory):
    async def compact(**_):
        return SimpleNamespace(output=[user("Compacted.")])

    await memory.append("s", rounds(12))
    inner = MemorySession(memory, "s")
    wrapper = SimpleNamespace(
        get_items=inner.get_items, add_items=inner.add_items, clear_session=inner.clear_session
    )
    client = SimpleNamespace(responses=SimpleNamespace(compact=compact))
    with pytest.raises(InvalidInput, match="Pass the MemorySession itself"):
        await OpenAIResponsesCompactionSession("s", wrapper, client=client).run_compaction({"force": True})
    assert len(await transcript(memory, "s")) == 24


async def test_misuse_is_named(memory):
    await MemorySession(memory, "s", user_id="ann", agent_id="a").add_items([user("Hi")])
    for other in ({"user_id": "bob"}, {"agent_id": "b"}):
        with pytest.raises(Forbidden):
            await MemorySession(memory, "s", **other).pop_item()
    with pytest.raises(InvalidInput, match="must be a Memory"):
        MemorySession("redis://localhost", "s")
    with pytest.raises(InvalidInput, match="limit"):
        await MemorySession(memory, "s").get_items("2")
