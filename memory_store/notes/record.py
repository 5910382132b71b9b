"""The long-term record of a session or of a user."""

import os
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from memory_store.codec import hash_id

Section = Literal["goals", "done", "open", "quotes", "values"]
Origin = Literal["llm", "extractive", "fallback", "code", "person"]
Status = Literal["current", "replaced", "closed", "condensed"]


class _Frozen(BaseModel):
    # Fields that a newer release wrote are kept, so that saving a record here does not lose them.
    model_config = ConfigDict(frozen=True, extra="allow", use_attribute_docstrings=True)


class Source(_Frozen):
    """Messages that a user's note was drawn from."""

    session_id: str
    first: int
    last: int


class Note(_Frozen):
    """One thing worth remembering."""

    id: str
    section: Section
    text: str
    at: datetime
    """When its messages were said, or when a person added it."""
    first: int | None = None
    last: int | None = None
    """With `first`, the seq range that it came from. A person's note has none."""
    sources: tuple[Source, ...] = ()
    """For a user's note: the messages that its text may depend on."""
    origin: Origin
    """Who wrote it. "fallback" is the extractive summarizer, on a range that the LLM would not take.
    "code" carries exact values and quotes, whichever summarizer runs."""
    status: Status = "current"
    replaced_by: str | None = None
    weight: float = 1.0
    """The lightest notes are condensed first."""
    topic: str | None = None
    """What it is about, where a newer note on the same topic replaces it."""
    written: int = 0
    """The step of the record that wrote it."""
    ended: int | None = None
    """The step at which it stopped being current."""


def new_id() -> str:
    return os.urandom(6).hex()


def fingerprint(note: Note) -> str:
    """Tells the note when its messages are read again, and is too short to hold its text."""
    return hash_id((note.section == "values" and note.topic) or note.text)[:8]


class Checkpoint(_Frozen):
    step: int
    through: int
    stubbed: int


class Record(_Frozen):
    """Notes, and how far into the session they reach.

    A note is never edited: a step ends it and writes another. That lets an erasure undo steps.
    """

    notes: tuple[Note, ...] = ()
    """The current notes."""
    history: tuple[Note, ...] = ()
    """Notes that have ended, oldest first. Bounded."""
    step: int = 0
    """Rises with each change that a worker commits."""
    through: int = 0
    """The last seq that the summarizer was shown. The window starts after it."""
    offset: int = 0
    """How many characters it was shown of the next message, which is too long for one batch."""
    stubbed: int = 0
    """Large tool results up to this seq are stubs in the window."""
    goal: int = 0
    """The seq that a compaction of several steps is folding up to."""
    checkpoints: tuple[Checkpoint, ...] = ()
    """The newest steps that `history` is complete enough to return to, oldest first."""
    removed: dict[str, datetime] = {}
    """By `fingerprint`, the date of each note that a person removed. Bounded."""

    def bars(self, note: Note) -> bool:
        """Whether a person removed this note, and it hasn't been said again since."""
        until = self.removed.get(fingerprint(note)) if self.removed and note.origin != "person" else None
        return until is not None and note.at <= until
