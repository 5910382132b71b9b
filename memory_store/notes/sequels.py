"""Which later statements must be read with an earlier one.

Nothing here decides that a statement is out of date. A wrong guess only shows one sentence more.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from memory_store.language.words import content_words
from memory_store.notes.record import Note, Record, speaker_and_words

_MOST = 3
"""Of the later statements on a subject, the newest so many are needed."""
_BRIEF = 5
"""A statement with so few words is about each of them."""


def is_statement(note: Note) -> bool:
    """Whether it quotes what someone said. Such a note stays current when a later one contradicts it."""
    return note.section == "goals" and note.origin in ("extractive", "fallback")


def sequels(notes: Sequence[Note]) -> dict[str, list[Note]]:
    """By the id of a statement: the later ones, by its speaker and on its subject, that it needs beside it.

    Such a statement has half of its words, or is brief and shares a word that few notes have.
    """
    statements = sorted(filter(is_statement, notes), key=Note.order)[::-1]
    subjects: list[set[tuple[str, str]]] = []
    holders: dict[tuple[str, str], list[int]] = defaultdict(list)
    found = {}
    for index, note in enumerate(statements):
        speaker, text = speaker_and_words(note.text)
        subject = {(speaker, word) for word in content_words(text)}
        rare = {later for word in subject if len(holders[word]) <= _MOST for later in holders[word]}
        near = sorted({later for word in subject for later in holders[word][: 4 * _MOST]})
        needed = [
            statements[later]
            for later in near
            if len(subject & subjects[later]) * 2 >= len(subject)
            or (later in rare and len(subjects[later]) <= _BRIEF)
        ]
        if needed:
            found[note.id] = needed[:_MOST]
        subjects.append(subject)
        for word in subject:
            holders[word].append(index)
    return found


def from_elsewhere(record: Record, is_own: Callable[[str], bool]) -> list[Note]:
    """What a session shows of its owner's record: all that it didn't say alone, and the sequels of that.

    `is_own` tells by a session's id whether it is this one, or one that this was forked from.
    """
    notes = (*record.notes, *record.current_account)
    shown = {
        note.id
        for note in notes
        if not (note.sources and all(is_own(each.session_id) for each in note.sources))
    }
    later = sequels(record.notes) if any(note.id not in shown for note in record.notes) else {}
    for note in sorted(record.notes, key=Note.order):
        shown.update(sequel.id for sequel in later.get(note.id, ()) if note.id in shown)
    return [note for note in notes if note.id in shown]
