"""Work that starts in MongoDB: a Redis that is behind, unfinished erasures, and retention."""

import time
from collections.abc import AsyncIterator, Awaitable
from datetime import datetime

from memory_store.erasure.erase import delete_session
from memory_store.erasure.offboard import finish_deletions, finish_user_erasure
from memory_store.erasure.purge import finish_erasure
from memory_store.errors import Unavailable, Unreadable
from memory_store.fork import finish_fork
from memory_store.session.phases import phase_of
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.mongo.sessions import PROGRESS
from memory_store.storage.mongo.versioned import DATE_LAG
from memory_store.storage.races import a_few_at_once
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Script, Shard, ask_each
from memory_store.storage.stores import Stores
from memory_worker.jobs.base import is_outage, log
from memory_worker.jobs.redis_upkeep import make_room, recount_backlog
from memory_worker.runtime.logs import cause_of

_PAGE = 1000
_CHORES, _BATCHES = 200, 25
_ADVANCE_SWEEP = Script("advance_sweep", package="memory_worker.jobs")


async def sweep(stores: Stores) -> None:
    await recount_backlog(stores)
    await catch_up(stores)
    # Only now that MongoDB has answered: without it, a session that was dropped could not be read.
    await make_room(stores)


async def catch_up(stores: Stores) -> None:
    """Find sessions that changed in MongoDB without Redis knowing, and have them rebuilt.

    How far this has got is kept in each shard of Redis. One that comes back older has an older mark too, so
    all that it missed is checked again, erasures included.
    """
    await stores.mongo.prepare()
    now, shards = await stores.mongo.clock(), stores.redis.shards
    found = await ask_each(shards, lambda shard: shard.call("GET", [keys.SWEPT]))
    marks = {shard: raw.decode() for shard, raw in found.items() if raw}
    for shard in found.keys() - marks.keys():
        async for live in _live_sessions(shard):
            await stores.work.wake("archive", live)
            states = await stores.live.states(live, skip_newer=True)
            if users := {state.user for state in states if state and state.seen}:
                await _repeat_removals(stores, await stores.users.removals_of(list(users)))
    if marks:
        moment, after = min(now, *map(datetime.fromisoformat, marks.values())) - DATE_LAG, ""
        await _repeat_removals(stores, await stores.users.removals_since(moment))
        while True:
            docs, moment = await stores.sessions.changed_since(moment, after, PROGRESS, _PAGE)
            await stores.work.wake("archive", await _behind(stores, docs))
            if len(docs) < _PAGE:
                break
            after = docs[-1].key
    args = {"moment": now.isoformat()}
    await ask_each(shards, lambda s: s.run(_ADVANCE_SWEEP, [keys.SWEPT], {**args, "seen": marks.get(s, "")}))


async def _live_sessions(shard: Shard) -> AsyncIterator[list[str]]:
    """Keys of all the sessions that the shard holds, a page at a time."""
    cursor, (pattern,) = b"0", shard.named([keys.ALL_STATES])
    while True:
        cursor, found = await shard.send(("SCAN", cursor, "MATCH", pattern, "COUNT", _PAGE))
        yield [keys.session_of(name.decode()) for name in found]
        if cursor == b"0":
            return


async def _repeat_removals(stores: Stores, users: list[UserDoc]) -> None:
    """Tell Redis again of the removed notes that it no longer knows of."""

    async def repeat(index: int) -> None:
        user, removed_at = users[index].user or users[index].key, users[index].removed_at
        if (await stores.user_stamps.announce(user, "removed", least=removed_at, if_lower=True)).recent:
            await stores.user_stamps.strip_all_notes(user)

    await a_few_at_once(range(len(users)), repeat)


async def _behind(stores: Stores, docs: list[SessionDoc]) -> list[str]:
    try:
        states = await stores.live.states([doc.key for doc in docs])
        return [
            doc.key for doc, state in zip(docs, states, strict=True) if phase_of(state, doc).needs_rebuild
        ]
    except Exception as error:
        if type(error) is Unavailable:
            raise
        # One is of a newer format. Archiving sets that one apart, and checks the others.
        return [doc.key for doc in docs]


async def do_chores(stores: Stores) -> None:
    for key in await stores.users.with_chores(_CHORES):
        await _run_chore(stores, "user", key, _finish_user(stores, key))
    for key in await _chores_beside_deletions(stores):
        await _run_chore(stores, "session", key, _finish_session(stores, key))
    for key in await stores.sessions.expired(await stores.live.stamp(), _CHORES):
        await _run_chore(stores, "session", key, delete_session(stores, key, if_idle=True))


async def _chores_beside_deletions(stores: Stores) -> list[str]:
    """Deleted sessions go in batches, or those of one large namespace would hold up all other chores."""
    left: list[str] = []
    for _ in range(_BATCHES):
        keys = await stores.sessions.with_chores(_CHORES)
        try:
            done = await finish_deletions(stores, keys) if keys else set()
        except Unreadable:  # then each goes by itself
            return keys
        left = [key for key in keys if key not in done]
        if len(done) < _CHORES // 2:
            break
    return left


async def _finish_session(stores: Stores, key: str) -> None:
    await finish_fork(stores, key)
    await finish_erasure(stores, key)


async def _finish_user(stores: Stores, key: str) -> None:
    await finish_user_erasure(stores, await stores.users.get(key))


async def _run_chore(stores: Stores, kind: str, key: str, chore: Awaitable[None]) -> None:
    """One chore's failure stops the others only if a store is down."""
    started = time.monotonic()
    try:
        await chore
    except Exception as error:
        if await is_outage(stores, error, started):
            raise
        log.error("chore_failed", **{kind: key}, cause=cause_of(error))
