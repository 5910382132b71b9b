"""Ending the exact values that an LLM's changes, or a newer state of their record, outdate or repeat."""

import re
from collections.abc import Sequence

from memory_store.notes.record import Note
from memory_store.notes.render import words_of
from memory_store.notes.values import field_of, value_of
from memory_worker.compaction.merge import Change

_CODE = re.compile(r"\w+(?:[-.@/]\w+)*", re.ASCII)
_NUMBER = re.compile(r"[1-9]\d*(?:\.\d+)?")
_LIGHT = 1.5
"""Names and sentences from a reply weigh less than this. Many are of options that were not taken."""


def end_outdated(changes: Sequence[Change], values: Sequence[Change], notes: Sequence[Note]) -> list[Change]:
    """The changes and the batch's new `values`, less what the changes outdate. `notes` are the record's.

    A correction repeats the old value, which would otherwise come back as a new one.
    """
    ended = {name for change in changes for name in change.ends}
    by_id = {note.id: note for note in notes}
    outdated = ended - by_id.keys()
    staying = " ".join(note.text for note in notes if note.section != "values" and note.id not in ended)
    for change in changes:
        if change.note and change.note.origin == "llm" and len(change.ends) == 1 and change.ends[0] in by_id:
            swapped = _swapped(by_id[change.ends[0]].text, change.note.text)
            outdated |= {value for value in swapped if value not in staying}

    newest: dict[tuple[str, str], int] = {}
    for note in (*notes, *(value.note for value in values)):
        if note and (field := field_of(note)):
            newest[field.record, field.name] = max(newest.get((field.record, field.name), 0), note.last or 0)

    def is_outdated(note: Note | None) -> bool:
        if note and (field := field_of(note)):
            is_older = (note.last or 0) < newest[field.record, field.name]
            return is_older or note.text in outdated or not outdated.isdisjoint(_CODE.findall(note.text))
        return bool(note and note.section == "values" and (value_of(note) or note.text) in outdated)

    closing = [Change(ends=(note.id,)) for note in notes if is_outdated(note)]
    written = [change.note for change in changes if change.note and change.note.origin == "llm"]
    new = [value for value in values if not is_outdated(value.note) and not _is_told(value.note, written)]
    return [*changes, *closing, *new]


def _is_told(value: Note | None, written: Sequence[Note]) -> bool:
    """Whether an LLM's note on the same message makes a value needless.

    It does if the value is light, or is a sentence whose numbers and names in code are all in that note.
    """
    if not value or value.section != "values" or field_of(value):
        return False
    texts = [note.text for note in written if (note.first or 0) <= (value.last or 0) <= (note.last or 0)]
    if not texts or value.weight < _LIGHT:
        return bool(texts)
    exact = set() if value_of(value) else _exact(words_of(value.text))
    return bool(exact) and any(exact <= _exact(text) for text in texts)


def _exact(text: str) -> set[str]:
    """Numbers count apart from how they are written, so that "May 23rd" is found in "2024-05-23"."""
    names = (code for code in _CODE.findall(text) if re.search(r"[_@/]|[A-Z].*\d|[a-z]\.[a-z]", code))
    return {*names, *_NUMBER.findall(text.replace(",", ""))}


def _swapped(old: str, new: str) -> set[str]:
    """The old text's values in whose place the new has another of the same shape."""
    before, after = (set(_CODE.findall(text)) for text in (old, new))
    shapes = set(map(_shape, after - before))
    return {value for value in before - after if re.search(r"[\d@]", value) and _shape(value) in shapes}


def _shape(value: str) -> str:
    return "@" if "@" in value else re.sub(r"\w", "x", value)
