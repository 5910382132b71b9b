"""How much faster several workers clear a backlog than one, when the LLM is slow.

Each pass has servers of its own. Its backlog is appended while the workers are running but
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

import psutil

from benchmarks.chaos.model import answer, note, shown_in
from benchmarks.chaos.plan import Plan
from benchmarks.chaos.processes import Process
from benchmarks.chaos.talk import tags_in
from memory_store import Memory, Policy
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection
from memory_worker.local import MongoServer, RedisServer, exit_on_signals
from tests.support.cluster import Cluster
from tests.support.llm import ScriptedLLM

TARGET = 3.5
_ROUNDS = 20
_TEXT = "the parcel left the depot on time but a storm closed the bridge so it comes a day late " * 2
_POLICY = Policy(max_tokens=2000)


@dataclass
class Pass:
    seconds: float
    busy: float
    """The share of the machine's processor time that was used."""
    calls: int
    summarized: int
    twice: int
    """Messages that the LLM was shown more than once."""
    unseen: int
    """Messages that count as summarized, and that it was never shown."""


def measure(options, workers, sessions):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memory-scale-")))
        servers = (
            (Cluster if options.cluster else RedisServer)(folder / "redis"),
            MongoServer(folder / "mongo"),
        )
        urls = [stack.enter_context(server).url for server in servers]
        llm = stack.enter_context(ScriptedLLM(default=_reply, delay=options.llm_seconds))
        settings = {
            "redis_url": urls[0],
            "mongo_url": urls[1],
            "llm_model": "scripted",
            "llm_base_url": llm.url,
            "worker_slots": options.slots,
        }
        fleet = [Process("worker", n, folder, Plan(), **settings) for n in range(workers)]
        for worker in fleet:
            stack.callback(worker.stop)
            worker.start(wait=False)
        for worker in fleet:
            worker.start()
        return asyncio.run(_timed(urls, fleet, llm, sessions, options.slots))


async def _timed(urls, fleet, llm, sessions, slots):
    async with Memory(*urls, policy=_POLICY) as memory:
        # Enough for every slot, so that each worker has loaded its tokenizer and made its connections.
        warm_up = range(sessions, sessions + slots * len(fleet))
        await _append(memory, warm_up)
        await _folded(urls[0])
        llm.requests.clear()

        for worker in fleet:
            os.kill(worker.pid, signal.SIGSTOP)
        await _append(memory, range(sessions))
        started, _ = time.perf_counter(), psutil.cpu_percent()
        for worker in fleet:
            os.kill(worker.pid, signal.SIGCONT)
        await _folded(urls[0])
        seconds, busy = time.perf_counter() - started, psutil.cpu_percent() / 100

        summarized = []
        for number in range(sessions):
            for first, last in (await memory.context(str(number))).coverage.summarized:
                summarized += (tags_in(e.message)[0] for e in await memory.expand(str(number), first, last))
    shown = Counter(tag for request in llm.requests for tag in tags_in(shown_in(request.body)[1]))
    twice, unseen = sum(count > 1 for count in shown.values()), sum(tag not in shown for tag in summarized)
    return Pass(seconds, busy, len(llm.requests), len(summarized), twice, unseen)


def _reply(body):
    return answer(note("The parcel is late.", tags_in(shown_in(body)[1])[0], 3), summary="A late parcel.")


async def _append(memory, numbers):
    for number in numbers:
        roles = enumerate(["user", "assistant"] * _ROUNDS)
        await memory.append(
            str(number), [{"role": r, "content": f"zq{number}w0a1m{i}q {_TEXT}"} for i, r in roles]
        )


async def _folded(redis_url):
    """Not by `flush`, which would also have each session indexed at once, and wait for that."""
    redis, due = Connection(redis_url), [keys.queue("archive").due, keys.queue("compact").due]
    async with asyncio.timeout(900):
        for shard in redis.shards:
            while await shard.call("EXISTS", due):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
    await redis.close()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="too small a backlog to judge the speed by")
    parser.add_argument("--slots", type=int, default=4)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--sessions", type=int, default=320)
    parser.add_argument("--llm-seconds", type=float, default=1)
    parser.add_argument("--cluster", action="store_true", help="on a Redis Cluster of three primaries")
    options = parser.parse_args()
    sessions, passes = 16 if options.quick else options.sessions, {}
    print(
        f"{sessions} sessions of {2 * _ROUNDS} messages; {options.slots} slots a worker; "
        f"an LLM that takes {options.llm_seconds:g} s.\n\n"
        "| Workers | Seconds | Speed-up | CPU in use | LLM calls | Summarized | Shown twice | Never shown |\n"
        "|--:|--:|--:|--:|--:|--:|--:|--:|"
    )
    for workers in sorted({1, *options.workers}):
        with exit_on_signals():
            each = passes[workers] = measure(options, workers, sessions)
        times = f"{each.seconds:.1f}", f"{passes[1].seconds / each.seconds:.2f}x", f"{each.busy:.0%}"
        counts = (f"{n:,}" for n in (each.calls, each.summarized, each.twice, each.unseen))
        print("|", " | ".join((str(workers), *times, *counts)), "|", flush=True)
    sound = all(each.calls >= sessions and not each.twice and not each.unseen for each in passes.values())
    print(f"\nEach range summarized once: {'yes' if sound else 'NO'}.")
    fast = True
    if 4 in passes and not options.quick:
        fast = passes[1].seconds / passes[4].seconds >= TARGET
        print(f"Four workers at least {TARGET} times as fast as one: {'yes' if fast else 'NO'}.")
    return 0 if sound and fast else 1


if __name__ == "__main__":
    sys.exit(main())
