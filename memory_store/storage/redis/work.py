"""Due work. One lease on a session gives wake-up, backoff and recovery from a killed worker."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple

import orjson

from memory_store.codec import dumps, printable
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


class Outcome(NamedTuple):
    """How a claim ends."""

    again_in: float | None = None
    """Seconds until the session is due again; None if its work is done."""
    failure: Failure | None = None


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

    async def claim(self, wanted: Mapping[Queue, int], token: str, lease: float) -> dict[Queue, list[str]]:
        names = [name for queue in wanted for name in keys.queue(queue)[:3]]
        taken = await self._redis.run("claim", names, token, int(lease * 1000), *wanted.values())
        return {
            queue: [m.decode() for m in found] for queue, found in zip(wanted, taken, strict=True) if found
        }

    async def renew(self, queue: Queue, sessions: Sequence[str], token: str, lease: float) -> int:
        """Returns how many of the sessions the token still holds."""
        names = keys.queue(queue)
        held: int = await self._redis.run(
            "renew", [names.due, names.claims], token, int(lease * 1000), *sessions
        )
        return held

    async def release(
        self, queue: Queue, outcomes: Mapping[str, Outcome], token: str, woken_in: float
    ) -> None:
        """End claims. A session that was woken during its claim is due in `woken_in` seconds."""
        encoded = [
            (
                session,
                -1 if again_in is None else int(again_in * 1000),
                dumps(tuple(failure._replace(cause=printable(failure.cause)))) if failure else "",
            )
            for session, (again_in, failure) in outcomes.items()
        ]
        await self._redis.run(
            "release", [*keys.queue(queue)], token, orjson.dumps(encoded), int(woken_in * 1000)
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
