"""What a warm context with a query costs, by the number of its owner's sessions. Prints Markdown."""

import argparse
import asyncio
import random
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

from pymongo import MongoClient

from benchmarks.recall_speed import writer
from memory_store import Memory
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, exit_on_signals

_QUERIES = 50
_AT_ONCE = 50


async def run(urls: tuple[str, str], sizes: list[int]) -> None:
    write = writer("Latin", random.Random(0))
    print("| Sessions | Documents examined | Backend CPU, ms | Median, ms |\n|--:|--:|--:|--:|")
    for size in sizes:
        user = f"u{size}"
        async with Memory(*urls) as memory:

            async def chat(session: str, user: str = user) -> None:
                said = [{"role": role, "content": write(15)} for role in ("user", "assistant") * 2]
                await memory.append(session, said, user_id=user)
                await memory.flush(session, until="summarized", timeout=600)

            with WorkerProcess(*urls, {"MEMORY_LLM_MODEL": "", "MEMORY_EMBEDDER": ""}):
                for start in range(0, size, _AT_ONCE):
                    numbers = range(start, min(start + _AT_ONCE, size))
                    await asyncio.gather(*(chat(f"{user}-{number}") for number in numbers))
            queries, session = [write(6) for _ in range(_QUERIES)], f"{user}-next"
            await memory.context(session, user_id=user, query=queries[0])
            examined, cpu, times = _examined(urls[1]), time.process_time(), []
            for query in queries:
                began = time.perf_counter()
                context = await memory.context(session, user_id=user, query=query)
                times.append(time.perf_counter() - began)
                if context.degraded:
                    raise RuntimeError(f"degraded: {context.degraded}")
            cpu, examined = time.process_time() - cpu, _examined(urls[1]) - examined
            cells = examined / _QUERIES, 1000 * cpu / _QUERIES, 1000 * median(times)
            print(f"| {size:,} | {' | '.join(f'{cell:.1f}' for cell in cells)} |", flush=True)


def _examined(url: str) -> int:
    client: MongoClient[dict[str, Any]]
    with MongoClient(url) as client:
        return int(client.admin.command("serverStatus")["metrics"]["queryExecutor"]["scannedObjects"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.user_recall_speed", description=__doc__)
    parser.add_argument("--sessions", type=int, nargs="+", default=[200, 2000])
    sizes = parser.parse_args().sessions
    with (
        exit_on_signals(),
        tempfile.TemporaryDirectory(prefix="memory-recall-") as folder,
        chdir(folder),
        RedisServer(Path(folder, "redis")) as redis,
        MongoServer(Path(folder, "mongo")) as mongo,
    ):
        asyncio.run(run((redis.url, mongo.url), sizes))


if __name__ == "__main__":
    main()
