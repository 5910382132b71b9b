"""A pydantic-ai agent that remembers from one run to the next.

With `memory-store dev` running and OPENAI_API_KEY set:

    python examples/pydantic_agent.py
"""

import asyncio
import os
import uuid

from pydantic_ai import Agent

from memory_store import Memory, Policy
from memory_store.pydantic_ai import MemoryCapability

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
        agent = Agent(
            f"openai-chat:{MODEL}",
            instructions=INSTRUCTIONS,
            tools=[order_status],
            capabilities=[MemoryCapability(memory, user_id="u-7")],
        )
        for question in ("My order is A-12345.", "When does it ship?"):
            print(">", question)
            result = await agent.run(question, conversation_id=session_id)
            print(result.output)


if __name__ == "__main__":
    asyncio.run(main())
