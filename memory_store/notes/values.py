"""Reading the notes that hold exact values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memory_store.notes.record import Note

_WORD = re.compile(r"[\w#]+(?:[-.@/:]\w+)*", re.ASCII)
_DIGITS = re.compile(r"(?<=_)\d{5,}")


class Field(NamedTuple):
    """The parts of a note like `order_id=A-1: items[sku price]=AB-1 19.90`."""

    record: str
    name: str
    text: str
    """All that follows the record's name."""


def field_of(note: Note) -> Field | None:
    if note.kind != "field":
        return None
    record, _, text = note.text.partition(": ")
    return Field(record, re.split(r"[\[=]", text, maxsplit=1)[0], text)


def value_of(note: Note) -> str:
    """The value of a note that holds one alone, behind any label."""
    return note.value if note.value and f": {note.text}".endswith(f": {note.value}") else ""


def label_of(note: Note) -> str:
    """The same for `order_id` and `Order ID`."""
    return note.text.rpartition(": ")[0].lower().replace("_", " ")


def are_rivals(label: str, other: str) -> bool:
    """Whether values with these labels could be taken for each other: "order" and "new order"."""
    return bool(label and other) and (label.endswith(other) or other.endswith(label))


def codes_in(text: str) -> set[str]:
    """Its words, with identifiers whole. `card_4411023` also gives the digits by which people call it."""
    return {*_WORD.findall(text), *_DIGITS.findall(text)}


def holds(text: str, words: str) -> bool:
    """Whether the words stand in the text, and not as part of a longer value."""
    return words in text and set(_WORD.findall(words)) <= set(_WORD.findall(text))


def spelled_out(notes: Sequence[Note]) -> dict[str, list[Note]]:
    """By label, the values that stand in a note of another section."""
    prose = codes_in(" ".join(note.text for note in notes if note.section != "values"))
    found: dict[str, list[Note]] = {}
    for note in notes:
        if value_of(note) in prose:
            found.setdefault(label_of(note), []).append(note)
    return found


def exact_codes_in(text: str) -> set[str]:
    """Its identifiers and dates: the words that have a digit, and are more than a plain number."""
    return {word for word in _WORD.findall(text) if re.search(r"\d", word) and re.search(r"[^\d.]", word)}
