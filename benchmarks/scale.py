"""How much faster four workers clear a backlog than one, when the LLM takes a second.

Each pass has databases of its own. Its backlog is appended while the workers are running but
paused, so their start-up isn't timed. The time runs from their release until no session has folding due.
"""

import argparse
import asyncio
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from redis.asyncio import Redis

from benchmarks.chaos.model import answer, shown_in
from benchmarks.chaos.plan import Plan
from benchmarks.chaos.processes import Process
from benchmarks.chaos.talk import tags_in
from memory_store import Memory, Policy
from memory_store.storage.redis import keys
from memory_worker.local import MongoServer, RedisServer, exit_on_signals
from tests.support.llm import ScriptedLLM

TARGET = 3.5
SLOTS = 4
_ROUNDS = 20
_TEXT = "the parcel left the depot on time but a storm closed the bridge so it comes a day late " * 2
_POLICY = Policy(max_tokens=2000)


@dataclass
class Pass:
    workers: int
    seconds: float
    calls: int
    summarized: int
    twice: int
    """Messages that the LLM was shown more than once."""
    unseen: int
    """Messages that count as summarized, and that it was never shown."""


def measure(folder, urls, workers, sessions):
    with ExitStack() as stack:
        llm = stack.enter_context(ScriptedLLM(default=answer(("The parcel is late.", 3, [])), delay=1))
        settings = {
            "redis_url": urls[0],
            "mongo_url": urls[1],
            "llm_model": "scripted",
            "llm_base_url": llm.url,
        }
        fleet = [Process("worker", n, folder, Plan(), worker_slots=SLOTS, **settings) for n in range(workers)]
        for worker in fleet:
            stack.callback(worker.stop)
            worker.start(wait=False)
        for worker in fleet:
            worker.start()
        return asyncio.run(_timed(urls, fleet, llm, sessions))


async def _timed(urls, fleet, llm, sessions):
    async with Memory(*urls, policy=_POLICY) as memory:
        # Enough for every slot, so that each worker has loaded its tokenizer and made its connections.
        warm_up = range(sessions, sessions + 2 * SLOTS * len(fleet))
        await _append(memory, warm_up)
        await _folded(urls[0])
        llm.requests.clear()

        for worker in fleet:
            os.kill(worker.pid, signal.SIGSTOP)
        await _append(memory, range(sessions))
        started = time.perf_counter()
        for worker in fleet:
            os.kill(worker.pid, signal.SIGCONT)
        await _folded(urls[0])
        seconds = time.perf_counter() - started

        summarized = []
        for number in range(sessions):
            for first, last in (await memory.context(str(number))).coverage.summarized:
                summarized += (tags_in(e.message)[0] for e in await memory.expand(str(number), first, last))
    shown = Counter(tag for request in llm.requests for tag in tags_in(shown_in(request.body)[1]))
    twice, unseen = sum(count > 1 for count in shown.values()), sum(tag not in shown for tag in summarized)
    return Pass(len(fleet), seconds, len(llm.requests), len(summarized), twice, unseen)


async def _append(memory, numbers):
    for number in numbers:
        roles = enumerate(["user", "assistant"] * _ROUNDS)
        await memory.append(
            str(number), [{"role": r, "content": f"zq{number}w0a1m{i}q {_TEXT}"} for i, r in roles]
        )


async def _folded(redis_url):
    """Not by `flush`, which would also have each session indexed at once, and wait for that."""
    async with Redis.from_url(redis_url) as redis, asyncio.timeout(600):
        while await redis.exists(keys.queue("archive").due, keys.queue("compact").due):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="a small backlog, too small to judge the speed by"
    )
    quick = parser.parse_args().quick
    sessions = 16 if quick else 320
    with exit_on_signals(), tempfile.TemporaryDirectory(prefix="memory-scale-") as name:
        folder = Path(name)
        with RedisServer(folder / "redis") as redis, MongoServer(folder / "mongo") as mongo:
            passes = [
                measure(folder, (f"{redis.url}/{workers}", f"{mongo.url}/scale{workers}"), workers, sessions)
                for workers in (1, 2, 4)
            ]

    print(f"{sessions} sessions of {2 * _ROUNDS} messages; {SLOTS} slots a worker; an LLM that takes 1 s.\n")
    print("| Workers | Seconds | Speed-up | LLM calls | Messages summarized | Shown twice | Never shown |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for each in passes:
        counts = (each.calls, each.summarized, each.twice, each.unseen)
        row = (
            each.workers,
            f"{each.seconds:.1f}",
            f"{passes[0].seconds / each.seconds:.2f}x",
            *(f"{n:,}" for n in counts),
        )
        print("|", " | ".join(map(str, row)), "|")
    sound = all(each.calls >= sessions and not each.twice and not each.unseen for each in passes)
    fast = passes[0].seconds / passes[-1].seconds >= TARGET
    print(f"\nEach range summarized once: {'yes' if sound else 'NO'}.")
    if not quick:
        print(f"Four workers at least {TARGET} times as fast as one: {'yes' if fast else 'NO'}.")
    return 0 if sound and (fast or quick) else 1


if __name__ == "__main__":
    sys.exit(main())
