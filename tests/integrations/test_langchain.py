"""The LangChain middleware, in a real agent."""

import json
import subprocess
import sys

import openai
import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel, Field

from memory_store import BudgetTooSmall, Forbidden, InvalidInput, Memory, Policy, SyncMemory
from memory_store.langchain import MemoryMiddleware
from tests.integrations.conftest import BUDGET
from tests.support.chat import (
    assert_sendable,
    assistant,
    entries,
    least_tokens,
    rounds,
    system,
    transcript,
    user,
    words,
)
from tests.support.llm import server_error, tool_calls

WAYS = [(Memory, "ainvoke"), (SyncMemory, "invoke"), (SyncMemory, "ainvoke")]
every_way = pytest.mark.parametrize("way", WAYS, ids=lambda way: f"{way[0].__name__}.{way[1]}")
saved_or_not = pytest.mark.parametrize("saver", [InMemorySaver, lambda: None], ids=["saved", "unsaved"])


@tool(description=f"Reads a page. {words(200)}")
def read(page: int) -> str:
    return f"page {page}: {words(page)}"


def reads(*pages):
    return tool_calls(*(("read", {"page": page}) for page in pages))


def sent(llm, index=-1):
    return llm.requests[index].body["messages"]


def cost(body):
    beside = [{"content": json.dumps(body[name])} for name in ("tools", "response_format") if name in body]
    return least_tokens([*body["messages"], *beside]) - 4 * len(beside)  # only messages are framed


async def roles(memory):
    return "".join(message["role"][0] for message in await transcript(memory, "s"))


@pytest.mark.system
@every_way
@saved_or_not
async def test_the_budget_holds_at_every_call_and_all_is_stored_once(build, llm, memory, worker, saver):
    prompt = f"Be brief. {words(200)}"
    run = build(tools=[read], system_prompt=prompt, checkpointer=saver())
    for turn in range(3):
        llm.replies += [reads(300, 301), reads(4000), f"answer {turn}"]
        state = await run(f"question {turn}")
        assert list(state) == ["messages"]
        assert state["messages"][-1].text == f"answer {turn}"
    for index, request in enumerate(llm.requests):
        assert cost(request.body) <= BUDGET
        assert_sendable(sent(llm, index))
        assert sent(llm, index)[0]["content"].startswith(prompt)
        assert user(f"question {index // 3}") in sent(llm, index)
    assert await roles(memory) == "uattata" * 3
    assert (await transcript(memory, "s"))[5]["content"] == read.func(4000)


@saved_or_not
async def test_a_later_run_sees_earlier_ones_and_pins(build, llm, memory, saver):
    llm.replies += ["Hello.", "Ann."]
    run = build(system_prompt="Be brief.", checkpointer=saver())
    await run("我是 Ann")
    await memory.pin("s", "A VIP.")
    await run("Who am I?")
    assert sent(llm) == [
        system("Be brief.\n\nA VIP."),
        user("我是 Ann"),
        assistant("Hello."),
        user("Who am I?"),
    ]


async def test_a_caller_may_send_the_whole_conversation_again(build, llm, memory):
    llm.replies += [reads(1), "One.", "Two."]
    run = build(tools=[read])
    state = await run("a")
    await run([*state["messages"], user("b")])
    assert await roles(memory) == "uataua"


@every_way
async def test_a_failed_run_that_is_resumed_stores_nothing_twice(build, llm, memory):
    llm.replies += [server_error(), reads(1), server_error(), "Done."]
    run = build(tools=[read], checkpointer=InMemorySaver())
    for given in ("a", None):
        with pytest.raises(openai.InternalServerError):
            await run(given)
    await run(None)
    assert await roles(memory) == "uata"
    assert sent(llm, -1) == sent(llm, -2)


async def test_a_message_with_an_id_can_be_sent_again_without_a_checkpointer(build, llm, memory):
    llm.replies += [server_error(), "Done."]
    run = build()
    with pytest.raises(openai.InternalServerError):
        await run([user("a", id="m-1")])
    await run([user("a", id="m-1")])
    assert await transcript(memory, "s") == [user("a"), assistant("Done.")]
    assert (await entries(memory, "s"))[0].metadata == {"langchain_id": "m-1"}


async def test_only_the_reply_that_other_middleware_keeps_is_stored(build, llm, memory):
    @wrap_model_call
    async def second_opinion(request, handler):
        await handler(request)
        return await handler(request)

    llm.replies += [server_error(), "First.", "Second."]
    await build(middleware=[second_opinion, ModelRetryMiddleware(initial_delay=0)])("a")
    assert await transcript(memory, "s") == [user("a"), assistant("Second.")]


async def test_a_call_is_stored_as_a_person_edited_it(build, llm, memory):
    llm.replies += [reads(1), "Done."]
    run = build(
        tools=[read], middleware=[HumanInTheLoopMiddleware({"read": True})], checkpointer=InMemorySaver()
    )
    state = await run("a")
    assert "__interrupt__" in state
    edit = {"type": "edit", "edited_action": {"name": "read", "args": {"page": 2}}}
    state = await run(Command(resume={"decisions": [edit]}))
    stored = await transcript(memory, "s")
    assert await roles(memory) == "uata"
    assert (
        json.loads(stored[1]["tool_calls"][0]["function"]["arguments"])
        == state["messages"][1].tool_calls[0]["args"]
    )
    assert read.func(2) in json.dumps(stored[2])


async def test_what_is_redacted_is_never_stored(build, llm, memory):
    llm.replies.append("Write to help@example.com")
    await build(middleware=[PIIMiddleware("email", apply_to_output=True)])("I am ann@example.com")
    assert await roles(memory) == "ua"
    assert "example.com" not in json.dumps([await transcript(memory, "s"), sent(llm)])


async def test_a_checkpointer_does_not_bring_back_what_was_erased(build, llm, memory):
    llm.default = "Noted."
    run = build(checkpointer=InMemorySaver())
    await run("a secret")
    await memory.delete("s")
    await run("b")
    assert sent(llm) == [user("b")]
    assert await transcript(memory, "s") == [user("b"), assistant("Noted.")]


async def test_a_rewound_session_follows_a_replay_from_an_earlier_checkpoint(build, llm, memory):
    llm.replies += ["One.", "Two.", "Three."]
    run = build(checkpointer=InMemorySaver())
    await run("a")
    await run("b")
    states = run.agent.get_state_history({"configurable": {"thread_id": "s"}})
    before = next(state for state in states if state.next == ("model",))
    await memory.rewind("s", before=(await entries(memory, "s"))[-1].id)
    await run(None, **before.config["configurable"])
    assert await transcript(memory, "s") == [user("a"), assistant("One."), user("b"), assistant("Three.")]


async def test_what_other_middleware_adds_is_sent_and_counted_but_not_stored(build, llm, memory):
    @wrap_model_call
    async def remind(request, handler):
        messages = [HumanMessage("Example."), *request.messages, HumanMessage(words(400))]
        return await handler(request.override(messages=messages, system_message=SystemMessage(words(400))))

    await memory.append("s", rounds(30))
    llm.default = "Done."
    await build(middleware=[remind])("a")
    assert sent(llm)[:2] == [system(words(400)), user("Example.")]
    assert sent(llm)[-2:] == [user("a"), user(words(400))]
    assert BUDGET - 150 < cost(llm.requests[0].body) <= BUDGET
    assert (await transcript(memory, "s"))[60:] == [user("a"), assistant("Done.")]


async def test_a_system_prompt_keeps_its_cache_mark(build, llm, memory):
    block = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    llm.default = "Done."
    await memory.pin("s", "A VIP.")
    await build(system_prompt=SystemMessage([block]))("a")
    assert sent(llm)[0] == system([block, {"type": "text", "text": "A VIP."}])


class Verdict(BaseModel):
    good: bool = Field(description=words(500))


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy, lambda schema: schema])
async def test_a_response_format_is_counted(build, llm, memory, strategy):
    await memory.append("s", rounds(80, size=2))
    llm.default = lambda body: (
        tool_calls(("Verdict", {"good": True})) if body.get("tools") else '{"good": true}'
    )
    state = await build(response_format=strategy(Verdict))("a")
    assert state["structured_response"] == Verdict(good=True)
    assert BUDGET - 150 < cost(llm.requests[0].body) <= BUDGET


@saved_or_not
async def test_a_call_with_broken_arguments_gets_one_result(build, llm, memory, saver):
    llm.replies += [tool_calls(("read", {"page": 1}), ("read", '{"page": ]')), "Sorry.", "Hello."]
    run = build(tools=[read], checkpointer=saver())
    await run("a")
    await run("b")
    assert await roles(memory) == "uattaua"
    assert_sendable(sent(llm))
    assert sent(llm)[1]["tool_calls"][1]["function"]["arguments"] == '{"page": ]'


async def test_a_streamed_run_shows_only_its_own_messages(build, llm, memory):
    llm.replies += [reads(1), "A long enough answer."]
    await memory.append("s", rounds(1))
    stream = build(tools=[read]).agent.astream(
        {"messages": "a"}, {"configurable": {"thread_id": "s"}}, stream_mode="messages"
    )
    assert "".join([chunk.text async for chunk, _ in stream]) == read.func(1) + "A long enough answer."
    assert await roles(memory) == "uauata"


@every_way
async def test_old_messages_come_back_by_recall_and_by_the_tools(build, llm, memory):
    await memory.append("s", [user("The locker code is zebra."), assistant("Noted."), *rounds(60)])
    await memory.configure("s", Policy(max_tokens=BUDGET, strategy="window"))
    llm.replies += [
        tool_calls(("search_memory", {"query": "locker"}), ("expand_memory", {"first": 1})),
        "Found.",
    ]
    await build(options={"tools": True})("Look it up.")
    assert "zebra" not in json.dumps(sent(llm, 0))
    assert ["zebra" in message["content"] for message in sent(llm)[-2:]] == [True, True]

    await memory.append("s", rounds(60))
    llm.replies.append("Found.")
    await build(options={"recall": True})("Which locker code?")
    assert "zebra" in sent(llm)[-2]["content"]
    assert max(map(cost, llm.bodies)) <= BUDGET


async def test_the_config_names_the_session_and_its_owner(build, llm, memory):
    llm.default = "Done."
    run = build()
    await run("a", thread_id=7, user_id="ann")
    await run("b", thread_id=7, session_id="other")
    with pytest.raises(Forbidden):
        await run("c", thread_id=7, user_id="bob")
    with pytest.raises(InvalidInput, match="thread_id"):
        await run.agent.ainvoke({"messages": "d"})
    assert await transcript(memory, "7") == [user("a"), assistant("Done.")]
    assert await transcript(memory, "other") == [user("b"), assistant("Done.")]


async def test_a_budget_with_no_room_stops_the_run_before_the_model(build, llm):
    with pytest.raises(BudgetTooSmall):
        await build(tools=[read], options={"max_tokens": 100})("a")
    assert not llm.requests


async def test_misuse_is_named(build, memory):
    with pytest.raises(InvalidInput, match="need a SyncMemory"):
        build().agent.invoke({"messages": "a"}, {"configurable": {"thread_id": "s"}})
    for name, value in {"memory": "redis://", "max_tokens": 0, "tools": [read], "recall_from": "all"}.items():
        with pytest.raises(InvalidInput, match=name):
            MemoryMiddleware(**{"memory": memory, name: value})


def test_without_the_extra_only_the_middleware_fails_and_says_why():
    code = (
        "import sys; sys.modules.update(langchain=None, langchain_core=None, anthropic=None)\n"
        "from memory_store import *; print('imported'); import memory_store.langchain"
    )
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert ended.stdout == "imported\n"
    assert ended.stderr.splitlines()[-1].startswith("ImportError: memory_store.langchain needs LangChain")
