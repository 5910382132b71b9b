"""Bringing a user's newest notes to their open sessions."""

import asyncio
from contextlib import suppress

from memory_store.errors import Unreadable
from memory_store.names import UserRef
from memory_store.session.rebuild import rebuild
from memory_store.session.user_notes import notes_to_show
from memory_store.storage.mongo.connection import now
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores

_REBUILT_AHEAD = 20
"""Sessions of one user. Any less recent ones are rebuilt by their next read, as expired sessions are."""


async def catch_up(stores: Stores, key: str) -> None:
    """Have one session show its owner's current notes."""
    doc = await stores.sessions.get(key)
    if (user := doc.readable_scope) and await notes_to_show(stores, user, doc) != doc.user_memory.shown_notes:
        await rebuild(stores, key, wake=False, newest_notes=True)
    elif (state := await stores.live.state(key)) and state.revision < doc.revision:
        await rebuild(stores, key, wake=False)  # another caller has chosen the notes, and is not done yet


async def spread_notes(stores: Stores, user: UserRef, idle_after: float = 0, source: str = "") -> None:
    """Reach every session in Redis that sees this record, but for the one with the key `source`.

    One that was appended to in the last `idle_after` seconds is left to a worker, until it is idle.
    """
    keys = [key for key in await stores.sessions.keys_of_user(user.shared.key, user.agent) if key != source]
    live: list[tuple[str, SessionState]] = []
    for key, state in zip(keys, await stores.live.states(keys, skip_newer=True), strict=True):
        if state and state.has_user_notes:
            live.append((key, state))
    live.sort(key=lambda pair: pair[1].last_append, reverse=True)

    async def reach(rank: int, key: str, state: SessionState) -> None:
        wait = idle_after - (now() - int(state.last_append)) / 1e6
        if idle_after and wait > 0:
            await stores.work.wake("profile", [key], wait)
        elif rank < _REBUILT_AHEAD:
            with suppress(Unreadable):
                await catch_up(stores, key)
        else:  # a new `build` stops a rebuild in flight from marking its older notes as the current ones
            await stores.live.amend(key, state, has_user_notes=False, build=state.build + 1)

    await asyncio.gather(*(reach(rank, *pair) for rank, pair in enumerate(live)))
