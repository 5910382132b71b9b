"""The LangChain middleware's tool steps: kept once they have run, stored once, and sendable."""

import asyncio
import json
import threading
import time
from contextlib import aclosing

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, wrap_model_call, wrap_tool_call
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI

from memory_store import Memory, SyncMemory
from memory_store.langchain import MemoryMiddleware
from tests.integrations.providers import NO_HITS, SEARCH, THINKING, function_call, text, tool_use
from tests.support.chat import entries, transcript, words
from tests.support.llm import tool_calls

CONFIG = {"configurable": {"thread_id": "s"}}
in_both_block_formats = pytest.mark.parametrize("version", [None, "v1"])


def pay(to: str = "") -> str:
    """Pays."""
    time.sleep(0.1)
    return "receipt 7 for ann@example.com"


def look() -> str:
    """Looks."""
    return "nothing"


async def roles(memory):
    return "".join(message["role"][0] for message in await transcript(memory, "s"))


def claude(llm, memory, version, middleware=(), **options):
    model = ChatAnthropic(
        model="scripted", base_url=llm.url[:-3], api_key="test", max_retries=0, output_version=version
    )
    middleware = [*middleware, MemoryMiddleware(memory, **options)]
    agent = create_agent(model, tools=[pay], system_prompt="Be kind.", middleware=middleware)
    return lambda question: agent.ainvoke({"messages": question}, CONFIG)


@pytest.mark.parametrize("way", [(Memory, "ainvoke"), (SyncMemory, "invoke"), (SyncMemory, "ainvoke")])
async def test_a_payment_is_kept_when_a_parallel_tool_raises(build, llm):
    paying = threading.Event()

    def slow_pay() -> str:
        """Pays."""
        paying.set()
        return pay()

    def fail() -> str:
        """Fails."""
        paying.wait(30)
        raise RuntimeError("out of order")

    llm.replies += [tool_calls(("slow_pay", {}), ("fail", {})), "Paid."]
    run = build(tools=[slow_pay, fail])
    with pytest.raises(RuntimeError, match="out of order"):
        await run("Pay.")
    await run("Paid?")
    assert [message["role"][0] for message in llm.bodies[-1]["messages"]] == list("uattu")
    assert json.dumps(llm.bodies[-1]).count("receipt 7") == 1


async def test_a_payment_is_kept_when_the_consumer_leaves(build, llm, memory):
    llm.replies += [tool_calls(("pay", {})), "Paid."]
    async with aclosing(build(tools=[pay]).agent.astream({"messages": "Pay."}, CONFIG)) as stream:
        async for update in stream:
            if "tools" in update:
                break
    assert await roles(memory) == "uat"


async def test_a_cancelled_run_waits_for_a_tool_that_it_cannot_stop(build, llm, memory):
    paying, cancelled = threading.Event(), threading.Event()

    def slow_pay() -> str:
        """Pays."""
        paying.set()
        cancelled.wait(30)
        return pay()

    llm.replies.append(tool_calls(("slow_pay", {})))
    task = asyncio.create_task(build(tools=[slow_pay])("Pay."))
    await asyncio.to_thread(paying.wait, 30)
    task.cancel()
    cancelled.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await roles(memory) == "uat"


async def test_results_are_sent_in_the_order_of_their_calls(build, llm):
    llm.replies += [tool_calls(("pay", {}), ("look", {})), "Paid."]
    await build(tools=[pay, look])("Pay.")
    assert [message["content"][:7] for message in llm.bodies[-1]["messages"][2:]] == ["receipt", "nothing"]


async def test_a_result_that_is_redacted_later_is_replaced(build, llm, memory):
    llm.replies += [tool_calls(("pay", {}), ("look", {})), "Paid."]
    await build(tools=[pay, look], middleware=[PIIMiddleware("email", apply_to_tool_results=True)])("Pay.")
    seen = json.dumps([await transcript(memory, "s"), llm.bodies[-1]])
    assert seen.count("receipt 7") == 2
    assert "example.com" not in seen


async def test_a_call_that_is_redacted_later_is_replaced_and_keeps_its_result(build, llm, memory):
    @wrap_model_call
    async def hide(request, handler):
        def hidden(message):
            calls = [call | {"args": {}} for call in message.tool_calls]
            return message.model_copy(update={"tool_calls": calls})

        messages = [hidden(each) if isinstance(each, AIMessage) else each for each in request.messages]
        return await handler(request.override(messages=messages))

    llm.replies += [tool_calls(("pay", {"to": "Bertha"})), "Paid."]
    await build(tools=[pay], middleware=[hide])("Pay.")
    assert await roles(memory) == "uata"
    assert "Bertha" not in json.dumps([await transcript(memory, "s"), llm.bodies[-1]])
    assert llm.bodies[-1]["messages"][-1]["content"].startswith("receipt 7")


async def test_of_a_tool_that_is_tried_again_the_last_result_is_kept(build, llm, memory):
    answers = ["busy", "free"]

    def ask() -> str:
        """Asks."""
        return answers.pop(0)

    @wrap_tool_call
    async def twice(request, handler):
        await handler(request)
        return await handler(request)

    llm.replies += [tool_calls(("ask", {})), "Done."]
    await build(tools=[ask], middleware=[twice])("Ask.")
    assert await roles(memory) == "uata"
    assert llm.bodies[-1]["messages"][-1]["content"] == "free"


@pytest.mark.parametrize("version", ["v0", "responses/v1", "v1"])
async def test_a_call_of_the_responses_api_is_stored_and_sent_once(llm, memory, version):
    model = ChatOpenAI(
        model="scripted", base_url=llm.url, api_key="test", use_responses_api=True, output_version=version
    )
    agent = create_agent(model, tools=[pay], middleware=[MemoryMiddleware(memory)])
    llm.replies += [function_call("pay", 1, to=f"Bertha {words(300)}"), "Paid."]
    await agent.ainvoke({"messages": "Pay."}, CONFIG)
    assert json.dumps(await transcript(memory, "s")).count("Bertha") == 1
    assert (await memory.context("s")).tokens < 600
    reasoning, call, _ = llm.bodies[-1]["input"][1:]
    assert reasoning["encrypted_content"] == "x" * 999
    assert (call["id"], json.loads(call["arguments"])) == ("fc_after_rs_1", {"to": f"Bertha {words(300)}"})


@in_both_block_formats
async def test_claudes_thinking_is_sent_until_it_is_stale(llm, memory, version):
    ask = claude(llm, memory, version)
    llm.replies += [[THINKING, tool_use("pay", "toolu_1"), text("Wait.")], [THINKING, text("Paid.")]]
    llm.replies += ["B.", [THINKING, text("C.")], "D."]
    await ask("Pay.")
    await ask("b")
    assert llm.block_types() == ["thinking", "tool_use", "text", "thinking", "text"]
    await memory.pin("s", "A VIP.")
    await ask("c")
    assert "thinking" not in llm.block_types()
    await ask("d")
    assert llm.block_types().count("thinking") == 1


async def test_no_thinking_follows_a_message_that_was_added_for_one_call(llm, memory):
    @wrap_model_call
    async def remind(request, handler):
        return await handler(request.override(messages=[*request.messages, HumanMessage("Be brief.")]))

    llm.replies += [[THINKING, tool_use("pay", "toolu_1")], "Paid."]
    await claude(llm, memory, None, [remind])("Pay.")
    assert llm.block_types() == ["tool_use"]


@in_both_block_formats
async def test_a_server_tool_is_sent_with_its_result_or_not_at_all(llm, memory, version):
    ask = claude(llm, memory, version)
    llm.replies += [[SEARCH, tool_use("pay", "toolu_1")], [NO_HITS, text("Nothing.")], "B.", "C."]
    await ask("Pay.")
    await ask("b")
    assert llm.block_types() == ["server_tool_use", "tool_use", "web_search_tool_result", "text"]
    await memory.delete_messages("s", [(await entries(memory, "s"))[1].id])
    await ask("c")
    assert llm.block_types() == ["text", "text"]


@in_both_block_formats
async def test_a_search_too_large_for_the_budget_leaves_with_its_call(llm, memory, version):
    hit = {"type": "web_search_result", "url": "https://example.com", "title": "Rain"}
    found = NO_HITS | {"content": [hit | {"encrypted_content": "x" * 30_000}]}
    ask = claude(llm, memory, version, max_tokens=800)
    llm.replies += [[SEARCH, found, text("Found."), tool_use("pay", "toolu_1")], "Paid."]
    await ask("Pay.")
    assert set(llm.block_types()) == {"text", "tool_use"}
