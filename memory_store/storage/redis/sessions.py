"""Reading and writing one session's keys."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from memory_store.errors import Damaged, Unreadable
from memory_store.names import GROUP, Ref
from memory_store.storage import versions
from memory_store.storage.migrations.live import migrate_append, migrate_backlog, migrate_session
from memory_store.storage.races import a_few_at_once
from memory_store.storage.redis import keys
from memory_store.storage.redis.append import Answer, AppendRequest, OtherFormat, Shape, decode_answer
from memory_store.storage.redis.batch import Batch, is_older_append
from memory_store.storage.redis.connection import TIMEOUT, Connection, Script, Shard, ask_each
from memory_store.storage.redis.rebuild import Rebuild
from memory_store.storage.redis.state import (
    SessionState,
    id_if_newer,
    parse_stamps,
    parse_state,
    stored_fields,
)

MAX_PENDING_BYTES = 128 << 20
EMPTY_TTL = 600.0
"""Seconds for which Redis remembers that a session has no messages."""

_OWNERS_KEPT = 10_000
_CLOSED_SECONDS = 86_400
_SLOW_BYTES_A_SECOND = 8 << 20
_BULK_TIMEOUT = TIMEOUT + MAX_PENDING_BYTES / _SLOW_BYTES_A_SECOND
_ARCHIVING = (*keys.BACKLOG_KEYS, *keys.queue("archive"))
_QUEUES = [name for queue in keys.QUEUES for name in (*keys.queue(queue), keys.waiting(queue))]

# A full Redis refuses only new messages: archiving and erasing are what make room.
_APPEND = Script("append", uses=("recover", "deleted", "user"), runs_when_full=False)
_ENSURE_STATE, _DISCARD = (Script(name, uses=("recover",)) for name in ("ensure_state", "discard"))
_REBUILD, _TRIM = Script("rebuild", uses=("window", "deleted", "user")), Script("trim", uses=("window",))
_ACKNOWLEDGE, _AMEND, _BEGIN_ERASURE = map(Script, ("acknowledge", "amend", "begin_erasure"))
_READ_PENDING, _FIND_UNARCHIVED, _CLOSE = map(Script, ("read_pending", "find_unarchived", "close"))


class Pending(NamedTuple):
    """A session's state with the oldest of its unarchived appends, read at one instant."""

    key: str
    state: SessionState
    batches: list[Batch]
    bytes: int


class Stamps(NamedTuple):
    """Of a session, at the start of an erasure."""

    now: int
    """It parts earlier appends from later ones."""
    last_append: int


class Deleted(NamedTuple):
    """A session, with the generation and the stamp that its deletion gave it."""

    key: str
    generation: int = 0
    deleted: int = 0


class Sessions:
    """A damaged state reads as a missing one, so that the caller goes on to rebuild the session.

    A session of an older format is migrated by the first call that meets it.
    """

    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._owners: OrderedDict[str, str] = OrderedDict()
        """The user's key of sessions that were read without naming their owner."""

    async def append(
        self, request: AppendRequest, idempotency_hash: str | None, body: bytes, lines: list[bytes]
    ) -> Answer:
        names = [*keys.session(request.key), *_ARCHIVING]
        if idempotency_hash:
            names.append(keys.idempotency(request.key, idempotency_hash))
        timeout = TIMEOUT + 2 * len(body) // _SLOW_BYTES_A_SECOND
        shard = self._redis.shard(request.key)
        args = request
        if shard.tag:  # it takes appends until its share is used up, however large the last one is
            args = structs.replace(request, max_total=request.max_total // keys.SHARDS + len(body))
        answer: Answer = decode_answer(await shard.run(_APPEND, names, args, body, *lines, timeout=timeout))
        if isinstance(answer, OtherFormat) and answer.format < versions.FORMAT:
            await migrate_session(self._redis, request.key)
            return await self.append(request, idempotency_hash, body, lines)
        return answer

    async def _migrate(self, states: Mapping[str, SessionState | None]) -> bool:
        """Migrate those of the sessions that need it. Returns whether any did, and so must be read again."""
        older = [key for key, state in states.items() if state and state.format < versions.FORMAT]
        if older:
            await a_few_at_once(older, lambda key: migrate_session(self._redis, key))
        return bool(older)

    async def view(
        self, key: str, size: int = 0, *, user: str = ""
    ) -> tuple[SessionState | None, bytes | None, bytes]:
        """The state, the header and the window, in one round trip. A large `size` allows more time.

        The owner's stamps come in the same trip, and the state is checked against them. Unless `user` is the
        owner's key, this process's first read of an owned session takes a second trip.
        """
        timeout = TIMEOUT + size // _SLOW_BYTES_A_SECOND
        shard, user = self._redis.shard(key), user or self._owners.get(key, "")
        names = keys.session(key)[:3]
        command = ("MGET", *shard.named((*names, keys.stamps_of(user)) if user else names))
        raw, header, window, *stamps = await shard.send(command, timeout)
        if (state := _state_in(raw)) and state.format < versions.FORMAT:
            await migrate_session(self._redis, key)
            return await self.view(key, size, user=user)
        if state and state.owner not in ("", GROUP):
            if state.seen and state.user not in ("", user):
                self._owners[key] = state.user
                if len(self._owners) > _OWNERS_KEPT:
                    self._owners.popitem(last=False)
                return await self.view(key, size, user=state.user)
            found = parse_stamps(stamps[0]) if stamps else None
            state = state.checked_against(found, key, is_only_shard=not shard.tag)
        return state, header, window or b""

    async def states(
        self, session_keys: Sequence[str], *, skip_newer: bool = False
    ) -> list[SessionState | None]:
        """With `skip_newer`, a state from a newer release reads as missing too."""
        found = await self._raw_states(session_keys)
        states = {key: _state_in(raw, Unreadable if skip_newer else Damaged) for key, raw in found.items()}
        if await self._migrate(states):
            return await self.states(session_keys, skip_newer=skip_newer)
        return [states[key] for key in session_keys]

    async def newer(self, session_keys: Sequence[str]) -> dict[str, str]:
        """The ids of those sessions that have a newer format than this release reads, by key."""
        ids = {key: id_if_newer(raw) for key, raw in (await self._raw_states(session_keys)).items()}
        return {key: name or key for key, name in ids.items() if name is not None}

    async def _raw_states(self, session_keys: Sequence[str]) -> dict[str, bytes | None]:
        found: dict[str, bytes | None] = {}

        async def read(shard: Shard, some: list[str]) -> None:
            raws = await shard.call("MGET", [keys.session(key).state for key in some])
            found.update(zip(some, raws, strict=True))

        await self._redis.by_shard(session_keys, read)
        return found

    async def state(self, key: str) -> SessionState | None:
        return (await self.states([key]))[0]

    async def ensure_state(self, ref: Ref, encoding: str, user: str = "", agent: str = "") -> SessionState:
        """The state, which is made if need be. The user and the agent claim a session that has none."""
        args = {
            **ref._asdict(),
            "encoding": encoding,
            "user": user,
            "agent": agent,
            "ttl": int(EMPTY_TTL * 1000),
        }
        state = parse_state(await self._redis.shard(ref.key).run(_ENSURE_STATE, _with_backlog(ref.key), args))
        if await self._migrate({ref.key: state}):
            return await self.ensure_state(ref, encoding, user, agent)
        return state

    async def amend(self, key: str, seen: SessionState | None, /, **changes: object) -> None:
        """Set fields of the state, unless the session has been rebuilt since `seen`."""
        expect = stored_fields(cached_at=seen.cached_at, build=seen.build) if seen else {}
        args = {"key": key, "expect": expect, "set": stored_fields(**changes)}
        await self._redis.shard(key).run(_AMEND, _with_backlog(key), args)

    async def close(self, session_keys: Sequence[str], *shapes: Shape) -> None:
        """Keep appends of these shapes that name no user from starting the deleted sessions again.

        Call it before the deletion begins. It lasts a day, or until another append has used the id.
        """
        args = {"shapes": shapes, "duration": _CLOSED_SECONDS * 1000}
        await self._redis.by_shard(
            session_keys, lambda shard, some: shard.run(_CLOSE, [keys.CLOSED], {**args, "sessions": some})
        )

    async def begin_erasure(self, session_keys: Sequence[str], seconds: int) -> dict[str, Stamps]:
        stamps: dict[str, Stamps] = {}

        async def begin(shard: Shard, some: list[str]) -> None:
            names = [name for key in some for name in keys.session(key)]
            found = await shard.run(
                _BEGIN_ERASURE, names, {"sessions": len(some), "duration": seconds * 1000}
            )
            stamps.update((key, Stamps(*map(int, pair))) for key, pair in zip(some, found, strict=True))

        await self._redis.by_shard(session_keys, begin)
        return stamps

    async def discard(self, sessions: Sequence[Deleted], *, damaged: bool = False) -> list[str]:
        """Remove them without reading them, unarchived appends and queued work included.

        Returns the keys of those that stay, having been used again. None that is `damaged` does.
        """
        asked = {each.key: each._asdict() | {"deleted": f"{each.deleted:016d}"} for each in sessions}

        async def drop(shard: Shard, some: list[str]) -> list[bytes]:
            names = [*keys.BACKLOG_KEYS, *_QUEUES, *(name for key in some for name in keys.session(key))]
            args = {"sessions": [asked[key] for key in some], "queues": len(keys.QUEUES), "damaged": damaged}
            kept: list[bytes] = await shard.run(_DISCARD, names, args, timeout=_BULK_TIMEOUT)
            return kept

        return [key.decode() for kept in await self._redis.by_shard(asked, drop) for key in kept]

    async def stamp(self, key: str | None = None) -> int:
        """The time by the clock that stamps this session's appends, or else by the first shard's clock."""
        shard = self._redis.shard(key) if key else self._redis.home
        seconds, microseconds = await shard.call("TIME", ())
        return int(seconds) * 1_000_000 + int(microseconds)

    async def unarchived(self, namespace: str, owner: str = "") -> list[str]:
        """Keys of a namespace's or an owner's sessions that MongoDB may not have heard of yet."""

        async def find(shard: Shard) -> list[bytes]:
            names, args = [*_ARCHIVING, keys.LISTED], {"namespace": namespace, "owner": owner}
            while (found := await shard.run(_FIND_UNARCHIVED, names, args)) is None:
                await migrate_backlog(self._redis, shard)
            return list(dict.fromkeys(found))

        return [
            key.decode() for found in (await ask_each(self._redis.shards, find)).values() for key in found
        ]

    async def read_pending(self, session_keys: Sequence[str], total: int) -> list[Pending]:
        """The oldest appends of the sessions that Redis holds, in about `total` bytes. Raises `Damaged`."""
        share, pending = total // len(session_keys), []

        async def read(shard: Shard, some: list[str]) -> None:
            names = [name for each in map(keys.session, some) for name in (each.state, each.pending)]
            args = {"sessions": len(some), "share": share, "total": share * len(some)}
            found = await shard.run(_READ_PENDING, names, args, timeout=_BULK_TIMEOUT)
            for key, (state, raws) in zip(some, found, strict=True):
                if state:
                    is_older = any(map(is_older_append, raws))
                    batches = (
                        await asyncio.to_thread(_migrated, raws) if is_older else [*map(Batch.decode, raws)]
                    )
                    pending.append(Pending(key, parse_state(state), batches, sum(map(len, raws))))

        await self._redis.by_shard(session_keys, read)
        if await self._migrate({each.key: each.state for each in pending}):
            return await self.read_pending(session_keys, total)
        return pending

    async def pending(self, key: str) -> Pending | None:
        """All of a session's unarchived appends."""
        return next(iter(await self.read_pending([key], 2 * MAX_PENDING_BYTES)), None)

    async def acknowledge(self, archived: Sequence[Pending], ttl: float) -> list[bool]:
        """Drop these appends. False for a session that was renumbered, removed or acknowledged meanwhile."""
        asked = {each.key: _acknowledgement(each) for each in archived}
        dropped: dict[str, int] = {}

        async def drop(shard: Shard, some: list[str]) -> None:
            names = [*keys.BACKLOG_KEYS, *(name for key in some for name in keys.session(key))]
            args = {"sessions": [asked[key] for key in some], "ttl": int(ttl * 1000)}
            dropped.update(zip(some, await shard.run(_ACKNOWLEDGE, names, args), strict=True))

        await self._redis.by_shard(asked, drop)
        return [bool(dropped[each.key]) for each in archived]

    async def trim(self, key: str, seen: SessionState, lines: bytes, cut: int, trim_at: int) -> None:
        expect = stored_fields(cached_at=seen.cached_at, build=seen.build, trim_at=seen.trim_at)
        args = {"expect": expect, "upto": seen.last, "cut": cut, "trim_at": trim_at}
        timeout = TIMEOUT + len(lines) // _SLOW_BYTES_A_SECOND
        await self._redis.shard(key).run(_TRIM, keys.session(key), args, lines, timeout=timeout)

    async def rebuild(
        self, plan: Rebuild, header: bytes, lines: bytes, batches: list[bytes], freed: Iterable[str]
    ) -> SessionState | None:
        """The new state, or None if the old one was not as expected, or a note has been removed since.

        `freed` are idempotency hashes.
        """
        names = [*keys.session(plan.key), *_ARCHIVING, *(keys.idempotency(plan.key, each) for each in freed)]
        timeout = TIMEOUT + (len(lines) + sum(map(len, batches))) // _SLOW_BYTES_A_SECOND
        shard = self._redis.shard(plan.key)
        raw = await shard.run(_REBUILD, names, plan, header, lines, *batches, timeout=timeout)
        return parse_state(raw) if raw else None

    async def free(self, hashes: Mapping[str, Iterable[str]]) -> None:
        """Forget idempotency keys, given by session."""

        async def remove(shard: Shard, some: list[str]) -> None:
            names = [keys.idempotency(key, each) for key in some for each in hashes[key]]
            for start in range(0, len(names), 1000):
                await shard.call("DEL", names[start : start + 1000])

        await self._redis.by_shard(hashes, remove)


def _migrated(appends: list[bytes]) -> list[Batch]:
    return [Batch.decode(migrate_append(raw) if is_older_append(raw) else raw) for raw in appends]


def _with_backlog(key: str) -> list[str]:
    return [*keys.session(key), *keys.BACKLOG_KEYS]


def _state_in(raw: bytes | None, skipped: type[Unreadable] = Damaged) -> SessionState | None:
    try:
        return parse_state(raw) if raw else None
    except skipped:
        return None


def _acknowledgement(pending: Pending) -> tuple[object, ...]:
    """In the order in which acknowledge.lua unpacks it."""
    key, state, batches, size = pending
    messages = sum([len(batch.messages) for batch in batches])
    return key, state.cached_at, state.numbering, state.archived, str(len(batches)), messages, size
