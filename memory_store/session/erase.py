"""The first half of an erasure: journaling it in MongoDB, after which no read shows the messages."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields

from memory_store import ranges
from memory_store.codec import printable
from memory_store.errors import Damaged, InvalidInput
from memory_store.names import Ref, UserRef
from memory_store.notes.forget import roll_back
from memory_store.policy import stored_policy
from memory_store.session.archive import drain
from memory_store.session.fence import fenced
from memory_store.session.open import open_session
from memory_store.session.purge import TAKEOVER, finish_erasure, forgetting, remove_copies
from memory_store.session.rebuild import rebuild
from memory_store.session.rules import Caller, parties_of
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc, UserDoc, record_fields
from memory_store.storage.mongo.versioned import Changes
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores

_BOOKKEEPING = ("key", "stored", "revision")


async def erase_messages(stores: Stores, caller: Caller, ids: Sequence[str], *, and_later: bool) -> bool:
    """Erase these messages, or with `and_later` everything from the first of them on.

    False if they were erased already. Of callers that race for one message, exactly one gets True.
    """
    key = caller.ref.key
    await open_session(stores, caller)
    await drain(stores, key)
    seen = await stores.sessions.get(key)
    places = await stores.messages.places(seen, [printable(name) for name in ids])
    if missing := [name for name in ids if name not in places]:
        raise InvalidInput(f"the session has no message with id {missing[0]!a}; nothing was erased")

    def decide(doc: SessionDoc) -> Changes | None:
        # Repeating a rewind must not take newer messages, but one may start at a deleted message.
        seqs = [
            seq
            for seq, _ in places.values()
            if not ranges.touch(doc.erased, seq, seq)
            or (and_later and ranges.touch(doc.deleted_ranges, seq, seq))
        ]
        if doc.generation != seen.generation or not seqs:
            return None
        deleted_ranges: list[Sequence[int]]
        if and_later:
            erased = [(seqs[0], max(doc.last_seq, seqs[0]))]
            deleted_ranges = [(first, min(last, seqs[0] - 1)) for first, last in doc.deleted_ranges]
        else:
            erased = ranges.of(seqs)
            deleted_ranges = [*doc.deleted_ranges, *erased]
        return {
            "erased": ranges.merge([*doc.erased, *erased]),
            "deleted_ranges": ranges.merge(deleted_ranges),
            "unpurged": ranges.merge([*doc.unpurged, *erased]),
            "version": doc.version + 1,
            "chore_at": now() + TAKEOVER,
            **record_fields(roll_back(doc.notes(), erased)),
        }

    async def journal(stamp: int, last_append: int) -> bool:
        await drain(stores, key)
        return await _write(stores, key, decide)

    if decide(seen) is None:
        await finish_erasure(stores, key)
        return False
    return await fenced(stores, key, journal, finish_erasure)


async def delete_session(
    stores: Stores, key: str, caller: Caller | None = None, *, if_idle: bool = False, if_pending: bool = False
) -> None:
    """Erase a session, even a damaged one, leaving a document with counters and no ids.

    `if_idle` is for `Policy.retention`, and `if_pending` for the sessions that `delete_user` has marked.
    """
    before = await stores.sessions.get(key, salvage=True)
    if if_pending and not before.pending_delete:
        return
    state, damaged = await _state_for_deleting(
        stores, key, caller.ref if caller else before.ref if before.id else None
    )
    if caller:
        caller.check(parties_of(state, before))

    async def journal(stamp: int, last_append: int) -> bool:
        def decide(doc: SessionDoc) -> Changes | None:
            if if_idle and (doc.expires is None or doc.expires > now() or last_append > doc.active):
                return None
            if if_pending and not doc.pending_delete:
                return None
            if caller:
                caller.check(doc)
            return {f.name: None for f in fields(doc) if f.name not in _BOOKKEEPING} | {
                "generation": doc.generation + 1,
                "version": doc.version + 1,
                "deleted": max(stamp, doc.deleted),
                "former_owners": [*doc.former_owners, [doc.namespace, doc.owner]],
                "former_scopes": [*doc.former_scopes, *([doc.owner_ref] if doc.owner and doc.agent else [])],
                "format": 1,
                "chore_at": now() + TAKEOVER,
            }

        is_deleted = await _write(stores, key, decide, salvage=True)
        if is_deleted and damaged:
            await stores.live.discard(key)
        return is_deleted

    await fenced(stores, key, journal, finish_erasure)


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
    stores: Stores, key: str, decide: Callable[[SessionDoc], Changes | None], *, salvage: bool = False
) -> bool:
    """Whether this call changed the document. Another may have made the same erasure first."""
    decided: list[Changes | None] = []

    def noting(doc: SessionDoc) -> Changes | None:
        decided.append(decide(doc))
        return decided[-1]

    await stores.sessions.edit(key, noting, salvage=salvage)
    return decided[-1] is not None


async def delete_user(stores: Stores, user: UserRef) -> None:
    """Erase all of a user, or with an agent only that agent's sessions and record."""
    # Sessions that only Redis knows get a document first, so that the journal entry covers them.
    for key in await stores.live.unarchived(user.namespace, user.id):
        try:
            await stores.live.pending(key)
            await rebuild(stores, key)
        except Damaged:
            doc = await stores.sessions.get(key, salvage=True)
            if doc.owner in ("", user.id) and user.agent in ("", doc.agent):
                await delete_session(stores, key)
    # Only the caller says what goes. A worker that helps may be late, and find the ids in use again.
    await stores.sessions.mark_pending_delete(user.shared.key, user.agent)

    async def begin(key: str) -> UserDoc:
        shared = {} if key == user.shared.key else {"user": user.shared.key}
        return await stores.users.edit(
            key, lambda doc: _blank(doc) | shared | {"deleting": now()}, salvage=True
        )

    agents = [] if user.agent else await stores.users.of_agents(user.key)
    for record in [await begin(key) for key in (user.key, *agents)]:
        await finish_user_erasure(stores, record)
    # A job may have made an agent's first record meanwhile.
    for key in set() if user.agent else set(await stores.users.of_agents(user.key)) - set(agents):
        await finish_user_erasure(stores, await begin(key))
    # A deletion that failed halfway, or that another caller is still at, has left its session with no owner.
    for key in await stores.sessions.half_deleted(user.namespace, user.id):
        await finish_erasure(stores, key)


async def finish_user_erasure(stores: Stores, user: UserDoc) -> None:
    if began := user.deleting:
        for session in await stores.sessions.of_user(user.user or user.key):
            await delete_session(stores, session.key, if_pending=True)
        await stores.refused.remove("user", user.key)
        # A job may have written notes since the journal entry, from a session that wasn't deleted yet.
        user = await stores.users.edit(user.key, lambda doc: _end_deletion(doc, began))
    await remove_copies(stores, user)
    await stores.users.edit(
        user.key, lambda doc: None if doc.deleting or doc.forgotten else {"chore_at": None}
    )


def _end_deletion(doc: UserDoc, began: int) -> Changes | None:
    if not doc.deleting:  # someone else has ended it, and the notes are new ones
        return None
    return _blank(doc) | ({"deleting": None} if doc.deleting == began else {})


def _blank(doc: UserDoc) -> dict[str, object]:
    notes = set()
    with suppress(Damaged):  # only the user's own sessions show these notes, and they go too
        record = doc.notes()
        notes = {note.id for note in (*record.notes, *record.history)}
    names = dict.fromkeys(("namespace", "id", "agent", "record", "history"))
    return forgetting(doc, notes) | names | {"chore_at": now() + TAKEOVER}
