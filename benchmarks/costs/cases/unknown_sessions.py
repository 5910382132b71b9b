"""`context` with a `user_id` on sessions that never get a message. It fails if anything lasting is left."""

from benchmarks.costs.bench import Bench
from memory_store.storage.races import a_few_at_once
from memory_store.storage.redis.sessions import EMPTY_TTL


async def run(bench: Bench) -> None:
    async with bench.memory() as memory:
        for size in bench.sizes(100, 1000):
            await memory.add_note("Prefers short answers.", user_id=f"u{size}")

            async def read(number: int, size: int = size) -> None:
                await memory.context(f"{size} {number}", user_id=f"u{size}")

            with bench.row("`context` of an unknown session", size, size):
                await a_few_at_once(range(size), read)
    documents = bench.raw_mongo["sessions"].count_documents({})
    lasting = sum(not 0 < bench.raw_redis.ttl(key) <= EMPTY_TTL for key in bench.raw_redis.scan_iter())
    if documents or lasting:
        raise RuntimeError(f"{documents} documents and {lasting} lasting keys are left")
