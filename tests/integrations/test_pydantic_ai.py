"""`MemoryCapability`, in a real pydantic-ai agent."""

import asyncio
import json
from dataclasses import replace

import anyio
import pytest
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.capabilities import AbstractCapability, WebSearch
from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    DocumentUrl,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from memory_store import Forbidden, InvalidInput, Policy
from memory_store.pydantic_ai import MemoryCapability
from tests.integrations.conftest import BUDGET
from tests.integrations.providers import NO_HITS, SEARCH, THINKING, function_call, text, tool_use
from tests.support.chat import assert_sendable, assistant, entries, least_tokens, transcript, user, words
from tests.support.llm import tool_calls


@pytest.fixture
async def memory(connect):
    return await connect(policy=Policy(max_tokens=BUDGET))


@pytest.fixture
async def build(llm, memory):
    """`build(...)` takes what `Agent` does, and the name of an API."""
    options = {"api_key": "test", "max_retries": 0, "timeout": 30}
    async with (
        AsyncOpenAI(base_url=llm.url, **options) as openai,
        AsyncAnthropic(base_url=llm.url[:-3], **options) as anthropic,
    ):
        models = {
            "chat": OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=openai)),
            "responses": OpenAIResponsesModel("gpt-6.1-sol", provider=OpenAIProvider(openai_client=openai)),
            "anthropic": AnthropicModel("scripted", provider=AnthropicProvider(anthropic_client=anthropic)),
        }

        def build(api="chat", *, client=memory, capabilities=(), options=None, **arguments):
            capabilities = [MemoryCapability(client, **options or {}), *capabilities]
            return Agent(models[api], capabilities=capabilities, **arguments)

        yield build


async def read(page: int) -> str:
    return f"page {page}: {words(200)}"


async def pay() -> str:
    return "receipt 7"


def sent(llm):
    return [message["content"] for message in llm.bodies[-1]["messages"]]


async def roles(memory):
    return "".join(message["role"][0] for message in await transcript(memory, "s"))


async def test_the_budget_holds_and_all_is_stored_once(build, llm, memory):
    llm.replies += [tool_calls(("read", {"page": page})) for page in range(12)]
    llm.default = "Done."
    agent = build(tools=[read], system_prompt=words(200), instructions=words(201))
    first = await agent.run("Read.", conversation_id="s")
    await agent.run("More?", message_history=first.all_messages())
    await agent.run("More?", conversation_id="s")
    for body in llm.bodies:
        assert [message["content"] for message in body["messages"][:2]] == [words(200), words(201)]
        assert least_tokens([*body["messages"], {"content": json.dumps(body["tools"])}]) <= BUDGET
        assert_sendable(body["messages"])
    assert sent(llm)[-4:] == ["Done.", "More?"] * 2
    assert await roles(memory) == "u" + "at" * 12 + "auaua"
    assert len(first.all_messages()) == 26


async def test_a_history_does_not_bring_back_what_was_erased(build, llm, memory):
    llm.default = "Noted."
    first = await build().run("a secret", conversation_id="s")
    await memory.delete("s")
    await build().run("b", message_history=first.all_messages())
    assert sent(llm) == ["b"]


async def test_a_front_end_may_send_its_whole_chat_with_every_run(build, llm, memory):
    llm.default = "Noted."
    for said in (["a", "b"], ["a", "b", "c"]):
        chat = [
            m for t in said for m in (ModelRequest([UserPromptPart(t)]), ModelResponse([TextPart("Noted.")]))
        ]
        await build().run(message_history=chat[:-1], conversation_id="s")
    assert await transcript(memory, "s") == [m for t in "abc" for m in (user(t), assistant("Noted."))]


async def test_a_streamed_run_is_stored(build, llm, memory):
    llm.replies += [tool_calls(("pay", {})), "Paid, as you asked."]
    async with build(tools=[pay]).run_stream("Pay.", conversation_id="s") as result:
        assert await result.get_output() == "Paid, as you asked."
    assert await roles(memory) == "uata"
    assert (await transcript(memory, "s"))[-1] == assistant("Paid, as you asked.")


async def test_a_stream_that_is_left_keeps_its_tool_step_but_not_half_a_reply(build, llm, memory):
    llm.replies += [tool_calls(("pay", {})), words(200)]
    async with build(tools=[pay]).run_stream("Pay.", conversation_id="s") as result:
        async for _ in result.stream_text(debounce_by=None):
            break
    assert await roles(memory) == "uat"


@pytest.mark.parametrize("end", ["cancel", "anyio", "raise"])
async def test_a_run_that_is_cut_short_keeps_the_tool_that_finished(build, llm, end):
    paid, scope = asyncio.Event(), anyio.CancelScope()

    async def quick_pay() -> str:
        paid.set()
        return "receipt 7"

    async def stop() -> None:
        await paid.wait()
        await asyncio.sleep(0.05)
        if end == "raise":
            raise RuntimeError("out of order")
        (task if end == "cancel" else scope).cancel()
        await asyncio.Event().wait()

    async def first_run():
        with scope:
            await agent.run("Pay.", conversation_id="s")

    llm.replies += [tool_calls(("stop", {}), ("quick_pay", {})), "Paid."]
    agent = build(tools=[quick_pay, stop])
    task = asyncio.create_task(first_run())
    (ended,) = await asyncio.gather(task, return_exceptions=True)
    assert type(ended) is {"cancel": asyncio.CancelledError, "anyio": type(None), "raise": RuntimeError}[end]
    await agent.run("Paid?", conversation_id="s")
    assert sent(llm).count("receipt 7") == 1
    assert_sendable(llm.bodies[-1]["messages"])


async def test_an_approval_is_resumed(build, llm, memory):
    llm.replies += [tool_calls(("pay", {})), "Paid."]
    agent = build(tools=[Tool(pay, requires_approval=True)], output_type=[str, DeferredToolRequests])
    first = await agent.run("Pay.", conversation_id="s")
    results = DeferredToolResults(approvals={first.output.approvals[0].tool_call_id: True})
    await agent.run(message_history=first.all_messages(), deferred_tool_results=results)
    assert await roles(memory) == "uata"
    assert sent(llm)[-1] == "receipt 7"


async def test_the_model_sees_why_its_output_was_refused(build, llm, memory):
    class Verdict(BaseModel):
        word: str

    llm.replies += ["Text.", *(tool_calls(("final_result", {"word": word})) for word in ("bad", "good"))]
    agent = build(output_type=Verdict, retries=3)

    @agent.output_validator
    def check(verdict: Verdict) -> Verdict:
        if verdict.word == "bad":
            raise ModelRetry("Be nicer.")
        return verdict

    assert (await agent.run("Hi", conversation_id="s")).output.word == "good"
    assert "Be nicer." in sent(llm)[-1]
    assert await roles(memory) == "uauatat"


async def test_feedback_and_a_tools_image_are_sent_with_no_warning_of_forged_tags(build, llm, connect):
    def shot() -> list:
        return ["here", BinaryContent(b"png", media_type="image/png")]

    agent = build(tools=[shot], client=await connect(policy=Policy(max_tokens=8000)))

    @agent.output_validator
    def check(output: str) -> str:
        if output == "bad":
            raise ModelRetry("Be nicer.")
        return output

    llm.replies += [tool_calls(("shot", {})), "bad", "good"]
    await agent.run("Look.", conversation_id="s")
    assert [message["role"][0] for message in llm.bodies[-1]["messages"]] == list("uatuau")
    assert sent(llm)[3][-1]["image_url"]["url"] == "data:image/png;base64,cG5n"
    assert "Be nicer." in sent(llm)[-1]


async def test_a_tool_that_was_found_by_search_can_be_called(build, llm):
    llm.replies += [tool_calls(("search_tools", {"queries": ["pay"]})), tool_calls(("pay", {})), "Paid."]
    await build(tools=[Tool(pay, defer_loading=True)]).run("Pay.", conversation_id="s")
    assert "pay" in [tool["function"]["name"] for tool in llm.bodies[1]["tools"]]
    assert sent(llm)[-1] == "receipt 7"


async def test_what_another_capability_adds_is_sent_but_not_stored(build, llm, memory):
    class Remind(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            example = [ModelRequest([UserPromptPart("Example.")]), ModelResponse([TextPart("So.")])]
            messages = [*example, *request_context.messages, ModelRequest([UserPromptPart("Be brief.")])]
            return replace(request_context, messages=messages)

    llm.default = "Noted."
    for question in "ab":
        await build(capabilities=[Remind()]).run(question, conversation_id="s")
    assert sent(llm) == ["Example.", "So.", "a", "Noted.", "b", "Be brief."]
    assert await roles(memory) == "uaua"


async def test_reasoning_goes_back_to_the_responses_api(build, llm):
    llm.replies += [function_call("pay", 1), "Paid.", "Yes."]
    for question in ("Pay.", "Paid?"):
        await build("responses", tools=[pay]).run(question, conversation_id="s")
    reasoning, call = llm.bodies[-1]["input"][1:3]
    assert (reasoning["encrypted_content"], call["id"]) == ("x" * 999, "fc_after_rs_1")


async def test_claudes_thinking_is_sent_until_it_is_stale_and_to_nobody_else(build, llm, memory):
    agent = build("anthropic", tools=[pay], instructions="Be kind.")
    llm.replies += [[THINKING, tool_use("pay", "toolu_1")], [THINKING, text("Paid.")], "B.", "C.", "D."]
    for question in ("Pay.", "b"):
        await agent.run(question, conversation_id="s")
    assert llm.block_types() == ["thinking", "tool_use", "thinking", "text"]
    await build(tools=[pay], instructions="Be kind.").run("c", conversation_id="s")
    assert "Hm." not in json.dumps(llm.bodies[-1])
    await memory.pin("s", "A VIP.")
    await agent.run("d", conversation_id="s")
    assert "thinking" not in llm.block_types()


async def test_a_server_tool_is_sent_with_its_result_or_not_at_all(build, llm, memory):
    agent = build("anthropic", tools=[pay], capabilities=[WebSearch()])
    llm.replies += [[SEARCH, tool_use("pay", "toolu_1")], [NO_HITS, text("Nothing.")], "B.", "C."]
    for question in ("Pay.", "b"):
        await agent.run(question, conversation_id="s")
    assert llm.block_types() == ["server_tool_use", "tool_use", "web_search_tool_result", "text"]
    await memory.delete_messages("s", [(await entries(memory, "s"))[1].id])
    await agent.run("c", conversation_id="s")
    assert llm.block_types() == ["text", "text"]


async def test_a_search_too_large_for_the_budget_leaves_with_its_call(build, llm):
    hit = {"type": "web_search_result", "url": "https://example.com", "title": "Rain"}
    found = NO_HITS | {"content": [hit | {"encrypted_content": "x" * 30_000}]}
    llm.replies += [[SEARCH, found, text("Found."), tool_use("pay", "toolu_1")], "Paid."]
    await build("anthropic", tools=[pay], capabilities=[WebSearch()]).run("Pay.", conversation_id="s")
    assert set(llm.block_types()) == {"text", "tool_use"}


async def test_parts_come_back_with_their_state(connect):
    google = {"provider_name": "google", "provider_details": {"thought_signature": "x" * 99}}
    reply = [
        ThinkingPart("Hm.", id="rs_1", signature="x" * 99, provider_name="function"),
        TextPart("Looking.", id="msg_1", provider_name="p"),
        ToolCallPart("read", '{"page":1}', "c", id="fc_1", **google),
    ]
    prompt = [
        "Look.",
        BinaryContent(b"png", media_type="image/png"),
        DocumentUrl("https://example.com/a.pdf"),
    ]
    requests = []

    async def model(messages, info):
        requests.append([part for message in messages for part in message.parts])
        return ModelResponse([TextPart("Done.")] if requests[1:] else reply)

    agent = Agent(FunctionModel(model), tools=[read], capabilities=[MemoryCapability(await connect())])
    await agent.run(prompt, conversation_id="s")
    words_said, image, document = requests[1][0].content
    assert (words_said, image.data, document.url) == ("Look.", b"png", prompt[2].url)
    assert requests[1][1:4] == reply


async def test_runs_at_once_keep_to_their_sessions_and_owners(build, llm, memory):
    llm.default = "Hi."
    agent = build(options={"user_id": lambda ctx: ctx.deps, "agent_id": "a"})
    await asyncio.gather(*(agent.run(name, conversation_id=name, deps=name) for name in ("ann", "bob")))
    assert await transcript(memory, "ann", user_id="ann") == [user("ann"), assistant("Hi.")]
    with pytest.raises(Forbidden):
        await agent.run("Hi", conversation_id="ann", deps="bob")
    with pytest.raises(InvalidInput, match="must be a Memory"):
        MemoryCapability("redis://localhost")


async def test_cache_points_reach_the_provider_up_to_its_limit(build, llm):
    llm.replies += ["Noted."] * 6
    for number in range(6):
        await build("anthropic").run(
            [f"Chapter {number}.", CachePoint(ttl="1h"), "Well?"], conversation_id="s"
        )
    blocks = [block for content in sent(llm) for block in content]
    marks = {block["text"]: block["cache_control"] for block in blocks if "cache_control" in block}
    assert marks == {f"Chapter {n}.": {"type": "ephemeral", "ttl": "1h"} for n in range(2, 6)}
