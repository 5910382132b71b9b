"""Erasing all of a user or of a namespace. Sessions go in batches, each at the cost of a few operations."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from memory_store.erasure.erase import delete_session, deletion
from memory_store.erasure.fence import fenced
from memory_store.erasure.fingerprints import keep_fingerprints
from memory_store.erasure.leftovers import Leftovers
from memory_store.erasure.purge import (
    TAKEOVER,
    discard_deleted,
    finish_erasure,
    purge_deleted,
    removal_journal,
    remove_from_sessions,
)
from memory_store.erasure.speaker import erase_speaker
from memory_store.errors import Damaged
from memory_store.names import UserRef
from memory_store.session.archive import drain_all
from memory_store.session.hand_over import stop_reading_for
from memory_store.session.namespace import remove_settings
from memory_store.storage.mongo.changes import (
    UserChanges,
)
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.races import Race, a_few_at_once
from memory_store.storage.redis.append import Shape
from memory_store.storage.redis.sessions import Deleted, Stamps
from memory_store.storage.stores import Stores

_BATCH = 250
_AFTER_USER: tuple[Shape, ...] = ("reply", "round")
_AFTER_NAMESPACE: tuple[Shape, ...] = ("reply",)
"""The late appends that are refused. A namespace can be used again at once, so there a new round is taken."""


async def delete_user(stores: Stores, user: UserRef, erased: Callable[..., None]) -> None:
    """Erase all of a user, or with an agent only that agent's sessions and record.

    `erased` is called with the keys of the groups that the user had spoken in.
    """
    left = Leftovers()
    # Groups come first, so that no job can write notes from one after the records have gone.
    groups = await erase_speaker(stores, user)
    erased(*groups)
    await _discard_unsaved(stores, user, _AFTER_USER)
    # Sessions that only Redis knows get a document first, so that the journal entry covers them.
    for key in await left.readable(stores, await _drain(stores, user.namespace, user.id)):
        doc = await stores.sessions.get(key, salvage=True)
        if doc.owner in ("", user.id) and user.agent in ("", doc.agent):
            await _delete_unreadable(stores, key, _AFTER_USER, left)
    if user.agent:
        with left.skipping():
            await stop_reading_for(stores, user)
    # Only the caller says what goes. A worker that helps may be late, and find the ids in use again.
    await stores.sessions.mark_pending_delete(user.shared.key, user.agent)

    async def delete_records(keys: Collection[str]) -> None:
        records = []
        for key in keys:
            names: UserChanges = {} if key == user.shared.key else {"user": user.shared.key}
            with left.skipping(key, f"the notes on user {user.id}"):
                records.append(await _begin_deletion(stores, key, names))
        for record in records:
            with left.skipping():
                await finish_user_erasure(stores, record, left)
        if keys and not records:  # otherwise finishing a record has deleted the sessions
            await _delete_marked_sessions(stores, user.shared.key, left)

    agents = [] if user.agent else await stores.users.of_agents(user.key)
    await delete_records([user.key, *agents])
    if not user.agent:  # a job may have made an agent's first record meanwhile
        await delete_records(set(await stores.users.of_agents(user.key)) - set(agents))
    await _finish_half_deleted(stores, user.namespace, user.id, left)
    left.report()
    if error := next(filter(None, groups.values()), None):
        raise type(error)(f"everything was erased except what the user may have said in a group: {error}")


async def delete_namespace(
    stores: Stores, namespace: str, erased: Callable[..., None], may_raise: bool
) -> None:
    """`erased` is called with the keys of each batch of sessions. `remove_settings` explains `may_raise`.

    Nothing journals the whole, since a worker that finished it late could find the name in use again.
    """
    await stores.mongo.prepare()
    left = Leftovers()
    await _discard_unsaved(stores, UserRef(namespace, ""), _AFTER_NAMESPACE)
    try:
        await _delete_all_sessions(stores, namespace, erased, left)
    except Damaged:  # a user's record, from which a session's notes can't be taken out
        await _delete_all_records(stores, namespace, left)
        await _delete_all_sessions(stores, namespace, erased, left)
    # After the sessions, since a job may have written notes from one until it was deleted.
    await _delete_all_records(stores, namespace, left)
    await stores.usage.remove(namespace)
    with left.skipping(namespace, "the namespace's settings"):
        await remove_settings(stores, namespace, may_raise)
    left.report()


async def _discard_unsaved(stores: Stores, user: UserRef, shapes: Sequence[Shape]) -> None:
    """Take out of Redis the empty sessions that a read has claimed. A user with no id stands for all."""
    keys = await stores.user_stamps.unsaved_sessions(user.namespace, user.id)
    for start in range(0, len(keys), _BATCH):
        some = keys[start : start + _BATCH]
        states = zip(some, await stores.live.states(some, skip_newer=True), strict=True)
        # One that is appended to meanwhile stays, and is found among the unarchived.
        empty = [
            Deleted(key, state.generation + 1, int(state.last_append))
            for key, state in states
            if state and not state.last and user.id in ("", state.owner) and user.agent in ("", state.agent)
        ]
        await stores.live.close([each.key for each in empty], *shapes)
        await stores.live.discard(empty)


async def _drain(stores: Stores, namespace: str, owner: str = "") -> list[str]:
    """Archive what waits in Redis, and return the keys of the sessions that can't be read."""
    return await drain_all(stores, await stores.live.unarchived(namespace, owner))


async def _delete_unreadable(stores: Stores, key: str, shapes: Sequence[Shape], left: Leftovers) -> None:
    """Delete a session that is damaged. One that holds an append of a newer format is left."""
    state = await stores.live.state(key)
    with left.skipping(key, f"session {state.id if state else key}"):
        await stores.live.close([key], *shapes)
        await delete_session(stores, key)


async def _delete_all_sessions(
    stores: Stores, namespace: str, erased: Callable[..., None], left: Leftovers
) -> None:
    for key in await left.readable(stores, await _drain(stores, namespace)):
        await _delete_unreadable(stores, key, _AFTER_NAMESPACE, left)
        erased(key)
    while keys := await stores.sessions.of_namespace(namespace, _BATCH, but=left.names):
        try:
            await _delete_sessions(
                stores, keys, lambda doc: doc.namespace == namespace, _AFTER_NAMESPACE, left
            )
        finally:
            erased(*keys)
        if len(keys) < _BATCH:  # or a backend that goes on appending would keep this from ending
            break
    await _finish_half_deleted(stores, namespace, "", left)


async def _delete_all_records(stores: Stores, namespace: str, left: Leftovers) -> None:
    async def delete_record(key: str) -> None:
        with left.skipping():
            await finish_user_erasure(stores, await _begin_deletion(stores, key, {}), left)

    while keys := await stores.users.of_namespace(namespace, _BATCH, but=left.names):
        newer = await stores.users.newer(keys)
        left.names |= {key: f"the notes on user {name}" for key, name in newer.items()}
        await a_few_at_once([key for key in keys if key not in newer], delete_record)
        if len(keys) < _BATCH:
            break


async def _finish_half_deleted(stores: Stores, namespace: str, owner: str, left: Leftovers) -> None:
    """A deletion that failed halfway, or that another caller is still at, has left its session nameless."""

    async def finish(key: str) -> None:
        with left.skipping():
            await finish_erasure(stores, key)

    await a_few_at_once(await stores.sessions.half_deleted(namespace, owner), finish)


async def _delete_marked_sessions(stores: Stores, user_key: str, left: Leftovers) -> None:
    keys = await stores.sessions.pending_deletes(user_key)
    await _delete_sessions(stores, keys, lambda doc: doc.erasure.pending_delete, _AFTER_USER, left)


async def _delete_sessions(
    stores: Stores,
    keys: Sequence[str],
    is_meant: Callable[[SessionDoc], bool],
    shapes: Sequence[Shape],
    left: Leftovers,
) -> None:
    """All are out of sight before the slower removal of their messages begins."""
    batches = []
    for start in range(0, len(keys), _BATCH):
        if readable := await left.readable(stores, keys[start : start + _BATCH]):
            await keep_fingerprints(stores, readable)
            await stores.live.close(readable, *shapes)
            batches.append(await _journal_deletions(stores, readable, is_meant))
    for docs in batches:
        with left.skipping():  # their owner's notes, or another session that shows those, may be newer
            await purge_deleted(stores, docs)
        await discard_deleted(stores, docs)  # forgetting their notes has queued them to be read again


async def _journal_deletions(
    stores: Stores, keys: Sequence[str], is_meant: Callable[[SessionDoc], bool]
) -> list[SessionDoc]:
    """Returns what is left of the sessions that this call has deleted. Redis no longer holds them."""
    deleted: list[SessionDoc] = []

    async def journal(stamps: dict[str, Stamps]) -> set[str]:
        docs, race = await stores.sessions.for_deleting(keys), Race()
        while meant := {doc.key: doc for doc in docs if is_meant(doc)}:
            changes = {key: deletion(doc, stamps[key].now) for key, doc in meant.items()}
            await stores.sessions.save_all([(doc, changes[key]) for key, doc in meant.items()])
            saved = await stores.sessions.for_deleting(list(meant))
            docs = [doc for doc in saved if doc.generation == meant[doc.key].generation]
            deleted.extend(
                doc
                for doc in saved
                if doc.generation > meant[doc.key].generation
                and doc.erasure.deleted == changes[doc.key]["deleted"]
            )
            if docs:
                await race.lost()
        return {doc.key for doc in deleted}

    await fenced(stores, keys, journal, lambda: discard_deleted(stores, deleted))
    return deleted


async def finish_deletions(stores: Stores, keys: Sequence[str]) -> set[str]:
    """Finish erasing the sessions that are deleted and not in use again, and return their keys."""
    docs = [doc for doc in await stores.sessions.for_deleting(keys) if doc.generation and not doc.id]
    await discard_deleted(stores, docs)
    await purge_deleted(stores, docs)
    return {doc.key for doc in docs}


async def _begin_deletion(stores: Stores, key: str, names: UserChanges) -> UserDoc:
    return await stores.users.edit(key, lambda doc: _blank(doc) | names | {"deleting": now()}, salvage=True)


async def finish_user_erasure(stores: Stores, user: UserDoc, left: Leftovers | None = None) -> None:
    if began := user.deleting:
        await _delete_marked_sessions(stores, user.user or user.key, left or Leftovers())
        await stores.refused.remove("user", [user.key])
        # A job may have written notes since the journal entry, from a session that wasn't deleted yet.
        user = await stores.users.edit(user.key, lambda doc: _end_deletion(doc, began))
    await remove_from_sessions(stores, user)
    removed_at = (await stores.users.get(user.key)).removed_at
    await stores.user_stamps.strip_all_notes(user.user or user.key)
    await stores.users.edit(
        user.key,
        lambda doc: (
            None
            if doc.deleting or doc.forgotten or doc.removed_at != removed_at
            else UserChanges(chore_at=None)
        ),
    )


def _end_deletion(doc: UserDoc, began: int) -> UserChanges | None:
    if not doc.deleting:  # someone else has ended it, and the notes are new ones
        return None
    return {**_blank(doc), "deleting": None} if doc.deleting == began else _blank(doc)


def _blank(doc: UserDoc) -> UserChanges:
    notes = set()
    with suppress(Damaged):  # only the user's own sessions show these notes, and they go too
        record = doc.notes()
        notes = {note.id for note in record.all_notes}
    names: UserChanges = {"namespace": None, "id": None, "agent": None, "record": None, "history": None}
    return removal_journal(doc, notes) | names | {"chore_at": now() + TAKEOVER}
