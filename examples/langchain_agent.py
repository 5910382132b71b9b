"""A LangChain agent that remembers from one run to the next, with no checkpointer.

With `memory-store dev` running and OPENAI_API_KEY set:

    python examples/langchain_agent.py
"""

import asyncio
import os
import uuid

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI

from memory_store import Memory, Policy
from memory_store.langchain import MemoryMiddleware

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
        agent = create_agent(
            ChatOpenAI(model=MODEL),
            tools=[order_status],
            system_prompt=INSTRUCTIONS,
            middleware=[MemoryMiddleware(memory)],
        )
        for question in ("My order is A-12345.", "When does it ship?"):
            print(">", question)
            state = await agent.ainvoke(
                {"messages": [HumanMessage(question)]},
                {"configurable": {"thread_id": session_id, "user_id": "u-7"}},
            )
            print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main())
