"""Searching notes, for the agent's tool. They are few, so they have no stored index."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from memory_store.language.secrets import redact_secrets
from memory_store.language.stems import languages_in
from memory_store.language.terms import terms_of
from memory_store.names import UserRef
from memory_store.notes.record import Note
from memory_store.search.passages import inert
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import visible_record
from memory_store.storage.stores import Stores
from memory_store.tokens import count, head

_WEAKEST = 0.5
"""A note needs this share of the best one's score."""


async def notes_of(stores: Stores, source: Transcript | UserRef) -> list[Note]:
    """The current notes of a session and of its owner, or those of a user."""
    if isinstance(source, UserRef):
        return [*(await visible_record(stores, source)).notes]
    owner = source.doc.readable_scope
    return [*source.doc.notes().notes, *(await notes_of(stores, owner) if owner else ())]


def matching(notes: Sequence[Note], query: str) -> list[Note]:
    """By the rarity of the terms that they share with the query. Of equals, the newer comes first."""
    notes = list({note.text: note for note in sorted(notes, key=lambda note: note.at)}.values())
    terms = [set(terms_of(note.text)) for note in notes]
    wanted = set(terms_of(query, languages_in(set().union(*terms))))
    shared = [each & wanted for each in terms]
    spread = Counter(term for each in shared for term in each)
    scores = [sum(math.log1p(len(notes) / spread[term]) for term in sorted(each)) for each in shared]
    weakest = _WEAKEST * max(scores, default=0)
    ranked = sorted(zip(scores, notes, strict=True), key=lambda pair: (pair[0], pair[1].at), reverse=True)
    return [note for score, note in ranked if score > weakest]


def note_line(note: Note, label: str, room: int | None, encoding: str) -> str:
    """Given `room`, it is cut to fit."""
    author = ", by an agent" if note.by_agent else ""
    line = f"[{note.at.date()}, {label}{author}] {inert(' '.join(redact_secrets(note.text).split()))}\n"
    if room is not None and count(line, encoding) > room:
        return f"{head(line, room - 4, encoding)}…\n"
    return line


def note_lines(notes: Sequence[Note], room: int, encoding: str) -> str:
    """As many as fit, the first ones first, shown in time order. If the very first doesn't, its start."""
    lines: list[tuple[datetime, str]] = []
    for note in notes:
        line = note_line(note, "note", None if lines else room, encoding)
        if (tokens := count(line, encoding)) <= room:
            lines.append((note.at, line))
            room -= tokens
    return "".join(line for _, line in sorted(lines))
