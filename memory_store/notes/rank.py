"""Which notes matter most."""

import math
from collections import Counter
from collections.abc import Sequence

from memory_store.notes.record import Note, latest_sessions

LASTING = 6.0
"""A note of this weight or more doesn't fade with age."""
_FADE_AFTER = 20
"""Messages. A note loses a fifth of its worth by then, and half by 300."""
_CROWD = 60
"""A note behind this many of its section is worth half, so that no section takes all the room."""
_EACH_SESSION_BACK = 0.6
"""What the account of a session is worth beside that of the next."""


def ranked(notes: Sequence[Note]) -> list[Note]:
    """The most important first. It depends on the notes alone, so a rebuilt context is the same."""
    newest = max((note.last or 0 for note in notes if not note.sources), default=0)
    sessions = latest_sessions(notes)

    def worth(note: Note) -> float:
        if note.in_account:  # a session that has notes of its own is the latest
            return note.weight * _EACH_SESSION_BACK ** (sessions.index(note.session_id) + bool(newest))
        if note.weight >= LASTING or note.sources or note.last is None:
            return note.weight
        return note.weight / (1 + math.log2(1 + (newest - note.last) / _FADE_AFTER) / 4)

    ahead: Counter[tuple[str, bool, bool]] = Counter()
    scored = []
    for note in sorted(notes, key=lambda n: (worth(n), n.at, n.last or 0), reverse=True):
        group = (note.section, bool(note.sources), note.in_account)
        score = worth(note) / (1 + ahead[group] / _CROWD)
        scored.append(((note.origin == "person", note.section == "quotes", bool(note.key), score), note))
        ahead[group] += 1
    return [note for _, note in sorted(scored, key=lambda pair: pair[0], reverse=True)]
