"""Claiming due sessions. One lease gives wake-up, backoff and recovery from a killed worker."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memory_store.codec import dumps, printable
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection, Script
from memory_store.storage.redis.keys import Queue
from memory_store.storage.redis.work import Failure

_CLAIM, _RENEW, _RELEASE = (
    Script(name, package="memory_worker.jobs") for name in ("claim", "renew", "release")
)


class Outcome(NamedTuple):
    """How a claim ends."""

    again_in: float | None = None
    """Seconds until the session is due again; None if its work is done."""
    failure: Failure | None = None


class Leases:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    async def claim(self, wanted: Mapping[Queue, int], token: str, lease: float) -> dict[Queue, list[str]]:
        """Take up to so many due sessions from each queue, for `lease` seconds."""
        names = [*keys.BACKLOG_KEYS, *(name for queue in wanted for name in keys.queue(queue))]
        queues = [{"name": queue, "count": count} for queue, count in wanted.items()]
        args = {"queues": queues, "token": token, "lease": int(lease * 1000)}
        taken = await self._redis.run(_CLAIM, names, args)
        return {
            queue: [m.decode() for m in found] for queue, found in zip(wanted, taken, strict=True) if found
        }

    async def renew(self, queue: Queue, sessions: Sequence[str], token: str, lease: float) -> int:
        """Returns how many of the sessions the token still holds."""
        args = {"sessions": sessions, "token": token, "lease": int(lease * 1000)}
        held: int = await self._redis.run(_RENEW, keys.queue(queue), args)
        return held

    async def release(
        self, queue: Queue, outcomes: Mapping[str, Outcome], token: str, woken_in: float
    ) -> None:
        """End claims. A session that was woken during its claim is due in `woken_in` seconds."""
        ended = [
            {
                "key": session,
                "delay": -1 if again_in is None else int(again_in * 1000),
                "failure": dumps(tuple(failure._replace(cause=printable(failure.cause)))) if failure else "",
            }
            for session, (again_in, failure) in outcomes.items()
        ]
        args = {"queue": queue, "outcomes": ended, "token": token, "woken_delay": int(woken_in * 1000)}
        await self._redis.run(_RELEASE, [*keys.BACKLOG_KEYS, *keys.queue(queue)], args)
