"""`stats` and a first query on a session of 10,000 and of 100,000 messages that no worker has indexed."""

import random
from collections.abc import Callable

from benchmarks.costs.bench import Bench
from benchmarks.recall_speed import writer
from memory_store import Memory
from memory_store.storage.races import a_few_at_once
from memory_worker.jobs.base import Services
from tests.support.chat import assistant, user
from tests.support.costs import run_due

_AT_ONCE = 1000
Writer = Callable[[int], str]


async def run(bench: Bench) -> None:
    write = writer("Latin", random.Random(0))
    async with bench.memory() as memory, bench.services() as services:
        await memory.append("warm-up", _rounds(write, 1))
        await memory.search(write(6), session_id="warm-up")  # loads numpy and the scorer
        for size in bench.sizes(10_000, 100_000):
            await _one_session(bench, memory, services, size, write)
        for size in bench.sizes(200, 2000):
            await _many_sessions(bench, memory, services, size, write)


def _rounds(write: Writer, count: int) -> list[dict[str, str]]:
    return [say(write(15)) for _ in range(count) for say in (user, assistant)]


async def _one_session(bench: Bench, memory: Memory, services: Services, size: int, write: Writer) -> None:
    session = f"{size} messages"
    for _ in range(size // _AT_ONCE):
        ids = (await memory.append(session, _rounds(write, _AT_ONCE // 2))).ids
    await _first_queries(bench, "in Redis", size, session, write)
    with bench.row("`stats`, with all messages still in Redis", size):
        await memory.stats(session)

    await run_due(services, "archive")
    await _first_queries(bench, "archived", size, session, write)
    with bench.row("`stats`", size):
        await memory.stats(session)
    await memory.rewind(session, before=ids[-2])
    with bench.row("`stats` after a rewind", size):
        stats = await memory.stats(session)
    if stats.messages != size - 2:
        raise RuntimeError(f"stats counts {stats.messages:,} of {size - 2:,} messages")


async def _many_sessions(bench: Bench, memory: Memory, services: Services, size: int, write: Writer) -> None:
    owner = f"{size} sessions"

    async def chat(number: int) -> None:
        await memory.append(f"{owner} {number}", _rounds(write, 10), user_id=owner)

    await a_few_at_once(range(size), chat)
    await run_due(services, "archive")
    await _first_queries(bench, "sessions of a user", size, f"{owner} 0", write)


async def _first_queries(bench: Bench, what: str, size: int, session: str, write: Writer) -> None:
    async with bench.memory() as memory:
        await memory.context(session)
        for which in ("first", "second"):
            with bench.row(f"A {which} query, unindexed, {what}", size):
                context = await memory.context(session, query=write(6))
            if not bench.quick and context.degraded != ["index_incomplete"]:
                raise RuntimeError(f"the context is degraded by {context.degraded}")
