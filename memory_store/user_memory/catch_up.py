"""Bringing a user's newest notes to their open sessions."""

from contextlib import suppress

from memory_store.errors import Unreadable
from memory_store.names import UserRef
from memory_store.session.rebuild import REBUILT_AHEAD, rebuild
from memory_store.session.user_notes import chosen_notes, notes_to_show
from memory_store.storage.mongo.connection import now
from memory_store.storage.races import a_few_at_once
from memory_store.storage.redis.users import Change
from memory_store.storage.stores import Stores


async def catch_up(stores: Stores, key: str) -> None:
    """Have one session show its owner's current notes, if Redis holds it."""
    if not (state := await stores.live.state(key)):
        return
    stamps = await stores.user_stamps.stamps(state.user, key) if state.seen else None
    doc = await stores.sessions.get(key)
    user = None if state.hides_user_notes else state.owner_ref
    if user and await notes_to_show(stores, user, doc) != chosen_notes(doc, state):
        await rebuild(stores, key, wake=False, newest_notes=True)
    elif state.revision < doc.revision:
        await rebuild(stores, key, wake=False)  # another caller has chosen the notes, and is not done yet
    elif stamps and state.seen and (seen := state.seen.with_newest(stamps)) != state.seen:
        await stores.live.amend(key, state, seen=list(seen))


async def spread_notes(stores: Stores, user: UserRef, idle_after: float = 0, source: str = "") -> None:
    """Have the sessions that see this record take up its new notes, but for the one with the key `source`.

    One that was appended to in the last `idle_after` seconds does so only once it has been idle that long.
    The last used are rebuilt now, and the others by their next read.
    """
    change: Change = "learned" if idle_after else "added"
    held = await stores.user_stamps.announce(user.shared.key, change, idle_after=idle_after)
    keys = [key for key in held.recent if key != source]
    states = zip(keys, await stores.live.states(keys, skip_newer=True), strict=True)
    last_appends = {key: int(s.last_append) for key, s in states if s and user.agent in ("", s.agent)}

    async def reach(key: str) -> None:
        wait = idle_after - (now() - last_appends[key]) / 1e6
        if idle_after and wait > 0:
            await stores.work.wake("profile", [key], wait)
        else:
            with suppress(Unreadable):
                await catch_up(stores, key)

    await a_few_at_once(list(last_appends)[:REBUILT_AHEAD], reach)
