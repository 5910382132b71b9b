"""Which of a user's notes are the core, which a context has without a query. No I/O."""

from collections.abc import Sequence

from memory_store.notes.record import Note
from memory_store.notes.sequels import sequels

CORE_BYTES = 4000
"""About 1,000 tokens, in English and in Chinese. Bytes are the same for every tokenizer."""


def by_importance(notes: Sequence[Note]) -> list[Note]:
    """People's notes, then those with a key, then the weightiest. Of equals, the newer comes first."""
    return sorted(
        notes, key=lambda n: (n.origin == "person", bool(n.key), n.weight, n.order(), n.id), reverse=True
    )


def core_of(notes: Sequence[Note]) -> list[Note]:
    """The core among current notes, in their given order. People's notes are all in it, and take no room."""
    left, chosen = CORE_BYTES, []
    for note in by_importance(notes):
        size = 0 if note.origin == "person" else len(note.text.encode())
        if size <= left:
            chosen.append(note)
            left -= size
    return with_sequels(chosen, notes)


def with_sequels(chosen: Sequence[Note], notes: Sequence[Note]) -> list[Note]:
    """The chosen notes, and the later ones among `notes` that may take them back."""
    ids = {note.id for note in chosen}
    if len(ids) < len(notes):
        later = sequels(notes)
        for note in sorted(notes, key=Note.order):
            ids.update(sequel.id for sequel in later.get(note.id, ()) if note.id in ids)
    return [note for note in notes if note.id in ids]
