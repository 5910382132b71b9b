"""How long a context with a keyword query takes, by the length of the session. Prints Markdown.

The conversations are generated, with words as unevenly frequent as in real text. Every query is new.
"""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles

from memory_store import Memory
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, exit_on_signals

_CALLS = {"default": {}, "2,000 tokens, 1,500 recalled": {"max_tokens": 2000, "recall_tokens": 1500}}
_FIRST_QUERY = """
import asyncio, sys, time
from memory_store import Memory

async def main(redis, mongo, session, query):
    async with Memory(redis, mongo) as memory:
        start = time.perf_counter()
        context = await memory.context(session, query=query)
        assert context.coverage.recalled and not context.degraded
        print(time.perf_counter() - start)

asyncio.run(main(*sys.argv[1:]))
"""


def writer(script: str, rng: random.Random) -> Callable[[int], str]:
    """A function that gives so many words, by Zipf's law. As in an index, the top stop words are left out."""
    if script == "Latin":
        syllables, gap = [c + v for c in "bcdfglmnprstv" for v in "aeiou"], " "
    else:
        syllables, gap = [chr(0x4E00 + 7 * index) for index in range(1500)], ""
    words = ["".join(rng.choices(syllables, k=2 if gap == "" or i < 2000 else 3)) for i in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(20, len(words) + 20)))
    return lambda count: gap.join(rng.choices(words, cum_weights=weights, k=count))


async def load(urls: tuple[str, str], session: str, size: int, write: Callable[[int], str]) -> None:
    async with Memory(*urls) as memory:
        for start in range(0, size, 600):
            roles = ("user", "assistant") * (min(size - start, 600) // 2)
            await memory.append(session, [{"role": role, "content": write(15)} for role in roles])
        await memory.flush(session, until="summarized", timeout=1800)


async def timings(
    memory: Memory, session: str, queries: list[str], options: dict[str, int]
) -> list[list[float]]:
    """Milliseconds without a query and with one. They take turns, so that both see the same load."""
    plain, asked = [], []
    await memory.context(session, query=queries[0], **options)
    for start in range(0, len(queries), 20):
        for times, block in ((plain, [None] * 20), (asked, queries[start : start + 20])):
            for query in block:
                began = time.perf_counter()
                context = await memory.context(session, query=query, **options)
                times.append((time.perf_counter() - began) * 1000)
                if context.degraded:
                    raise RuntimeError(f"degraded: {context.degraded}")
    return [plain, asked]


async def first_query(urls: tuple[str, str], session: str, query: str) -> float:
    """Seconds in a new process, from an open client: importing numpy and loading the index are included."""
    command = (sys.executable, "-c", _FIRST_QUERY, *urls, session, query)
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    return float((await process.communicate())[0])


async def run(urls: tuple[str, str], sizes: tuple[int, int], count: int) -> None:
    print("| Script | Call | Messages | Plain, ms | With a query, ms | p99, ms | Ratio | First query, s |")
    print("|---|---|---|---|---|---|---|---|")
    for script in ("Latin", "Chinese"):
        write = writer(script, random.Random(0))
        with WorkerProcess(*urls, {"MEMORY_LLM_MODEL": "", "MEMORY_EMBEDDER": ""}):
            for size in sizes:
                await load(urls, f"{script}{size}", size, write)
        async with Memory(*urls) as memory:
            for call, options in _CALLS.items():
                short = None
                for size in sizes:
                    session = f"{script}{size}"
                    plain, asked = await timings(memory, session, [write(6) for _ in range(count)], options)
                    ratio = (
                        f"{median(asked) / (short or median(plain)):.1f} x {sizes[0] if short else 'plain'}"
                    )
                    short = short or median(asked)
                    firsts = (
                        [] if options else [await first_query(urls, session, write(20)) for _ in range(3)]
                    )
                    times = (median(plain), median(asked), quantiles(asked, n=100, method="inclusive")[-1])
                    cells = (script, call, f"{size:,}", *(f"{value:.2f}" for value in times), ratio)
                    print(
                        f"| {' | '.join(cells)} | {f'{median(firsts):.2f}' if firsts else ''} |", flush=True
                    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall_speed", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="6,000 messages in place of 60,000, and few queries"
    )
    quick = parser.parse_args().quick
    with (
        exit_on_signals(),
        tempfile.TemporaryDirectory(prefix="memory-recall-") as folder,
        chdir(folder),
        RedisServer(Path(folder, "redis")) as redis,
        MongoServer(Path(folder, "mongo")) as mongo,
    ):
        asyncio.run(run((redis.url, mongo.url), (600, 6000 if quick else 60_000), 60 if quick else 500))


if __name__ == "__main__":
    main()
