"""A user with 200 and with 2,000 sessions. Redis holds them all, and each shows the user's notes."""

import asyncio
import random
from collections.abc import Callable

from benchmarks.costs.bench import Bench
from benchmarks.recall_speed import writer
from memory_store import Memory
from memory_store.storage.mongo.versioned import DATE_LAG
from memory_store.storage.races import a_few_at_once
from memory_worker.jobs.base import Services
from tests.support.costs import metered, run_due, take_due

_USER = "heavy"
_QUERIES = 30
_FACTS = (
    "I am allergic to peanuts.",
    "I am a vegetarian.",
    "My daughter is called Mirela.",
    "I work as a nurse in Porto.",
    "I have diabetes.",
)
Writer = Callable[[int], str]


async def run(bench: Bench) -> None:
    for size in bench.sizes(200, 2000):
        write = writer("Latin", random.Random(0))
        async with bench.memory() as memory, bench.services(idle_after=0.001) as services:
            await _seed(memory, services, size, write)
            await _queries(bench, memory, services, size, write)
            await _reading(bench, memory, services, size)
            await _erasures(bench, memory, size)
        bench.empty()


def _round(question: str, answer: str = "Noted.") -> list[dict[str, str]]:
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


async def _seed(memory: Memory, services: Services, size: int, write: Writer) -> None:
    """Each fact is said in a session of its own. The other sessions have none, and are not read for any."""
    for number, fact in enumerate(_FACTS):
        await memory.append(f"fact {number}", _round(fact), user_id=_USER)
    await run_due(services, "archive", "profile")

    async def chat(number: int) -> None:
        said = [*_round(write(15), write(15)), *_round(write(15), write(15))]
        await memory.append(f"chat {number}", said, user_id=_USER)
        await memory.context(f"chat {number}", user_id=_USER)

    await a_few_at_once(range(size - len(_FACTS)), chat)
    await run_due(services, "archive", "index")
    await take_due(services.stores, "profile")
    await _check(memory, _FACTS, shown=True)
    await asyncio.sleep(DATE_LAG.total_seconds())  # a query reads again what was written as lately as this


async def _check(memory: Memory, facts: tuple[str, ...], *, shown: bool) -> None:
    text = str((await memory.context("chat 1", user_id=_USER)).messages)
    if wrong := [fact for fact in facts if (fact[2:-1] in text) != shown]:
        raise RuntimeError(f"another session {'lacks' if shown else 'still shows'} {wrong}")


async def _queries(bench: Bench, memory: Memory, services: Services, size: int, write: Writer) -> None:
    async def ask(session: str) -> None:
        context = await memory.context(session, user_id=_USER, query=write(6))
        if context.degraded:
            raise RuntimeError(f"degraded: {context.degraded}")

    with bench.row("A user's first query in a process", size):
        await ask("chat 0")
    with bench.row("A warm query", size, _QUERIES):
        for _ in range(_QUERIES):
            await ask("chat 0")
    with bench.row("A warm `search`", size, _QUERIES):
        for _ in range(_QUERIES):
            await memory.search(write(6), user_id=_USER)

    await ask("chat 0")
    same, alternating, first = [], [], []
    for costs, session_of in (
        (same, lambda _: "chat 0"),
        (alternating, lambda turn: f"chat {turn % 2}"),
        (first, lambda turn: f"new {turn}"),
    ):
        for turn in range(_QUERIES):
            await memory.append(session_of(turn), _round(write(15), write(15)), user_id=_USER)
            with metered(bench.raw_redis, bench.raw_mongo) as cost:
                await ask(session_of(turn))
            costs.append(cost)
            await run_due(services, "archive", "index")
    await take_due(services.stores, "profile")
    bench.print("A query after each append", size, *same)
    bench.print("The same, in two sessions by turns", size, *alternating)
    bench.print("The first query of each new session", size, *first)


async def _reading(bench: Bench, memory: Memory, services: Services, size: int) -> None:
    await memory.append("reading", _round("I am afraid of dogs."), user_id=_USER)
    await run_due(services, "archive")
    with bench.row("Reading a new session for the user's notes", size):
        await run_due(services, "profile")
    await _check(memory, ("I am afraid of dogs.",), shown=True)


async def _erasures(bench: Bench, memory: Memory, size: int) -> None:
    with bench.row("`delete` of a session whose note the others show", size):
        await memory.delete("fact 0")
    first = (await memory.history("fact 1")).items[0]
    with bench.row("`delete_messages`, likewise", size):
        await memory.delete_messages("fact 1", [first.id])
    with bench.row("`add_note`", size):
        await memory.add_note("Prefers short answers.", user_id=_USER)
    note = next(note for note in await memory.notes(user_id=_USER) if "Mirela" in note.text)
    with bench.row("`remove_note`", size):
        await memory.remove_note(note.id, user_id=_USER)
    with bench.row("`forget`", size):
        await memory.forget("nurse in Porto", user_id=_USER)
    with bench.row("The next `context` of another session", size):
        await _check(memory, _FACTS[:4], shown=False)
