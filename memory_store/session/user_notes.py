"""Which of a user's notes a session shows.

A session shows the core of them, as it was when the session last looked: the notes whose ids are in its
`shown_notes`. That list changes only when the prompt's prefix changes anyway or is no longer cached: at a
compaction, after a pause, and when a person adds a note. The list also says which of the session's own notes
have stopped being true in another session, and are left out.
"""

from functools import cache

from memory_store.codec import loads
from memory_store.names import UserRef, sibling_key
from memory_store.notes.core import core_of
from memory_store.notes.keys import labelled, without_overruled
from memory_store.notes.record import Note, Record
from memory_store.notes.sequels import from_elsewhere
from memory_store.storage.mongo.changes import SessionChanges
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores

_OUTDATED = "outdated:"
"""In `shown_notes`, it stands before the id of a note that the session has, and no longer shows."""


async def visible_record(stores: Stores, user: UserRef, *, history: bool = False) -> Record:
    """The notes that all of the user's sessions share, and the agent's own, as one record for reading.

    With `history` it has every note. Without, it has the core and some more, at the same cost for any user.
    """
    shared = (await stores.users.get(user.shared.key, history=history)).notes()
    if not user.agent:
        return shared
    if history:
        return joined(shared, (await stores.users.get(user.key, history=True)).notes())
    own = await stores.users.resident(user.key, lambda _: [note.id for note in shared.notes])
    return joined(shared, own.notes()).model_copy(update={"history": ()})


def joined(shared: Record, own: Record) -> Record:
    """What an agent sees. A shared note that has ended in one of its sessions is in its own history."""
    ended = {note.id: note for note in (*shared.history, *own.history)}
    return Record(
        notes=without_overruled([note for note in (*shared.notes, *own.notes) if note.id not in ended]),
        history=tuple(ended.values()),
        account=(*shared.account, *own.account),
        removed=shared.removed | own.removed,
        hidden={
            guess: (*shared.hidden.get(guess, ()), *own.hidden.get(guess, ()))
            for guess in shared.hidden | own.hidden
        },
    )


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
    shown = [note.id for note in (*core, *(line for line in notes if line.in_account))]
    return shown + [_OUTDATED + name for name in await _ended_elsewhere(stores, user, doc.notes())]


async def _ended_elsewhere(stores: Stores, user: UserRef, session: Record) -> list[str]:
    """Ids of the session's notes that have stopped being true in the user's record, which shares the ids."""
    ending = {name for change in session.pending for name in change.ends}
    notes = (*session.notes, *(change.note for change in session.pending if change.note))
    ids = [n.id for n in notes if n.origin == "llm" and n.section == "goals" and n.id not in ending]
    if not ids:
        return []

    def latest(record: Record) -> list[str]:
        """For each note, the id of the last one in the same words: it may have been said again."""
        repeats = {note.id: note.replaced_by for note in record.history if not note.until}
        found = ids
        while any(map(repeats.get, found)):
            found = [repeats.get(name) or name for name in found]
        return found

    record = (await stores.users.resident(user.key, latest)).notes()
    ended = {note.id for note in record.history if note.until}
    return [name for name, last in zip(ids, latest(record), strict=True) if last in ended]


def own_notes(doc: SessionDoc) -> list[Note]:
    """The session's current notes, less those that had ended elsewhere when it last looked."""
    listed = set(doc.user_memory.shown_notes or ())
    return [note for note in doc.notes().notes if _OUTDATED + note.id not in listed]


def showing(doc: SessionDoc, note_ids: list[str]) -> SessionChanges:
    """The changes that have the session show these."""
    return {} if note_ids == doc.user_memory.shown_notes else {"shown_notes": note_ids}


def chosen_notes(doc: SessionDoc, state: SessionState) -> list[str] | None:
    """The session's `shown_notes`. Redis keeps them for a session that had no document when it chose them."""
    if doc.user_memory.shown_notes is None and state.unsaved is not None:
        return state.unsaved.split()
    return doc.user_memory.shown_notes


async def shown_notes(stores: Stores, doc: SessionDoc) -> list[Note]:
    """The notes of its owner that the session shows, less any that were erased since."""
    if not (doc.user_memory.shown_notes and doc.owner_ref):
        return []
    ids = [name for name in doc.user_memory.shown_notes if not name.startswith(_OUTDATED)]
    notes: dict[str, Note] = {}

    def missing(record: Record) -> set[str]:
        """A note may have left the core since the session took it."""
        return {*ids} - notes.keys() - {note.id for note in record.all_notes}

    for scope in reversed(doc.owner_ref.visible):
        record = (await stores.users.resident(scope.key, missing)).notes()
        hidden = record.hidden_ids
        notes |= {note.id: note for note in record.all_notes if note.id not in hidden}
    return [labelled(notes[name]) for name in ids if name in notes]
