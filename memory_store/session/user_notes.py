"""Which of a user's notes a session shows.

A session shows the notes whose ids are in its document's `copies`. That list changes only when the prompt's
prefix changes anyway or is no longer cached: at a compaction, after a pause, and when a person adds a note.
"""

import asyncio

from memory_store.names import UserRef
from memory_store.notes.record import Note
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.mongo.versioned import Changes
from memory_store.storage.stores import Stores


async def visible_records(stores: Stores, user: UserRef, *, history: bool = False) -> list[UserDoc]:
    """The record that all of the user's sessions share, and the agent's own."""
    return await asyncio.gather(*(stores.users.get(scope.key, history=history) for scope in user.visible))


async def current_copies(stores: Stores, user: UserRef, session_id: str) -> list[str]:
    """Ids of the user's current notes, but for those that the session's own record stands for."""
    notes = (note for doc in await visible_records(stores, user) for note in doc.notes().notes)
    return [note.id for note in notes if {source.session_id for source in note.sources} != {session_id}]


def showing(doc: SessionDoc, copies: list[str]) -> Changes:
    """The changes that have the session show these. Save them before reading the notes' text, so that an
    erasure of one of the notes finds this session.
    """
    return {} if copies == doc.copies else {"copies": copies, "former_copies": doc.copies}


async def shown_notes(stores: Stores, doc: SessionDoc) -> list[Note]:
    """The notes that the session has copies of, less any that were erased since."""
    if not (doc.copies and doc.owner_ref):
        return []
    records = [each.notes() for each in await visible_records(stores, doc.owner_ref, history=True)]
    notes = {note.id: note for record in records for note in (*record.history, *record.notes)}
    return [notes[name] for name in doc.copies if name in notes]
