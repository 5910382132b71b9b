"""What a worker achieves, and what it costs."""

import asyncio
import random
import time
from collections import defaultdict
from functools import partial
from typing import Any

import psutil
from pymongo import MongoClient

from benchmarks.speed.calls import Samples, interleave, prepare, reader
from benchmarks.speed.rig import Rig, load, median, timed
from benchmarks.speed.talk import rounds
from memory_store.names import session_ref
from memory_store.storage.mongo.connection import JOURNALED
from memory_store.storage.redis import keys

SESSIONS = 1000


async def archive_rates(rig: Rig, rounds_each: int) -> dict[str, float]:
    """Messages a second: one worker's, and those of one `insert_many` of the same documents.

    The backlog gathers while the worker is paused, so that its start is not timed. One bare insert goes to
    the emptied `messages` collection, and one to a collection with no index but `_id`.
    """
    seconds: Samples = defaultdict(list)
    talk = rounds(rounds_each)
    for _ in range(rig.size(5)):
        await rig.empty()
        with rig.worker() as worker, MongoClient[dict[str, Any]](rig.mongo_url) as client:
            async with rig.memory() as memory:
                await load(memory, "warm", talk)
                await rig.settled()
                process = psutil.Process(worker.pid)
                process.suspend()
                try:
                    for messages in talk:
                        await asyncio.gather(*(memory.append(f"s{n}", messages) for n in range(SESSIONS)))
                finally:
                    process.resume()
                seconds["worker"].append(await timed(partial(rig.archived, 0.005)))
            worker.stop()
            database = client.get_database("memory_store", write_concern=JOURNALED)
            documents = list(database.messages.find({"session": {"$ne": session_ref("default", "warm").key}}))
            assert len(documents) == SESSIONS * rounds_each * 2
            indexes = database.messages.index_information()
            database.messages.drop()
            for name, index in indexes.items():
                if name != "_id_":
                    database.messages.create_index(index["key"], unique=index.get("unique", False))
            database.create_collection("unindexed")
            for name in ("unindexed", "messages"):
                started = time.perf_counter()
                database[name].insert_many(documents)
                seconds[name].append(time.perf_counter() - started)
    return {name: len(documents) / median(each) for name, each in seconds.items()}


async def journal_delays(rig: Rig) -> list[float]:
    """From the start of an append until it is journaled, each after a pause that lets the worker go idle."""
    await rig.empty()
    rng, delays = random.Random(0), []
    with rig.worker():
        async with rig.memory() as memory:
            await load(memory, "warm", rounds(1))
            await rig.archived()
            for index, messages in enumerate(rounds(rig.size(100))):
                await asyncio.sleep(rng.uniform(0.6, 0.8))
                started = time.perf_counter()
                await memory.append(f"s{index % 10}", messages)
                await rig.archived(0.001)
                delays.append(time.perf_counter() - started)
    return delays


async def restores(rig: Rig) -> Samples:
    """The first `context` after a session's keys are gone, at the usual history and at 100 times that."""
    await rig.empty()
    samples: Samples = defaultdict(list)
    async with rig.memory() as memory:
        histories = {"usual": 50, "long": 5000}
        await prepare(rig, memory, histories)
        with rig.worker():
            await rig.settled()
        for _ in range(rig.size(200)):
            await rig.redis.delete(
                *(key for name in histories for key in keys.session(session_ref("default", name).key))
            )
            await interleave(samples, {name: reader(memory, name) for name in histories}, 1)
    return samples


async def idle_shares(rig: Rig) -> dict[int, float]:
    """An idle worker's share of a core, by the number of sessions in Redis."""
    await rig.empty()
    shares, talk = {}, rounds(1)
    with rig.worker() as worker:
        process = psutil.Process(worker.pid)
        async with rig.memory() as memory:
            for sessions in (1, rig.size(20_000)):
                for index in range(sessions):
                    await load(memory, f"s{index}", talk)
                await rig.settled()
                await asyncio.sleep(rig.size(8))
                process.cpu_percent()
                await asyncio.sleep(rig.size(20))
                shares[sessions] = process.cpu_percent() / 100
    return shares


async def resident_bytes(rig: Rig) -> dict[int, int]:
    """One worker's memory by the messages that it has handled, in sessions of 200 that come and go."""
    await rig.empty()
    sizes, talk, step = {}, rounds(100), rig.size(50)
    with rig.worker() as worker:
        async with rig.memory() as memory:
            for wave in range(1, 11):
                for start in range(0, len(talk), 10):
                    for index in range(step):
                        await load(memory, f"{wave}-{index}", talk[start : start + 10])
                    await rig.archived()
                await rig.settled()
                if wave in (1, 10):
                    sizes[wave * step * len(talk) * 2] = psutil.Process(worker.pid).memory_info().rss
    return sizes
