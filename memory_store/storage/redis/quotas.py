"""Redis's side of `max_bytes`: each limited namespace's limit, and a count of what it holds.

A script reaches only one shard, so in a cluster each shard has a share of the limit. The shares start out
equal, and are set anew when one is too small for an append.
"""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from memory_store.names import Ref
from memory_store.storage.races import turn_at
from memory_store.storage.redis import keys
from memory_store.storage.redis.append import Answer, OverQuota
from memory_store.storage.redis.connection import Connection, Script, Shard, ask_each

_SET, _CHECK, _CHARGE, _ADJUST = map(Script, ("set_quota", "check_quotas", "charge", "adjust_quota"))
_SAMPLE = {"namespaces": 4, "sessions": 25}
_SESSIONS_AT_ONCE = 500
_TRIES_TO_BORROW = 3
"""Another process may take the room first."""


class Copy(NamedTuple):
    """A namespace's limit, as one shard has it."""

    limit: int
    is_complete: bool
    """The sessions that Redis held when the limit was set have been counted too."""


class _Held(NamedTuple):
    bytes: int
    archived_sessions: int


class Quotas:
    """A namespace is given as JSON text."""

    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._full_at: dict[str, float] = {}
        """By namespace: when `borrow` last found no room, by the monotonic clock."""

    async def set_limit(self, namespace: str, limit: int | None) -> None:
        await ask_each(self._redis.shards, lambda shard: self._set(shard, namespace, limit or 0))

    async def _set(self, shard: Shard, namespace: str, limit: int, **condition: int) -> None:
        args = {
            "namespace": namespace,
            "limit": limit,
            "share": limit // len(self._redis.shards),
            **condition,
        }
        await shard.run(_SET, [keys.QUOTAS], args)

    async def check(self) -> dict[Shard, dict[str, Copy]]:
        """Correct a sample of the counts, and return each shard's limits by namespace."""
        found = await ask_each(self._redis.shards, lambda shard: shard.run(_CHECK, [keys.QUOTAS], _SAMPLE))
        return {
            shard: {namespace.decode(): Copy(limit, bool(complete)) for namespace, limit, complete in rows}
            for shard, rows in found.items()
        }

    async def correct(self, seen: Mapping[Shard, Mapping[str, Copy]], limits: Mapping[str, int]) -> None:
        """Give each shard these limits, and no others. One that has changed since `check` stays."""

        async def correct(shard: Shard) -> None:
            had = {namespace: copy.limit for namespace, copy in seen[shard].items()}
            for namespace in {namespace for namespace, _ in had.items() ^ limits.items()}:
                await self._set(shard, namespace, limits.get(namespace, 0), seen=had.get(namespace, 0))

        await ask_each(seen, correct)

    async def charge(self, session_keys: Sequence[str]) -> None:
        """Count sessions that Redis has held since before their namespace had a limit."""
        for start in range(0, len(session_keys), _SESSIONS_AT_ONCE):
            await self._redis.by_shard(
                session_keys[start : start + _SESSIONS_AT_ONCE],
                lambda shard, some: shard.run(_CHARGE, (), {"sessions": some}),
            )

    async def mark_complete(self, namespace: str, limit: int) -> None:
        await ask_each(self._redis.shards, lambda s: self._adjust(s, namespace, limit, set={"complete": 1}))

    async def borrow(self, ref: Ref, refusal: OverQuota, append: Callable[[], Awaitable[Answer]]) -> Answer:
        """In a cluster, get a refused append room from the other shards, and send it again."""
        if len(self._redis.shards) == 1 or refusal.bytes[1] > refusal.limit:
            return refusal
        namespace, began = ref.namespace, time.monotonic()
        # Asking every shard is costly, so one call does it for all that wait.
        async with turn_at(self, namespace):
            for _ in range(_TRIES_TO_BORROW):
                answer = await append()
                if not isinstance(answer, OverQuota) or self._full_at.get(namespace, 0) > began:
                    return answer
                if not await self.share_out(
                    namespace, answer.limit, {self._redis.shard(ref.key): answer.bytes[0]}
                ):
                    self._full_at[namespace] = time.monotonic()
                    return answer
            return await append()

    async def share_out(self, namespace: str, limit: int, needed: Mapping[Shard, int]) -> bool:
        """Drop archived sessions until the namespace is within its limit, and divide the room that is left.

        The shards in `needed` get at least so many bytes. If that can't be, the result is False, and the
        shares stay as they are.
        """
        others = [shard for shard in self._redis.shards if shard not in needed]
        held = await ask_each(others, lambda shard: self._adjust(shard, namespace, limit))
        free = limit - sum(needed.values()) - sum(each.bytes for each in held.values())
        for shard in sorted(others, key=lambda shard: held[shard], reverse=True):
            while free < 0 and (before := held[shard]).archived_sessions:
                held[shard] = await self._adjust(shard, namespace, limit, most=before.bytes + free)
                free += before.bytes - held[shard].bytes
                if held[shard].bytes >= before.bytes:
                    break
        if free < 0:
            return False
        least = {shard: each.bytes for shard, each in held.items()} | dict(needed)
        extra = free // len(least)
        await ask_each(least, lambda s: self._adjust(s, namespace, limit, set={"share": least[s] + extra}))
        return True

    async def _adjust(self, shard: Shard, namespace: str, limit: int, **changes: object) -> _Held:
        return _Held(*await shard.run(_ADJUST, (), {"namespace": namespace, "limit": limit, **changes}))
