"""An agent of the OpenAI Agents SDK that remembers from one run to the next.

With `memory-store dev` running and OPENAI_API_KEY set:

    python examples/agents_sdk.py
"""

import asyncio
import os
import uuid

from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, function_tool
from openai import AsyncOpenAI

from memory_store import Memory, Policy
from memory_store.openai_agents import MemorySession

MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
INSTRUCTIONS = "You are the shop's support agent."


def order_status(order: str) -> str:
    """Where an order is."""
    return f"{order} ships on Monday."


async def main() -> None:
    redis = os.environ.get("MEMORY_REDIS_URL", "redis://localhost")
    mongo = os.environ.get("MEMORY_MONGO_URL", "mongodb://localhost")
    session_id = f"support-{uuid.uuid4()}"
    async with Memory(redis, mongo, policy=Policy(max_tokens=4000, reserve=500)) as memory:
        model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI())
        agent = Agent("support", instructions=INSTRUCTIONS, tools=[function_tool(order_status)], model=model)
        session = MemorySession(memory, session_id, user_id="u-7")
        config = RunConfig(call_model_input_filter=session.input_filter, tracing_disabled=True)
        for question in ("My order is A-12345.", "When does it ship?"):
            print(">", question)
            result = await Runner.run(agent, question, session=session, run_config=config)
            print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main())
