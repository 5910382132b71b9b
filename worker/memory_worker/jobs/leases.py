"""Claiming due sessions. One lease gives wake-up, backoff and recovery from a killed worker."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson

from memory_store.codec import dumps, printable
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection
from memory_store.storage.redis.keys import Queue
from memory_store.storage.redis.work import Failure


class Outcome(NamedTuple):
    """How a claim ends."""

    again_in: float | None = None
    """Seconds until the session is due again; None if its work is done."""
    failure: Failure | None = None


class Leases:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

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
