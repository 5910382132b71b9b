"""Keeping room in Redis, and keeping the counts of the backlog and of each namespace's bytes true."""

from collections.abc import AsyncIterator

from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Script, Shard, ask_each
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores
from memory_worker.jobs.base import log
from memory_worker.runtime.capacity import memory_use, primaries

_START, _STOP = 0.8, 0.7
"""Shares of `maxmemory`: sessions are dropped once Redis is over the first, until it is under the second."""
_LEAST_IDLE = 1_000_000
"""Microseconds. A session that was used more recently is likely in the middle of a call."""
_PAGE = 1000
_DROP = Script("drop_archived", package="memory_worker.jobs")
_RECOUNT = Script("recount_backlog", uses=("recover",), package="memory_worker.jobs")


async def make_room(stores: Stores) -> None:
    """Drop archived sessions from a Redis that is nearly full, the longest idle first.

    For the session it is the same as expiring early: its next use rebuilds it from MongoDB.
    """
    for server in await primaries(stores.redis):
        if not (await memory_use(server)).is_over(_START):
            continue
        idle, dropped = await _idle_sessions(stores, server), 0
        step = min(len(idle) // 10 + 1, _PAGE)
        for start in range(0, len(idle), step):
            dropped += await _drop(stores, dict(idle[start : start + step]))
            if not (await memory_use(server)).is_over(_STOP):
                break
        if dropped:
            log.warning("sessions_dropped", sessions=dropped)


async def _idle_sessions(stores: Stores, server: Shard) -> list[tuple[str, int]]:
    """The keys of the server's archived sessions, each with the stamp of its last use, the oldest first."""
    found: dict[str, int] = {}
    async for page in _sessions_of(server):
        for key, state in zip(page, await stores.live.states(page, skip_newer=True), strict=True):
            if state and not state.oldest_pending:
                found[key] = _last_used(state)
    return sorted(found.items(), key=lambda entry: entry[1])


async def _sessions_of(server: Shard) -> AsyncIterator[list[str]]:
    """Keys of the sessions in all of the server's shards, a page at a time."""
    cursor, any_shard = b"0", keys.ALL_STATES.replace(keys.PREFIX, keys.PREFIX + "*")
    while True:
        cursor, names = await server.send(("SCAN", cursor, "MATCH", any_shard, "COUNT", _PAGE))
        yield [keys.session_of(name.decode()) for name in names]
        if cursor == b"0":
            return


def _last_used(state: SessionState) -> int:
    """Reads leave no trace in Redis, but for the one that brought the session back."""
    return int(max(state.last_append, state.cached_at))


async def _drop(stores: Stores, last_used: dict[str, int]) -> int:
    async def drop(shard: Shard, some: list[str]) -> int:
        names = [name for key in some for name in keys.session(key)]
        args = {"last_used": [f"{last_used[key]:016d}" for key in some], "least_idle": _LEAST_IDLE}
        return int(await shard.run(_DROP, names, args))

    return sum(await stores.redis.by_shard(last_used, drop))


async def recount_backlog(stores: Stores) -> None:
    """Correct the counters after Redis has evicted keys, or the backlog limit would stay used up."""
    names = [*keys.BACKLOG_KEYS, *keys.queue("archive")]
    await ask_each(stores.redis.shards, lambda shard: shard.run(_RECOUNT, names, {"sample": 200}))


async def keep_quotas(stores: Stores) -> None:
    """Give Redis each namespace's `max_bytes`, as after a wipe, and count the sessions from before that."""
    seen = await stores.quotas.check()  # before MongoDB is read, so that no newer limit is undone
    limits = await stores.namespaces.limits("max_bytes")
    await stores.quotas.correct(seen, limits)
    uncounted = {
        name: limit
        for name, limit in limits.items()
        if any(copies.get(name) != (limit, True) for copies in seen.values())
    }
    for server in await primaries(stores.redis) if uncounted else ():
        async for page in _sessions_of(server):
            await stores.quotas.charge(page)
    for name, limit in uncounted.items():
        await stores.quotas.share_out(name, limit, {})
        await stores.quotas.mark_complete(name, limit)
