"""Each framework's adapter recalls by the user's message, unless it is told not to."""

import json

import pytest
from agents import Agent as SdkAgent
from agents import OpenAIResponsesModel, RunConfig, Runner
from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from memory_store.openai_agents import MemorySession
from memory_store.pydantic_ai import MemoryCapability
from tests.support.chat import transcript, user

QUESTION = "Where is the kayak moored?"


async def with_agents_sdk(memory, client, options):
    session = MemorySession(memory, "next", user_id="u", **options)
    config = RunConfig(call_model_input_filter=session.input_filter, tracing_disabled=True)
    agent = SdkAgent("guide", model=OpenAIResponsesModel("scripted", client))
    await Runner.run(agent, QUESTION, session=session, run_config=config)


async def with_pydantic_ai(memory, client, options):
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client))
    agent = Agent(model, capabilities=[MemoryCapability(memory, user_id="u", **options)])
    await agent.run(QUESTION, conversation_id="next")


@pytest.mark.parametrize("run", [with_agents_sdk, with_pydantic_ai])
@pytest.mark.parametrize("options", [{}, {"recall": False}, {"recall_from": "session"}])
async def test_an_earlier_session_is_recalled_by_default_and_not_stored(memory, llm, run, options):
    await memory.append("old", [user("The kayak is moored at Elm Quay.")], user_id="u")
    llm.replies.append("There.")
    async with AsyncOpenAI(base_url=llm.url, api_key="test", max_retries=0) as client:
        await run(memory, client, options)
    assert ("Elm Quay" in json.dumps(llm.bodies[-1])) == (not options)
    assert len(await transcript(memory, "next")) == 2
