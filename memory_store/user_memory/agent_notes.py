"""What an agent's own note does to a user's record."""

from collections.abc import Iterable
from datetime import datetime

from memory_store.notes.record import Note, Record, new_id, normalized

_WEIGHT = 3.0


def agent_note(text: str, at: datetime) -> Note:
    """It has no sources, so no erasure of messages takes it."""
    return Note(id=new_id(), section="goals", text=text, at=at, origin="llm", by_agent=True, weight=_WEIGHT)


def repeated(notes: Iterable[Note], note: Note) -> Note | None:
    """The note that says the same already, and that would outlast an erasure of messages too."""
    words = _words(note)
    return next((other for other in notes if not other.sources and _words(other) == words), None)


def remembering(record: Record, note: Note) -> Record:
    """The record with the note, in place of any that workers drew from messages in the same words."""
    words, ending = _words(note), {"ended": record.step, "status": "replaced", "replaced_by": note.id}
    ended = {n.id: n.model_copy(update=ending) for n in record.notes if n.sources and _words(n) == words}
    notes = (
        *(n for n in record.notes if n.id not in ended),
        note.model_copy(update={"written": record.step}),
    )
    return record.model_copy(update={"notes": notes, "history": (*record.history, *ended.values())})


def _words(note: Note) -> str:
    return normalized(note.text)
