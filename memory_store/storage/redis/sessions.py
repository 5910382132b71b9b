"""Reading and writing one session's keys."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from memory_store.names import Ref
from memory_store.storage.redis import keys
from memory_store.storage.redis.batch import Batch
from memory_store.storage.redis.connection import TIMEOUT, Connection
from memory_store.storage.redis.state import State, parse_state

MAX_PENDING_BYTES = 128 << 20
EMPTY_TTL = 600.0
"""Seconds for which Redis remembers that a session has no messages."""

_SLOW_BYTES_A_SECOND = 8 << 20
_BULK_TIMEOUT = TIMEOUT + MAX_PENDING_BYTES / _SLOW_BYTES_A_SECOND
_ARCHIVE = keys.queue("archive")
_SHARED = (keys.BACKLOG, _ARCHIVE.due, _ARCHIVE.woken)


class AppendRequest(NamedTuple):
    """In the order in which append.lua unpacks it."""

    key: str
    namespace: str
    id: str
    user: str
    policy: str
    encoding: str
    trim_at: int
    batch: str
    nonce: str
    """Tells this call's own retry from another call with the same idempotency key."""
    if_version: int
    tokens: int
    rounds: int
    max_messages: int
    max_bytes: int
    max_total: int


class Pending(NamedTuple):
    """A session's state with the oldest of its unarchived appends, read at one instant."""

    key: str
    state: State
    batches: list[Batch]
    bytes: int


@dataclass(slots=True)
class Publication:
    """What publish.lua does, besides replacing the frame and the window."""

    key: str
    expect: dict[str, object]
    set: dict[str, object]
    seen_policy: str
    upto: int
    """The lines stand for the session up to this seq, by the old numbering."""
    cut: int
    ttl: int
    wake: bool
    drop: bool
    """Remove the session from Redis if it is empty."""
    shift: int = 0
    replaced: int = 0
    """How many of the oldest pending appends give way."""
    messages: int = 0
    bytes: int = 0
    """With `messages`: the change in the backlog."""


class Sessions:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    async def append(
        self, request: AppendRequest, idempotency_hash: str | None, body: bytes, lines: list[bytes]
    ) -> str:
        """Returns "stored", "trim", or why nothing was stored."""
        names = [*keys.session(request.key), *_SHARED]
        if idempotency_hash:
            names.append(keys.idempotency_hash(request.key, idempotency_hash))
        timeout = TIMEOUT + 2 * len(body) // _SLOW_BYTES_A_SECOND
        reply: bytes = await self._redis.run(
            "append", names, orjson.dumps(tuple(request)), body, *lines, timeout=timeout
        )
        return reply.decode()

    async def view(self, key: str) -> tuple[State | None, bytes | None, bytes]:
        """The state, the frame and the window, in one round trip."""
        state, header, window = await self._redis.call("MGET", *keys.session(key)[:3])
        return state and parse_state(state), header, window or b""

    async def states(self, session_keys: Sequence[str]) -> list[State | None]:
        if not session_keys:
            return []
        found = await self._redis.call("MGET", *(keys.session(key).state for key in session_keys))
        return [raw and parse_state(raw) for raw in found]

    async def state(self, key: str) -> State | None:
        return (await self.states([key]))[0]

    async def hold(self, ref: Ref, encoding: str, claim: str) -> State:
        arguments = (ref.namespace, ref.id, encoding, claim, int(EMPTY_TTL * 1000))
        return parse_state(await self._redis.run("hold", [keys.session(ref.key).state], *arguments))

    async def amend(self, key: str, expect: Mapping[str, object], changes: Mapping[str, object]) -> None:
        await self._redis.run("amend", [keys.session(key).state], orjson.dumps(expect), orjson.dumps(changes))

    async def fence(self, key: str, seconds: int) -> tuple[int, int]:
        """Returns a stamp that parts earlier appends from later ones, and the stamp of the last append."""
        now, active = await self._redis.run("fence", [keys.session(key).state], seconds * 1000)
        return int(now), int(active)

    async def stamp(self) -> int:
        seconds, microseconds = await self._redis.call("TIME")
        return int(seconds) * 1_000_000 + int(microseconds)

    async def read_pending(self, session_keys: Sequence[str], total: int) -> list[Pending]:
        """The oldest appends of the sessions that Redis holds, in about `total` bytes."""
        names = [name for key in session_keys for name in keys.session(key)[::3]]
        found = await self._redis.run("peek", names, total // len(session_keys), total, timeout=_BULK_TIMEOUT)
        pending = []
        for key, state, joined in zip(session_keys, found[::2], found[1::2], strict=True):
            if state:
                raws = joined.split(b"\n") if joined else []
                pending.append(
                    Pending(key, parse_state(state), [*map(Batch.decode, raws)], sum(map(len, raws)))
                )
        return pending

    async def pending(self, key: str) -> Pending | None:
        """All of a session's unarchived appends."""
        return next(iter(await self.read_pending([key], 2 * MAX_PENDING_BYTES)), None)

    async def acknowledge(self, archived: Sequence[Pending], ttl: float) -> list[bool]:
        """Drop these appends. False for a session that was renumbered, removed or acknowledged meanwhile."""
        names, acks = [keys.BACKLOG], []
        for key, state, batches, size in archived:
            names += keys.session(key)
            count = sum(len(batch.messages) for batch in batches)
            acks.append((state["born"], state["numbering"], state["archived"], len(batches), count, size))
        return [*map(bool, await self._redis.run("acknowledge", names, orjson.dumps(acks), int(ttl * 1000)))]

    async def trim(self, key: str, seen: State, lines: bytes, cut: int, trim_at: int) -> None:
        expect = orjson.dumps({"born": seen["born"], "build": seen["build"], "trim_at": seen["trim_at"]})
        names = keys.session(key)
        await self._redis.run("trim", [names.state, names.window], expect, seen["last"], cut, trim_at, lines)

    async def publish(
        self, plan: Publication, header: bytes, lines: bytes, batches: list[bytes], freed: Iterable[str]
    ) -> State | None:
        """The new state, or None if the old one was not as expected."""
        names = [
            *keys.session(plan.key),
            *_SHARED,
            *(keys.idempotency_hash(plan.key, idempotency_hash) for idempotency_hash in freed),
        ]
        timeout = TIMEOUT + (len(lines) + sum(map(len, batches))) // _SLOW_BYTES_A_SECOND
        raw = await self._redis.run(
            "publish", names, orjson.dumps(plan), header, lines, *batches, timeout=timeout
        )
        return parse_state(raw) if raw else None

    async def free(self, key: str, idempotency_hashes: Sequence[str]) -> None:
        """Forget idempotency keys."""
        for start in range(0, len(idempotency_hashes), 1000):
            await self._redis.call(
                "DEL",
                *(
                    keys.idempotency_hash(key, idempotency_hash)
                    for idempotency_hash in idempotency_hashes[start : start + 1000]
                ),
            )
