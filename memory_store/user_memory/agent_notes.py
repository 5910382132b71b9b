"""What an agent's own note does to a user's record. The bounds here hold with no worker running."""

import unicodedata
from collections.abc import Iterable
from datetime import datetime

from memory_store.notes.record import Note, Record, new_id
from memory_store.text import comparable

MAX_AGENT_NOTES = 200
"""So many are current, and so many that have ended stay in the history."""
_WEIGHT = 3.0


def agent_note(text: str, at: datetime) -> Note:
    """It has no sources, so no erasure of messages takes it."""
    return Note(id=new_id(), section="goals", text=text, at=at, origin="llm", by_agent=True, weight=_WEIGHT)


def repeated(notes: Iterable[Note], note: Note) -> Note | None:
    """The note that says the same already, and that would outlast an erasure of messages too."""
    words = _words(note)
    return next((other for other in notes if not other.sources and _words(other) == words), None)


def remembering(record: Record, note: Note) -> Record:
    """The record with the note, in place of any that workers drew from messages in the same words.

    Past the bound, the oldest of the agent's notes are condensed. No other note makes room for them.
    """
    words, ending = _words(note), {"ended": record.step}
    replaced = ending | {"status": "replaced", "replaced_by": note.id}
    ended = {n.id: n.model_copy(update=replaced) for n in record.notes if n.sources and _words(n) == words}
    notes = (*record.notes, note.model_copy(update={"written": record.step}))
    ended |= {n.id: n.model_copy(update=ending | {"status": "condensed"}) for n in _past_the_bound(notes)}
    history = (*record.history, *ended.values())
    dropped = {n.id for n in _past_the_bound(history)}
    return record.model_copy(
        update={
            "notes": tuple(n for n in notes if n.id not in ended),
            "history": tuple(n for n in history if n.id not in dropped),
        }
    )


def _past_the_bound(notes: Iterable[Note]) -> list[Note]:
    return sorted((note for note in notes if note.by_agent), key=Note.order)[:-MAX_AGENT_NOTES]


def _words(note: Note) -> str:
    """The same whatever the case, the spacing, the width of characters and the closing punctuation."""
    return " ".join(comparable(unicodedata.normalize("NFKC", note.text)).split()).rstrip(".。! ")
