"""What the workers share: heartbeats, their load, and how far Redis has been checked against MongoDB."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import NamedTuple

import orjson

from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection, Script
from memory_store.storage.redis.keys import Queue
from memory_store.storage.redis.work import Failure

SILENCE = 10.0
"""Seconds without a heartbeat after which a worker counts as dead."""
_SAMPLE = 100
_HEARTBEAT, _QUEUE_STATS, _PERIODIC_LOCK, _ADVANCE_SWEEP = (
    Script(name, package="memory_worker.jobs")
    for name in ("heartbeat", "queue_stats", "periodic_lock", "advance_sweep")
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
        return [name.decode() for name in await self._redis.run(_HEARTBEAT, [keys.WORKERS], args)]

    async def leave(self, worker: str) -> None:
        await self._redis.call("ZREM", keys.WORKERS, worker)

    async def queue_stats(self) -> QueueStats:
        queue_keys = [name for queue in keys.QUEUES for name in keys.queue(queue)]
        names = [*keys.BACKLOG_KEYS, keys.WORKERS, *queue_keys]
        args = {"queues": len(keys.QUEUES), "silence": int(SILENCE * 1000), "sample": _SAMPLE}
        (messages, size), workers, loads = await self._redis.run(_QUEUE_STATS, names, args)
        queues = {}
        for queue, (due, waited, running, failing, sample) in zip(keys.QUEUES, loads, strict=True):
            failures = [Failure(*orjson.loads(raw)) for raw in sample[1::2]]
            longest = min(failures, key=lambda failure: failure.since, default=None)
            queues[queue] = QueueLoad(due, waited / 1000, running, failing, longest)
        alive = sorted(name.decode() for name in workers)
        return QueueStats(alive, int(messages or 0), int(size or 0), queues)

    async def server_info(self) -> dict[str, str]:
        """From INFO, which managed servers allow where they refuse CONFIG."""
        lines = (await self._redis.call(b"INFO")).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    async def periodic_lock(self, job: str, worker: str, seconds: float) -> bool:
        """True for one worker in each period."""
        args = {"worker": worker, "duration": int(seconds * 1000)}
        return bool(await self._redis.run(_PERIODIC_LOCK, [keys.periodic_lock(job)], args))

    async def swept(self) -> datetime | None:
        raw = await self._redis.call("GET", keys.SWEPT)
        return datetime.fromisoformat(raw.decode()) if raw else None

    async def advance_swept(self, seen: datetime | None, moment: datetime) -> None:
        args = {"seen": seen.isoformat() if seen else "", "moment": moment.isoformat()}
        await self._redis.run(_ADVANCE_SWEEP, [keys.SWEPT], args)

    async def live_sessions(self) -> AsyncIterator[list[str]]:
        """Keys of all the sessions that Redis holds, a page at a time."""
        cursor = b"0"
        while True:
            cursor, found = await self._redis.call(b"SCAN", cursor, "MATCH", keys.ALL_STATES, "COUNT", 1000)
            yield [keys.session_of(name.decode()) for name in found]
            if cursor == b"0":
                return
