"""Dividing a user's notes between their document and its pages. No I/O.

The document keeps the weightiest current notes, and the others until they fill a page. So a reading or a
rebuild handles about a hundred notes, however many the user has.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from memory_store.codec import hash_id
from memory_store.names import sibling_key
from memory_store.notes.core import by_importance, with_sequels
from memory_store.notes.record import Note, Record, normalized, speaker_and_words

MOST_NOTES = 20_000
"""How many notes the pages of one record hold, ended ones included. Beyond that, the oldest page goes."""
PAGE = 64
RESIDENT = 80
"""How many current notes never leave the document, besides people's. The core is chosen from them."""
ANY_KEY = "keyed"
"""The tag of every current note that has a key."""


class Division(NamedTuple):
    record: Record
    """What the document holds."""
    rewritten: dict[str, list[Note]]
    """What takes the place of each page that has changed. It may be nothing."""
    added: list[list[Note]]


def divide(record: Record, loaded: Mapping[str, Sequence[Note]]) -> Division:
    """`record` has the notes of the document and of the `loaded` pages, as they are to be saved."""
    notes = (*record.history, *record.notes)
    people = sum(note.origin == "person" for note in record.notes)
    if not loaded and len(notes) < people + RESIDENT + PAGE:
        return Division(record, {}, [])
    best = by_importance(record.notes)[: people + RESIDENT]
    resident = {note.id for note in with_sequels(best, record.notes)}
    loose = {note.id: note for note in notes if note.id not in resident}
    rewritten: dict[str, list[Note]] = {}
    for name, before in loaded.items():
        after = [loose[note.id] for note in before if note.id in loose]
        if len(after) < PAGE // 2:
            after = []
        if after != before:
            rewritten[name] = after
        for note in after:
            del loose[note.id]
    waiting = list(loose.values())
    added = [waiting[start : start + PAGE] for start in range(0, len(waiting) - PAGE + 1, PAGE)]
    kept = resident | {note.id for note in waiting[len(added) * PAGE :]}
    current, history = (tuple(n for n in each if n.id in kept) for each in (record.notes, record.history))
    return Division(record.model_copy(update={"notes": current, "history": history}), rewritten, added)


def with_pages(record: Record, pages: Iterable[Sequence[Note]]) -> Record:
    """The document's record with the notes of these pages, in the order in which they were written."""
    notes = [*(note for page in pages for note in page), *record.history, *record.notes]
    current = sorted((note for note in notes if note.status == "current"), key=lambda note: note.written)
    history = sorted((note for note in notes if note.status != "current"), key=lambda note: note.ended or 0)
    return record.model_copy(update={"notes": tuple(current), "history": tuple(history)})


def tags_of(note: Note, namespace: str) -> set[str]:
    """What the note's page is found by, when only some pages are needed: ids, session keys and hashes."""
    tags = {note.id, *rival_tags(note), *(sibling_key(namespace, each.session_id) for each in note.sources)}
    if note.replaced_by:
        tags.add(note.replaced_by)
    return tags | {ANY_KEY} if note.key and note.status == "current" else tags


def rival_tags(note: Note) -> set[str]:
    """The tags that it shares with a note in the same words, or with the same key."""
    return {
        hash_id("text", normalized(note.text))[:12],
        *([hash_id("key", note.key)[:12]] if note.key else []),
    }


def terms_of_note(note: Note) -> set[str]:
    """The search terms of its text, its key and its quote. A quote may be in another language."""
    from memory_store.language.terms import terms_of  # a plain context loads no stemmer

    is_labelled = note.origin in ("extractive", "fallback")
    text = speaker_and_words(note.text)[1] if is_labelled else note.text
    return set(terms_of(f"{text}\n{note.key or ''}\n{note.quote}"))
