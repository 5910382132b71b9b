"""An agent that looks up an old tool result after it has left the window.

With `memory-store dev` running and OPENAI_API_KEY set:

    python examples/recalling_agent.py
"""

import asyncio
import json
import os
import uuid
from typing import Any

from openai import AsyncOpenAI

from memory_store import Memory, Policy

MODEL = os.environ.get("MODEL", "gpt-5.4-mini")
INSTRUCTIONS = "You track parcels. For what a tool said earlier, search your memory: don't track again."
MAX_STEPS = 8
TRACK = {
    "type": "function",
    "function": {
        "name": "track",
        "description": "The scans of an order's parcel so far.",
        "parameters": {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]},
    },
}


def track(arguments: str) -> str:
    """Stands in for a carrier's API, whose answers are long and can't be had again."""
    try:
        order = json.loads(arguments)["order"]
    except (ValueError, KeyError, TypeError):
        return 'Give the order as {"order": "A-1"}.'
    scans = [f"Day {day}: scanned at depot {day}, in transit." for day in range(1, 21)]
    return "\n".join([f"Order {order}", *scans, f"Left in a locker. Pickup code: {uuid.uuid4().hex[:6]}."])


async def ask(memory: Memory, llm: AsyncOpenAI, session_id: str, question: str) -> str:
    recall = memory.tools(session_id, max_tokens=600)
    tools: list[Any] = [TRACK, *recall.definitions]
    await memory.append(session_id, [{"role": "user", "content": question}])
    for _ in range(MAX_STEPS):
        context = await memory.context(session_id, instructions=INSTRUCTIONS, tools=tools)
        messages: list[Any] = context.messages
        completion = await llm.chat.completions.create(model=MODEL, messages=messages, tools=tools)
        reply, usage = completion.choices[0].message, completion.usage
        results = [
            {"role": "tool", "tool_call_id": call.id, "content": track(call.function.arguments)}
            if call.type == "function" and call.function.name == "track"
            else await recall.answer(call)
            for call in reply.tool_calls or ()
        ]
        # In one append, so that a crash can't part a call from its results.
        await memory.append(
            session_id, [reply, *results], prompt_tokens=usage.prompt_tokens if usage else None
        )
        if not results:
            return reply.content or ""
    raise RuntimeError(f"no answer in {MAX_STEPS} steps")


async def main() -> None:
    redis = os.environ.get("MEMORY_REDIS_URL", "redis://localhost")
    mongo = os.environ.get("MEMORY_MONGO_URL", "mongodb://localhost")
    policy = Policy(max_tokens=2000, reserve=500)
    session_id = f"parcels-{uuid.uuid4()}"
    questions = [f"Has order A-{number} arrived? Just yes or no." for number in range(101, 109)]
    async with Memory(redis, mongo, policy=policy) as memory, AsyncOpenAI(timeout=60) as llm:
        for question in [*questions, "What was the pickup code for order A-101?"]:
            print(">", question)
            print(await ask(memory, llm, session_id, question))


if __name__ == "__main__":
    asyncio.run(main())
