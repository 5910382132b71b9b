"""Each adapter passes the provider's count on by itself."""

import random

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from memory_store import Policy
from memory_store.langchain import MemoryMiddleware
from memory_store.openai_agents import MemorySession
from memory_store.pydantic_ai import MemoryCapability
from tests.integrations.providers import Providers
from tests.support import llm as scripted
from tests.support.chat import assistant, user
from tests.support.providers_count import providers_count, text_of_kind

BUDGET = 2000


def counted(body):
    def text(content):
        return content if isinstance(content, str) else "".join(part["text"] for part in content)

    return providers_count(
        [{"content": text(each["content"])} for each in body.get("messages") or body["input"]]
    )


class Counting(Providers):
    def _choose(self, request):
        reply = super()._choose(request)
        if not isinstance(reply, scripted.Raw):
            reply = scripted.Raw(200, scripted._completion(reply, request.body))
        tokens = counted(request.body)
        usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
        if "messages" in request.body:
            usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
        return scripted.Raw(200, reply.body | {"usage": usage})


def with_langchain(memory, client):
    model = ChatOpenAI(model="scripted", base_url=str(client.base_url), api_key="test")
    agent = create_agent(model, middleware=[MemoryMiddleware(memory)])
    return lambda text: agent.ainvoke({"messages": text}, {"configurable": {"thread_id": "s"}})


def with_pydantic_ai(memory, client):
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client))
    agent = pydantic_ai.Agent(model, capabilities=[MemoryCapability(memory)])
    return lambda text: agent.run(text, conversation_id="s")


def with_agents_sdk(memory, client):
    agent = agents.Agent("helper", model=agents.OpenAIResponsesModel("scripted", client))
    session = MemorySession(memory, "s")
    config = agents.RunConfig(call_model_input_filter=session.input_filter, tracing_disabled=True)
    return lambda text: agents.Runner.run(agent, text, session=session, run_config=config)


@pytest.mark.parametrize("adapter", [with_langchain, with_pydantic_ai, with_agents_sdk])
async def test_only_the_first_request_is_over_budget(connect, adapter):
    memory, rng = await connect(policy=Policy(strategy="window", max_tokens=BUDGET)), random.Random(0)
    await memory.append("s", [make(text_of_kind(rng, "hindi", 8)) for make in (user, assistant) * 40])
    with Counting(["ठीक है"] * 4) as llm:
        async with AsyncOpenAI(base_url=llm.url, api_key="test", max_retries=0) as client:
            ask = adapter(memory, client)
            for _ in range(4):
                await ask(text_of_kind(rng, "hindi", 8))
    first, *later = [counted(request.body) for request in llm.requests]
    assert 0.7 * BUDGET < min(later) <= max(later) <= BUDGET < first
