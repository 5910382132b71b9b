"""Notes that a query has found, as the lines that a model reads."""

from collections.abc import Sequence
from datetime import datetime

from memory_store.context.layout import Layout
from memory_store.language.secrets import redact_secrets
from memory_store.names import UserRef, sibling_key
from memory_store.notes.keys import labelled
from memory_store.notes.record import Note
from memory_store.search.notes import NoteSearch
from memory_store.search.passages import inert
from memory_store.text import escape_tags
from memory_store.tokens import count, head

_RECALLED = 12
"""The most notes that match one query in a context. Their past comes on top of that."""


def note_line(note: Note, label: str, room: int | None, encoding: str) -> str:
    """Given `room`, it is cut to fit."""
    author = ", by an agent" if note.by_agent else ""
    past = f" until {note.until.date()}" if note.until else ""
    past += ", no longer true" if note.status in ("replaced", "closed") else ""
    words = inert(" ".join(redact_secrets(labelled(note).text).split()))
    line = f"[{note.at.date()}, {label}{author}{past}] {words}\n"
    if room is not None and count(line, encoding) > room:
        return f"{head(line, room - 4, encoding)}…\n"
    return line


def note_lines(notes: Sequence[Note], room: int, encoding: str, *, may_cut: bool = True) -> str:
    """As many as fit, the first ones first, shown in time order. If the very first doesn't, its start."""
    lines: list[tuple[datetime, str]] = []
    seen = set()
    for note in notes:
        line = note_line(note, "note", room if may_cut and not lines else None, encoding)
        if (note.text, note.until) not in seen and (tokens := count(line, encoding)) <= room:
            lines.append((note.at, line))
            room -= tokens
        seen.add((note.text, note.until))
    return "".join(line for _, line in sorted(lines))


async def notes_to_recall(
    search: NoteSearch, user: UserRef, session: str, query: str, layout: Layout
) -> list[Note]:
    """The user's notes that match the query, and that the layout doesn't show. `session` is its key."""
    memory, window = layout.head.memory.text, set(layout.window.seqs)

    def is_shown(note: Note) -> bool:
        in_window = note.last in window and sibling_key(user.namespace, note.session_id) == session
        return note.status == "current" and (in_window or escape_tags(" ".join(note.text.split())) in memory)

    found = await search.answering(query, _RECALLED)
    return [note for note in found if not is_shown(note)]
