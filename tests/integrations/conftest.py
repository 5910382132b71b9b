"""A real LangChain agent on the scripted model, run in each of the ways that the middleware supports."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from memory_store import Memory, Policy, SyncMemory
from memory_store.langchain import MemoryMiddleware
from tests.integrations.providers import Providers

BUDGET = 1500


@pytest.fixture
def llm():
    with Providers() as llm:
        yield llm


@pytest.fixture
def way():
    """The client, and the agent's method. Tests parametrize this."""
    return Memory, "ainvoke"


@pytest.fixture
async def build(urls, llm, way):
    """`build(...)` takes what `create_agent` does, and gives a function that runs the agent."""
    kind, method = way
    client = kind(*urls, policy=Policy(max_tokens=BUDGET))
    model = ChatOpenAI(model="scripted", base_url=llm.url, api_key="test", max_retries=0)

    def build(*, middleware=(), options=None, **arguments):
        middleware = [*middleware, MemoryMiddleware(client, **options or {})]
        agent = create_agent(model, middleware=middleware, **arguments)

        async def run(given, **configurable):
            if isinstance(given, str | list):
                given = {"messages": given}
            config = {"configurable": {"thread_id": "s"} | configurable}
            if method == "invoke":  # off this loop, where a worker may be running
                return await asyncio.to_thread(agent.invoke, given, config)
            return await agent.ainvoke(given, config)

        run.agent = agent
        return run

    yield build
    if kind is SyncMemory:
        client.close()
    else:
        await client.close()
