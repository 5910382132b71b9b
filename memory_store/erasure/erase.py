"""The first half of an erasure: journaling it in MongoDB, after which no read shows the messages."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

from memory_store import ranges
from memory_store.codec import printable
from memory_store.erasure.fence import fenced
from memory_store.erasure.fingerprints import keep_fingerprints
from memory_store.erasure.purge import TAKEOVER, finish_erasure
from memory_store.errors import Conflict, Damaged, InvalidInput, Unavailable
from memory_store.names import Ref
from memory_store.notes.erase import roll_back
from memory_store.policy import stored_policy
from memory_store.session.archive import drain
from memory_store.session.open import open_session
from memory_store.session.rules import Caller, parties_of
from memory_store.storage.mongo.changes import (
    SessionChanges,
    record_fields,
)
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_parts import (
    FormerOwner,
)
from memory_store.storage.redis.sessions import Deleted, Stamps
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores

_CLEARED = cast(SessionChanges, dict.fromkeys(SessionChanges.__optional_keys__))
"""Removes every field."""


async def erase_messages(stores: Stores, caller: Caller, ids: Sequence[str], *, and_later: bool) -> bool:
    """Erase these messages, or with `and_later` everything from the first of them on.

    False if they were erased already. Of callers that race for one message, exactly one gets True.
    """
    return await _erase(stores, caller, ids, and_later, None)


async def replace_from(stores: Stores, caller: Caller, first: str, version: int, last: int) -> None:
    """Erase from a message on, because the app has another version of that part of the conversation.

    No fingerprints are kept, since the app may go back to this version. Raises `Conflict` unless the
    session has that version and that last seq.
    """
    with suppress(InvalidInput):  # the session was deleted meanwhile
        if await _erase(stores, caller, [first], True, (version, last)):
            return
    raise Conflict("the session has changed; nothing was erased")


async def _erase(
    stores: Stores, caller: Caller, ids: Sequence[str], and_later: bool, only_at: tuple[int, int] | None
) -> bool:
    key = caller.ref.key
    await open_session(stores, caller)
    await drain(stores, key)
    seen = await stores.sessions.get(key)
    places = await stores.messages.places(seen, [printable(name) for name in ids])
    if missing := [name for name in ids if name not in places]:
        raise InvalidInput(f"the session has no message with id {missing[0]!a}; nothing was erased")

    def decide(doc: SessionDoc) -> SessionChanges | None:
        # Repeating a rewind must not take newer messages, but one may start at a deleted message.
        seqs = [
            seq
            for seq, _ in places.values()
            if not ranges.touch(doc.erasure.erased, seq, seq)
            or (and_later and ranges.touch(doc.erasure.deleted_ranges, seq, seq))
        ]
        if (
            doc.generation != seen.generation
            or not seqs
            or only_at not in (None, (doc.version, doc.last_seq))
        ):
            return None
        deleted_ranges: list[Sequence[int]]
        if and_later:
            erased = [(seqs[0], max(doc.last_seq, seqs[0]))]
            deleted_ranges = [(first, min(last, seqs[0] - 1)) for first, last in doc.erasure.deleted_ranges]
        else:
            erased = ranges.of(seqs)
            deleted_ranges = [*doc.erasure.deleted_ranges, *erased]
        entry: SessionChanges = {
            "erased": ranges.merge([*doc.erasure.erased, *erased]),
            "deleted_ranges": ranges.merge(deleted_ranges),
            "unpurged": ranges.merge([*doc.erasure.unpurged, *erased]),
            "version": doc.version + 1,
            "chore_at": now() + TAKEOVER,
        }
        return {**entry, **record_fields(roll_back(doc.notes(), erased))}

    async def journal(stamps: dict[str, Stamps]) -> set[str]:
        await drain(stores, key)
        return {key} if await _write(stores, key, decide) else set()

    if decide(seen) is None:
        await finish_erasure(stores, key)
        return False
    if only_at is None:
        seqs = [seq for seq, _ in places.values()]
        await keep_fingerprints(stores, [key], [(seqs[0], 2**62)] if and_later else ranges.of(seqs))
    return bool(await fenced(stores, [key], journal, lambda: finish_erasure(stores, key)))


async def delete_session(
    stores: Stores, key: str, caller: Caller | None = None, *, if_idle: bool = False
) -> None:
    """Erase a session, even a damaged one. With `if_idle`, only if it has expired by the clock of Redis."""
    before = await stores.sessions.get(key, salvage=True)
    state, damaged = await _state_for_deleting(
        stores, key, caller.ref if caller else before.ref if before.id else None
    )
    if caller:
        caller.check(parties_of(state, before))
        with suppress(Unavailable):  # messages count as used once they are archived
            await drain(stores, key)
    await keep_fingerprints(stores, [key])
    has_owner = bool(parties_of(state, before).owner)
    if has_owner and not if_idle:
        await stores.live.close([key], "reply")

    async def journal(stamps: dict[str, Stamps]) -> set[str]:
        stamp, last_append = stamps[key]

        def decide(doc: SessionDoc) -> SessionChanges | None:
            if if_idle and (doc.expires is None or doc.expires > stamp or last_append > doc.active):
                return None
            if caller:
                caller.check(doc)
            return deletion(doc, stamp)

        if not await _write(stores, key, decide, salvage=True):
            return set()
        if has_owner and if_idle:  # only now is it known that the session goes
            await stores.live.close([key], "reply")
        if damaged:
            await stores.live.discard([Deleted(key)], damaged=True)
        return {key}

    await fenced(stores, [key], journal, lambda: finish_erasure(stores, key))


def deletion(doc: SessionDoc, stamp: int) -> SessionChanges:
    """The journal entry for deleting a session. It leaves a document with counters and no ids."""
    return {
        **_CLEARED,
        "generation": doc.generation + 1,
        "version": doc.version + 1,
        "deleted": max(stamp, doc.erasure.deleted),
        "former_owners": [*doc.erasure.former_owners, FormerOwner(doc.namespace, doc.owner)],
        "former_scopes": [
            *doc.erasure.former_scopes,
            *(scope for scope in doc.scopes if scope.agent),
        ],
        "chore_at": now() + TAKEOVER,
    }


async def _state_for_deleting(stores: Stores, key: str, ref: Ref | None) -> tuple[SessionState | None, bool]:
    """What can be read of the state, and whether Redis holds anything of the session that can't be read."""
    state = await stores.live.state(key)
    try:
        await stores.live.pending(key)
    except Damaged:
        if state is None and ref:
            with suppress(Damaged):  # its appends may still tell who owns it, and when it was last used
                return await stores.live.ensure_state(ref, stored_policy(None).encoding), False
        return state, True
    return state, False


async def _write(
    stores: Stores, key: str, decide: Callable[[SessionDoc], SessionChanges | None], *, salvage: bool = False
) -> bool:
    """Whether this call changed the document. Another may have made the same erasure first."""
    decided: list[SessionChanges | None] = []

    def noting(doc: SessionDoc) -> SessionChanges | None:
        decided.append(decide(doc))
        return decided[-1]

    await stores.sessions.edit(key, noting, salvage=salvage)
    return decided[-1] is not None
