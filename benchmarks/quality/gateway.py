"""What rationing recall gains and costs: prefix reuse through the gateway, and the evidence that it recalls.

Public chats are resent turn by turn. After every fourth round comes one of the set's questions, whose
evidence has left the prompt.
"""

import asyncio
import random
from itertools import groupby
from pathlib import Path
from statistics import mean

from benchmarks.prefix import PrefixReuse, share
from benchmarks.quality.recall_data import Conversation, held_out, kdconv, locomo
from memory_settings.relaying import Relaying
from memory_store import Policy
from memory_store.formats import Message
from memory_store.service import Parties, ServiceMemory, Turn

_SYSTEM = [{"role": "system", "content": "You are a friendly companion."}]
_ROUNDS = 300
_ASKED_EVERY = 4
_CHATS = 2
_RUNS = [(4000, 0.0), (4000, Relaying().gateway_prefix_reuse), (8192, Relaying().gateway_prefix_reuse)]


def _rounds(chat: Conversation) -> list[tuple[Message, Message]]:
    """A chat app has one message a turn, so a speaker's run of messages is joined."""
    turns = [
        {"role": role, "content": " ".join(message["content"] for message in run)}
        for role, run in groupby(chat.messages, lambda message: message["role"])
    ]
    turns = turns[turns[0]["role"] != "user" :]
    return list(zip(turns[::2], turns[1::2], strict=False))[:_ROUNDS]


def _text(messages: list[Message]) -> str:
    return " ".join(message["content"] for message in messages)


async def replay(
    memory: ServiceMemory, name: str, chat: Conversation, target: float
) -> tuple[PrefixReuse, list[float]]:
    """Also returns the share of each question's evidence that its prompt held."""
    talk: list[Message] = []
    reuse, found = PrefixReuse(), []
    questions = random.Random(0).sample(chat.questions, len(chat.questions))

    async def take_turn(question: Message, reply: Message) -> list[Message]:
        turn = Turn(memory, Parties(name, name, None), target)
        prompt = (await turn.begin(_SYSTEM, [*talk, question], None)).messages
        await turn.settle()
        await turn.end(reply, None, None)
        talk.extend((question, reply))
        reuse.add(prompt, counts=talk[0] not in prompt)
        await memory.flush(name, until="summarized", timeout=900)
        return prompt

    for number, (question, reply) in enumerate(_rounds(chat), 1):
        prompt = await take_turn(question, reply)
        if number % _ASKED_EVERY == 0 and reuse.prompts:
            # What counts as shown must not depend on recall, or the runs would ask different questions.
            said, shown = _text(talk), _text([each for each in prompt if each in talk])
            hidden = (q for q in questions if all(each in said and each not in shown for each in q.evidence))
            if asked := next(hidden, None):
                questions.remove(asked)
                answer = {"role": "assistant", "content": f"That was some time ago, in round {number}."}
                shown = _text(await take_turn({"role": "user", "content": asked.text}, answer))
                found.append(mean(each in shown for each in asked.evidence))
    return reuse, found


async def run(data: Path, redis_url: str, mongo_url: str, limit: int | None) -> str:
    sets = {"LoCoMo": held_out(locomo(data / "locomo")), "KdConv": held_out(kdconv(data / "kdconv"))}

    async def row(name: str, budget: int, target: float) -> str:
        policy, namespace = Policy(max_tokens=budget), f"{name} {budget} {target}"
        async with ServiceMemory(redis_url, mongo_url, namespace=namespace, policy=policy) as memory:
            chats = enumerate(sets[name][: limit or _CHATS])
            replays = await asyncio.gather(*(replay(memory, str(n), chat, target) for n, chat in chats))
        found = [each for _, some in replays for each in some]
        cells = name, f"{budget:,}", target, share([reuse for reuse, _ in replays]), f"{mean(found):.1%}"
        return f"| {' | '.join(map(str, cells))} | {len(found)} |"

    rows = await asyncio.gather(*(row(name, *each) for name in sets for each in _RUNS))
    head = "| Chats | Budget | Target | Prefix reuse | Evidence in the prompt | Questions |"
    return "\n".join([head, "|---|--:|--:|--:|--:|--:|", *rows])
