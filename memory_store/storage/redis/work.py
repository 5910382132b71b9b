"""The queues of sessions that have work due, and why their work last failed."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection, Script
from memory_store.storage.redis.keys import Queue

SILENCE = 10.0
"""Seconds without a heartbeat after which a worker counts as dead."""
_WAKE, _MAKE_DUE_NOW = Script("wake"), Script("make_due_now")


class Failure(NamedTuple):
    tries: int
    """Failures in a row."""
    at: float
    cause: str
    since: float
    """When the first of them happened."""


class Work:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    async def wake(self, queue: Queue, sessions: Sequence[str], delay: float = 0) -> None:
        """Make the sessions due in `delay` seconds, unless they are in the queue already."""
        names, milliseconds = keys.queue(queue), int(delay * 1000)
        await self._redis.by_shard(
            sessions, lambda shard, some: shard.run(_WAKE, names, {"delay": milliseconds, "sessions": some})
        )

    async def make_due_now(self, queues: Sequence[Queue], session: str) -> bool:
        """Make the session's waiting work due now, and say whether it has any."""
        names = [name for queue in queues for name in keys.queue(queue)]
        args = {"queues": len(queues), "key": session}
        return bool(await self._redis.shard(session).run(_MAKE_DUE_NOW, names, args))

    async def has_worker(self) -> bool:
        seconds, _ = await self._redis.home.call("TIME", ())
        since = (int(seconds) - SILENCE) * 1000
        return bool(await self._redis.home.call("ZCOUNT", [keys.WORKERS], since, "+inf"))

    async def is_queued(self, queue: Queue, session: str) -> bool:
        """Whether the session's work waits for a worker, runs, or waits for another try."""
        return await self._redis.shard(session).call("ZSCORE", [keys.queue(queue).due], session) is not None

    async def failure(self, queue: Queue, session: str) -> Failure | None:
        raw = await self._redis.shard(session).call("HGET", [keys.queue(queue).failures], session)
        return Failure(*orjson.loads(raw)) if raw else None

    async def last_failure(self, session: str) -> Failure | None:
        failures = [await self.failure(queue, session) for queue in keys.QUEUES]
        return max(filter(None, failures), key=lambda failure: failure.at, default=None)
