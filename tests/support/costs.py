"""Measuring what a block of code costs, and running the workers' jobs with nothing else in the background.

The counts come from the servers, so they cover every client. A running worker polls both stores, which is why
`run_due` calls the jobs directly.
"""

import time
from collections import Counter
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, fields

from memory_store.storage.races import a_few_at_once
from memory_store.storage.redis import keys

_MONGO_COMMANDS = (
    "find",
    "getMore",
    "insert",
    "update",
    "delete",
    "findAndModify",
    "aggregate",
    "count",
    "distinct",
)
_NOT_WORK = ("cmdstat_info", "cmdstat_ping", "cmdstat_hello", "cmdstat_client", "cmdstat_cluster")
_ARCHIVED_AT_ONCE = 200


@dataclass
class Cost:
    redis: float = 0
    """Commands, including those that a script runs."""
    mongo: float = 0
    """Commands. A bulk write is one."""
    documents: float = 0
    """Those that MongoDB examined."""
    index_keys: float = 0
    """Those that MongoDB examined. A scan of an index shows here, and not in `documents`."""
    cpu_ms: float = 0
    """Of this process."""
    ms: float = 0


@contextmanager
def metered(raw_redis, raw_mongo, repeats=1):
    """Yields a `Cost`, which is filled in when the block ends, and divided by `repeats`."""
    cost, before = Cost(), _totals(raw_redis, raw_mongo)
    cpu, started = time.process_time(), time.perf_counter()
    yield cost
    times = {"cpu_ms": (time.process_time() - cpu) * 1000, "ms": (time.perf_counter() - started) * 1000}
    spent = _totals(raw_redis, raw_mongo) - before + Counter(times)
    for field in fields(cost):
        setattr(cost, field.name, spent[field.name] / repeats)


def _totals(raw_redis, raw_mongo):
    calls, metrics = raw_redis.info("commandstats"), raw_mongo.command("serverStatus")["metrics"]
    return Counter(
        redis=sum(stats["calls"] for name, stats in calls.items() if not name.startswith(_NOT_WORK)),
        mongo=sum(metrics["commands"][name]["total"] for name in _MONGO_COMMANDS),
        documents=metrics["queryExecutor"]["scannedObjects"],
        index_keys=metrics["queryExecutor"]["scanned"],
    )


@asynccontextmanager
async def open_services(urls, **settings):
    """What a worker gives its jobs, with no worker running."""
    from memory_settings import Settings
    from memory_store.storage.stores import Stores
    from memory_worker.jobs.base import Services
    from memory_worker.runtime.intervals import Intervals
    from memory_worker.summarizers import Summarizers

    chosen, stores = Settings(_env_file=None, **settings), Stores(*urls)
    try:
        await stores.mongo.prepare()
        async with aclosing(Summarizers(chosen)) as summarizers:
            yield Services(stores, chosen, summarizers, None, Intervals())
    finally:
        await stores.close()


async def run_due(services, *queues):
    """Run the jobs of these queues, in this order, for every session in them, without their delays.

    A job that asks to run again at once does so. A job's error is raised.
    """
    from memory_worker.jobs.archive import archive_sessions
    from memory_worker.jobs.base import AGAIN
    from memory_worker.jobs.registry import SESSION_JOBS

    for queue in queues:

        async def finish(key, queue=queue):
            while await SESSION_JOBS[queue](services, key) == AGAIN:
                pass

        due = await take_due(services.stores, queue)
        while queue == "archive" and due:
            outcomes = await archive_sessions(services, due[:_ARCHIVED_AT_ONCE])
            if failures := [outcome.failure for outcome in outcomes.values() if outcome.failure]:
                raise RuntimeError(failures[0].cause)
            due = due[_ARCHIVED_AT_ONCE:] + [key for key, outcome in outcomes.items() if outcome == AGAIN]
        await a_few_at_once(due, finish)


async def take_due(stores, queue):
    """Empty a queue, and return the keys of the sessions that were in it."""
    found, due = [], [keys.queue(queue).due]
    for shard in stores.redis.shards:
        found += [key.decode() for key in await shard.call("ZRANGE", due, 0, -1)]
        await shard.call("DEL", due)
    return found
