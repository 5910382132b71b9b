"""What `max_bytes` adds to an append, and what a sweep for `max_age` reads of a large tenant."""

from datetime import UTC, datetime, timedelta

from benchmarks.costs.bench import Bench
from memory_store.storage.races import a_few_at_once
from memory_worker.jobs.aging import erase_aged
from tests.support.chat import rounds

_APPENDS = 500
_AGED = 10


async def run(bench: Bench) -> None:
    async with bench.memory() as memory:
        for what, limit in (("An append with no `max_bytes`", None), ("An append with `max_bytes`", 1 << 30)):
            await memory.configure_namespace(max_bytes=limit)
            await memory.append(what, rounds(1))
            with bench.row(what, _APPENDS, _APPENDS):
                for _ in range(_APPENDS):
                    await memory.append(what, rounds(1))
    for size in bench.sizes(1000, 10_000):
        bench.empty()
        await _sweep(bench, size)


async def _sweep(bench: Bench, size: int) -> None:
    async with bench.memory() as memory, bench.services() as services:
        old = datetime.now(UTC) - timedelta(days=40)
        await a_few_at_once(
            range(size), lambda n: memory.append(str(n), rounds(1), at=old if n < _AGED else None)
        )
        await memory.usage()  # which archives
        await memory.configure_namespace(max_age=timedelta(days=30))
        with bench.row(f"A sweep for `max_age` that finds {_AGED} sessions", size):
            await erase_aged(services.stores)
        with bench.row("A sweep for `max_age` that finds none", size):
            await erase_aged(services.stores)
