"""Notes that have a key, which together are a user's profile."""

from collections.abc import Iterable, Sequence

from memory_store.notes.record import Note, Record

MAX_KEY_LENGTH = 64


def holders(notes: Iterable[Note]) -> dict[str, Note]:
    """The note that holds each key: a person's rather than a model's, and then the newest."""
    keyed = sorted((note for note in notes if note.key), key=lambda note: (note.origin == "person", note.at))
    return {note.key: note for note in keyed if note.key}


def without_overruled(notes: Sequence[Note]) -> tuple[Note, ...]:
    """The notes with one for each key. An agent's record and the shared one may each have their own."""
    held = holders(notes)
    return tuple(note for note in notes if not note.key or held[note.key] is note)


def with_keyed(record: Record, note: Note) -> Record:
    """The record with a person's note, in place of any that had its key."""
    ending = {"status": "replaced", "replaced_by": note.id, "ended": record.step, "until": note.at}
    ended = [old.model_copy(update=ending) for old in record.notes if old.key == note.key]
    notes = [old for old in record.notes if old.key != note.key]
    return record.model_copy(update={"notes": (*notes, note), "history": (*record.history, *ended)})


def labelled(note: Note) -> Note:
    """The note as a model reads it. A person's "Pro" means nothing without its key, "plan"."""
    if note.key and note.origin == "person" and note.key.casefold() not in note.text.casefold():
        return note.model_copy(update={"text": f"{note.key}: {note.text}"})
    return note
