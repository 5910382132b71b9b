"""Erasing all of a user or of a namespace. Sessions go in batches, each at the cost of a few operations."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from memory_store.erasure.erase import delete_session, deletion
from memory_store.erasure.fence import fenced
from memory_store.erasure.purge import (
    TAKEOVER,
    discard_deleted,
    finish_erasure,
    purge_deleted,
    removal_journal,
    remove_from_sessions,
)
from memory_store.errors import Damaged
from memory_store.names import UserRef
from memory_store.session.archive import drain_all
from memory_store.storage.mongo.changes import (
    UserChanges,
)
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.races import Race, a_few_at_once
from memory_store.storage.redis.sessions import Stamps
from memory_store.storage.stores import Stores

_BATCH = 250


async def delete_user(stores: Stores, user: UserRef) -> None:
    """Erase all of a user, or with an agent only that agent's sessions and record."""
    # Sessions that only Redis knows get a document first, so that the journal entry covers them.
    for key in await drain_all(stores, await stores.live.unarchived(user.namespace, user.id)):
        doc = await stores.sessions.get(key, salvage=True)
        if doc.owner in ("", user.id) and user.agent in ("", doc.agent):
            await delete_session(stores, key)
    # Only the caller says what goes. A worker that helps may be late, and find the ids in use again.
    await stores.sessions.mark_pending_delete(user.shared.key, user.agent)

    async def begin(key: str) -> UserDoc:
        return await _begin_deletion(stores, key, {} if key == user.shared.key else {"user": user.shared.key})

    agents = [] if user.agent else await stores.users.of_agents(user.key)
    for record in [await begin(key) for key in (user.key, *agents)]:
        await finish_user_erasure(stores, record)
    # A job may have made an agent's first record meanwhile.
    for key in set() if user.agent else set(await stores.users.of_agents(user.key)) - set(agents):
        await finish_user_erasure(stores, await begin(key))
    await _finish_half_deleted(stores, user.namespace, user.id)


async def delete_namespace(stores: Stores, namespace: str, erased: Callable[..., None]) -> None:
    """`erased` is called with the keys of each batch of sessions.

    Nothing journals the whole, since a worker that finished it late could find the name in use again.
    """
    await stores.mongo.prepare()
    try:
        await _delete_all_sessions(stores, namespace, erased)
    except Damaged:  # a user's record, from which a session's notes can't be taken out
        await _delete_all_records(stores, namespace)
        await _delete_all_sessions(stores, namespace, erased)
    # After the sessions, since a job may have written notes from one until it was deleted.
    await _delete_all_records(stores, namespace)
    await stores.usage.remove(namespace)


async def _delete_all_sessions(stores: Stores, namespace: str, erased: Callable[..., None]) -> None:
    for key in await drain_all(stores, await stores.live.unarchived(namespace)):
        await delete_session(stores, key)
        erased(key)
    while keys := await stores.sessions.of_namespace(namespace, _BATCH):
        try:
            await _delete_sessions(stores, keys, lambda doc: doc.namespace == namespace)
        finally:
            erased(*keys)
        if len(keys) < _BATCH:  # or a backend that goes on appending would keep this from ending
            break
    await _finish_half_deleted(stores, namespace)


async def _delete_all_records(stores: Stores, namespace: str) -> None:
    async def delete_record(key: str) -> None:
        await finish_user_erasure(stores, await _begin_deletion(stores, key, {}))

    while keys := await stores.users.of_namespace(namespace, _BATCH):
        await a_few_at_once(keys, delete_record)
        if len(keys) < _BATCH:
            break


async def _finish_half_deleted(stores: Stores, namespace: str, owner: str = "") -> None:
    """A deletion that failed halfway, or that another caller is still at, has left its session nameless."""
    keys = await stores.sessions.half_deleted(namespace, owner)
    await a_few_at_once(keys, lambda key: finish_erasure(stores, key))


async def _delete_sessions(
    stores: Stores, keys: Sequence[str], is_meant: Callable[[SessionDoc], bool]
) -> None:
    """All are out of sight before the slower removal of their messages begins."""
    batches = [
        await _journal_deletions(stores, keys[start : start + _BATCH], is_meant)
        for start in range(0, len(keys), _BATCH)
    ]
    for docs in batches:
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
    """Do the chores of those sessions that are deleted and not in use again, and return their keys."""
    docs = [doc for doc in await stores.sessions.for_deleting(keys) if doc.generation and not doc.id]
    await discard_deleted(stores, docs)
    await purge_deleted(stores, docs)
    return {doc.key for doc in docs}


async def _begin_deletion(stores: Stores, key: str, names: UserChanges) -> UserDoc:
    return await stores.users.edit(key, lambda doc: _blank(doc) | names | {"deleting": now()}, salvage=True)


async def finish_user_erasure(stores: Stores, user: UserDoc) -> None:
    if began := user.deleting:
        keys = await stores.sessions.pending_deletes(user.user or user.key)
        await _delete_sessions(stores, keys, lambda doc: doc.erasure.pending_delete)
        await stores.refused.remove("user", [user.key])
        # A job may have written notes since the journal entry, from a session that wasn't deleted yet.
        user = await stores.users.edit(user.key, lambda doc: _end_deletion(doc, began))
    await remove_from_sessions(stores, user)
    await stores.users.edit(
        user.key, lambda doc: None if doc.deleting or doc.forgotten else UserChanges(chore_at=None)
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
