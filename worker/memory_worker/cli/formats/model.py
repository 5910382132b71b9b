"""Conversations as files hold them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


class BadFile(Exception):
    """A file can't be imported. Reads as "PLACE: CAUSE"."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(place, cause)
        self.place = place
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


@dataclass(slots=True, kw_only=True)
class FileEntry:
    """An OpenAI chat message and what the file says about it. `place` locates it there, counting from 1."""

    message: dict[str, Any]
    place: str = ""
    at: datetime | None = None
    metadata: dict[str, Any] | None = None
    importance: float = 1.0
    id: str | None = None
    seq: int | None = None


@dataclass(slots=True, kw_only=True)
class Conversation:
    """What becomes one session. `id` is the file's own name for it, if it has one.

    With a `user_id` but no `id` and no entries, it stands for that user, and holds their notes.
    """

    entries: list[FileEntry]
    place: str = ""
    id: str | None = None
    user_id: str | None = None
    agent_id: str | None = None
    removed: dict[str, datetime] = field(default_factory=dict)
    """Hashes of the notes that were removed, so that they are not written again."""
    pins: dict[str, str | None] = field(default_factory=dict)
    """The pin "system" is None where the opening system messages were unpinned."""
    policy: dict[str, Any] | None = None
    policy_fixed: bool = False
    notes: list[dict[str, Any]] = field(default_factory=list)


def within(outer: str, inner: str) -> str:
    """A place inside another, such as "line 3, message 2"."""
    return f"{outer}, {inner}" if outer else inner


def describe(value: object) -> str:
    """A JSON value in a few words, for an error."""
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case str():
            return "a string"
        case list():
            return "an array"
        case dict():
            keys = ", ".join(repr(key[:30]) for key in list(value)[:8])
            return f"an object with the keys {keys}" if keys else "an empty object"
        case _:
            return "a number"
