"""What the calls answer, where the client's own result is not already an object."""

from dataclasses import dataclass, fields, make_dataclass
from typing import Any

import memory_store
from memory_store import Coverage, Entry, Hit, Note, SessionInfo
from memory_worker.http.arguments import Message, Policy


@dataclass
class Done:
    """An empty object."""


@dataclass
class Context:
    """What to send to the model. `coverage` is null while the session's seqs aren't final."""

    messages: list[Message]
    tokens: int
    budget: int
    tokens_by_part: dict[str, int]
    summary: str
    coverage: Coverage | None
    version: int
    degraded: list[str]


@dataclass
class Entries:
    items: list[Entry]


@dataclass
class EntryPage:
    """`next` is the cursor for the following page, or null after the last."""

    items: list[Entry]
    next: str | None


@dataclass
class SessionPage:
    """`next` is the cursor for the following page, or null after the last."""

    items: list[SessionInfo]
    next: str | None


@dataclass
class Hits:
    """The best first."""

    items: list[Hit]


@dataclass
class NoteList:
    items: list[Note]


@dataclass
class Pinned:
    name: str


@dataclass
class Pins:
    """Text by name."""

    pins: dict[str, str]


@dataclass
class Removed:
    removed: bool


@dataclass
class Tools:
    definitions: list[dict[str, Any]]


@dataclass
class ToolResult:
    content: str


# The client's own, but for a policy whose retention is in seconds.
Stats = make_dataclass(
    "Stats", [(f.name, Policy if f.name == "policy" else f.type) for f in fields(memory_store.Stats)]
)
