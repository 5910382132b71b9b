"""Claiming due sessions. One lease gives wake-up, backoff and recovery from a killed worker."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from memory_store.codec import dumps, printable
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection, Script, Shard
from memory_store.storage.redis.keys import Queue
from memory_store.storage.redis.work import Failure

_CLAIM, _RENEW, _RELEASE = (
    Script(name, package="memory_worker.runtime") for name in ("claim", "renew", "release")
)


class Outcome(NamedTuple):
    """How a claim ends."""

    again_in: float | None = None
    """Seconds until the session is due again; None if its work is done."""
    failure: Failure | None = None


@dataclass(slots=True)
class Slots:
    """What one worker runs of a queue. Namespaces are given by their hashes."""

    slots: int
    own_models: tuple[str, ...] = ()
    """The namespaces that don't use the general model. They have as many slots again: see claim.lua."""
    running: Counter[str] = field(default_factory=Counter)
    last: str = ""
    """Of the other namespaces, the one whose turn was last."""

    @property
    def has_room(self) -> bool:
        return self.running.total() < self.slots

    def start(self, namespace: str) -> None:
        self.running[namespace] += 1
        if namespace not in self.own_models:
            self.last = namespace


class Claimed(NamedTuple):
    archive: list[str]
    jobs: list[tuple[Queue, str, str]]
    """Each with its namespace and its session."""
    more: bool
    """Not all that is due has been looked at."""


class Leases:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    async def claim(
        self, shard: Shard, archive: int, slots: Mapping[Queue, Slots], token: str, lease: float
    ) -> Claimed:
        """Take up to so many sessions to archive, and others for the free slots, for `lease` seconds."""
        names = [*keys.queue("archive")]
        names += [name for queue in slots for name in (*keys.queue(queue), keys.waiting(queue))]
        args = {"archive": archive, "queues": [*slots.values()], "token": token, "lease": int(lease * 1000)}
        to_archive, taken, more = await shard.run(_CLAIM, names, args, once=True)
        jobs = [
            (queue, namespace.decode(), key.decode())
            for queue, found in zip(slots, taken, strict=True)
            for namespace, key in found
        ]
        return Claimed([key.decode() for key in to_archive], jobs, bool(more))

    async def renew(self, queue: Queue, sessions: Sequence[str], token: str, lease: float) -> int:
        """Returns how many of the sessions the token still holds."""
        names, args = keys.queue(queue), {"token": token, "lease": int(lease * 1000)}
        held: list[int] = await self._redis.by_shard(
            sessions, lambda shard, some: shard.run(_RENEW, names, {**args, "sessions": some})
        )
        return sum(held)

    async def release(
        self, queue: Queue, outcomes: Mapping[str, Outcome], token: str, woken_in: float
    ) -> None:
        """End claims. A session that was woken during its claim is due in `woken_in` seconds."""
        ended = {
            session: {
                "key": session,
                "delay": -1 if again_in is None else int(again_in * 1000),
                "failure": dumps(tuple(failure._replace(cause=printable(failure.cause)))) if failure else "",
            }
            for session, (again_in, failure) in outcomes.items()
        }
        names = keys.queue(queue)
        args = {"token": token, "woken_delay": int(woken_in * 1000)}
        await self._redis.by_shard(
            ended,
            lambda shard, some: shard.run(_RELEASE, names, {**args, "outcomes": [*map(ended.get, some)]}),
        )
