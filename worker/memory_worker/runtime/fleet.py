"""What the workers share: heartbeats, their load, and the locks of periodic jobs."""

from itertools import chain
from typing import NamedTuple

import orjson

from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection, Script, ask_each
from memory_store.storage.redis.keys import Queue
from memory_store.storage.redis.work import SILENCE, Failure

_SAMPLE = 100
_HEARTBEAT, _QUEUE_STATS, _PERIODIC_LOCK = (
    Script(name, package="memory_worker.runtime") for name in ("heartbeat", "queue_stats", "periodic_lock")
)


class QueueLoad(NamedTuple):
    """Counts of sessions."""

    due: int
    oldest_due: float
    """Seconds for which the first of them has waited for a worker."""
    running: int
    failing: int
    longest_failure: Failure | None
    """Among a sample, where many are failing."""


class QueueStats(NamedTuple):
    workers: list[str]
    backlog_messages: int
    backlog_bytes: int
    queues: dict[Queue, QueueLoad]


class Fleet:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    async def heartbeat(self, worker: str) -> list[str]:
        """Returns the dead workers."""
        args = {"worker": worker, "silence": int(SILENCE * 1000)}
        return [name.decode() for name in await self._redis.home.run(_HEARTBEAT, [keys.WORKERS], args)]

    async def leave(self, worker: str) -> None:
        await self._redis.home.call("ZREM", [keys.WORKERS], worker)

    async def queue_stats(self) -> QueueStats:
        queue_keys = [name for queue in keys.QUEUES for name in keys.queue(queue)]
        names = [*keys.BACKLOG_KEYS, keys.WORKERS, *queue_keys]
        shards = self._redis.shards
        sample = -(-_SAMPLE // len(shards))
        args = {"queues": len(keys.QUEUES), "silence": int(SILENCE * 1000), "sample": sample}
        answers = await ask_each(shards, lambda shard: shard.run(_QUEUE_STATS, names, args))
        backlogs, workers, loads = zip(*answers.values(), strict=True)
        queues = {}
        for queue, of_shards in zip(keys.QUEUES, zip(*loads, strict=True), strict=True):
            due, waited, running, failing, samples = zip(*of_shards, strict=True)
            failures = [Failure(*orjson.loads(raw)) for sample in samples for raw in sample[1::2]]
            longest = min(failures, key=lambda failure: failure.since, default=None)
            queues[queue] = QueueLoad(sum(due), max(waited) / 1000, sum(running), sum(failing), longest)
        messages, size = (sum(int(each or 0) for each in counts) for counts in zip(*backlogs, strict=True))
        return QueueStats(sorted(name.decode() for name in chain(*workers)), messages, size, queues)

    async def periodic_lock(self, job: str, worker: str, seconds: float) -> bool:
        """True for one worker in each period."""
        args = {"worker": worker, "duration": int(seconds * 1000)}
        return bool(await self._redis.home.run(_PERIODIC_LOCK, [keys.periodic_lock(job)], args))
