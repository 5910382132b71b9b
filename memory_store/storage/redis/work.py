"""Due work. One lease on a session gives wake-up, backoff and recovery from a killed worker."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import orjson

from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection
from memory_store.storage.redis.keys import Queue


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
        if sessions:
            await self._redis.run("wake", [*keys.queue(queue)[:2]], int(delay * 1000), *sessions)

    async def make_due_now(self, queues: Sequence[Queue], session: str) -> bool:
        """Make the session's waiting work due now, and say whether it has any."""
        return bool(
            await self._redis.run("hurry", [k for queue in queues for k in keys.queue(queue)], session)
        )

    async def failure(self, queue: Queue, session: str) -> Failure | None:
        raw = await self._redis.call("HGET", keys.queue(queue).failures, session)
        return Failure(*orjson.loads(raw)) if raw else None

    async def last_failure(self, session: str) -> Failure | None:
        failures = [await self.failure(queue, session) for queue in keys.QUEUES]
        return max(filter(None, failures), key=lambda failure: failure.at, default=None)

    async def waiting(self, queue: Queue) -> AsyncIterator[list[str]]:
        """Every session in the queue, claimed or not, a page at a time. One may come twice."""
        cursor = b"0"
        while True:
            # Named in bytes, a command's reply is left unparsed by a caller's own client, as it is by ours.
            cursor, found = await self._redis.call(b"ZSCAN", keys.queue(queue).due, cursor, "COUNT", 1000)
            yield [member.decode() for member in found[::2]]
            if cursor == b"0":
                return
