"""What is asked of each memory, and the two exercises that all of them go through."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from typing import Protocol, TypedDict

from benchmarks.speed.talk import Message, Round


class Session(Protocol):
    async def append(self, messages: Round) -> object: ...

    async def context(self) -> object:
        """What the model would be sent, in the memory's own types. This call is timed."""

    def plain(self, context: object) -> list[Message]: ...

    async def stored(self) -> list[Message]:
        """All that it has kept."""


class Played(TypedDict):
    """Seconds, and the messages of each context."""

    append: list[float]
    context: list[float]
    contexts: list[list[Message]]


async def play(session: Session, rounds: list[Round]) -> Played:
    """Append each round, and fetch the context after it."""
    played: Played = {"append": [], "context": [], "contexts": []}
    for messages in rounds:
        started = time.perf_counter()
        await session.append(messages)
        appended = time.perf_counter()
        context = await session.context()
        played["context"].append(time.perf_counter() - appended)
        played["append"].append(appended - started)
        played["contexts"].append(session.plain(context))
    return played


async def race(writers: list[Session], rounds: list[Round]) -> int:
    """Have the writers share out the rounds of one session. Returns how many messages are then missing.

    An append that raises is sent again, as a backend would, so only silent losses count.
    """

    async def write(index: int) -> None:
        for messages in rounds[index :: len(writers)]:
            for _ in range(9):
                with suppress(Exception):
                    await writers[index].append(messages)
                    break
            else:
                await writers[index].append(messages)

    await writers[0].append(rounds[0])
    await asyncio.gather(*map(write, range(len(writers))))
    sent = Counter(message["content"] for messages in rounds for message in messages)
    return (sent - Counter(message["content"] for message in await writers[0].stored())).total()
