"""Which of a user's notes a session shows.

A session shows the core of them, as it was when the session last looked: the notes whose ids are in its
`shown_notes`. That list changes only when the prompt's prefix changes anyway or is no longer cached: at a
compaction, after a pause, and when a person adds a note.
"""

from collections.abc import Sequence
from functools import cache

from memory_store.codec import loads
from memory_store.names import UserRef, sibling_key
from memory_store.notes.core import core_of
from memory_store.notes.keys import labelled, without_overruled
from memory_store.notes.record import Note, Record
from memory_store.notes.sequels import from_elsewhere
from memory_store.storage.mongo.changes import (
    SessionChanges,
)
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.stores import Stores


async def visible_record(stores: Stores, user: UserRef, *, history: bool = False) -> Record:
    """The notes that all of the user's sessions share, and the agent's own, as one record for reading.

    With `history` it has every note. Without, it has the core and some more, at the same cost for any user.
    """
    return _joined([await stores.users.get(scope.key, history=history) for scope in user.visible])


def _joined(docs: Sequence[UserDoc]) -> Record:
    shared, *own = [doc.notes() for doc in docs]
    for record in own:
        notes, ended = without_overruled((*shared.notes, *record.notes)), (*shared.history, *record.history)
        account, removed = (*shared.account, *record.account), shared.removed | record.removed
        return Record(
            notes=notes, history=ended, account=account, removed=removed, hidden=shared.hidden | record.hidden
        )
    return shared


async def records_of(stores: Stores, user: UserRef) -> dict[str | None, Record]:
    """The user's shared record, under None, and that of each agent."""
    users, key = stores.users, user.shared.key
    docs = [await users.get(each, history=True) for each in (key, *await users.of_agents(key))]
    return {loads(doc.agent or None): doc.notes() for doc in docs if doc.key == key or doc.agent}


async def notes_to_show(stores: Stores, user: UserRef, doc: SessionDoc) -> list[str]:
    """Ids of the user's notes that the session would show now."""
    record = await visible_record(stores, user)
    own = {doc.key, *(ancestor.key for ancestor in doc.fork.lineage)}
    is_own = cache(lambda session_id: sibling_key(user.namespace, session_id) in own)
    notes = from_elsewhere(record, is_own)
    core = core_of([note for note in notes if not note.in_account])
    return [note.id for note in (*core, *(line for line in notes if line.in_account))]


def showing(doc: SessionDoc, note_ids: list[str]) -> SessionChanges:
    """The changes that have the session show these. Save them before reading the notes' text, so that an
    erasure of one of the notes finds this session.
    """
    return (
        {}
        if note_ids == doc.user_memory.shown_notes
        else {"shown_notes": note_ids, "formerly_shown_notes": doc.user_memory.shown_notes}
    )


async def shown_notes(stores: Stores, doc: SessionDoc) -> list[Note]:
    """The notes of its owner that the session shows, less any that were erased since."""
    if not (doc.user_memory.shown_notes and doc.owner_ref):
        return []
    ids, notes = doc.user_memory.shown_notes, dict[str, Note]()

    def missing(record: Record) -> set[str]:
        """A note may have left the core since the session took it."""
        return {*ids} - notes.keys() - {note.id for note in record.all_notes}

    for scope in reversed(doc.owner_ref.visible):
        record = (await stores.users.resident(scope.key, missing)).notes()
        hidden = record.hidden_ids
        notes |= {note.id: note for note in record.all_notes if note.id not in hidden}
    return [labelled(notes[name]) for name in ids if name in notes]
