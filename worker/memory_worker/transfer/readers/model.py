"""Conversations as files hold them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

Row = dict[str, Any]
Placed = tuple[str, Any]
"""A value of the file, after its place there."""
READABLE = (
    "Import reads messages of OpenAI, Anthropic, Gemini, LangChain, the Vercel AI SDK and ShareGPT, the "
    "exports of ChatGPT, Claude, Open WebUI and memory-store, the logs of Claude Code and Codex, and other "
    "logs as JSON Lines or CSV. Name a log's fields with --field role=NAME --field content=NAME; or, where "
    "one row holds both sides, with --field question=NAME --field answer=NAME"
)


class BadFile(Exception):
    """A file can't be imported. Reads as "PLACE: CAUSE"."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(place, cause)
        self.place = place
        self.cause = cause

    def in_file(self, path: object) -> "BadFile":
        return BadFile(f"{path}, {self.place}" if self.place else str(path), self.cause)

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


@dataclass(slots=True, kw_only=True)
class FileEntry:
    """A message and what the file says about it. `place` locates it there, counting from 1."""

    message: dict[str, Any]
    place: str = ""
    at: datetime | None = None
    metadata: dict[str, Any] | None = None
    importance: float = 1.0
    id: str | None = None
    seq: int | None = None
    private: bool = False
    """It was said while user memory was off."""
    speaker_id: str | None = None
    former_agent: str | None = None
    """If the session was handed over later, the agent to whom it was said, or "" if there was none."""
    dated_by_metadata: bool = False
    """Whether `at` was read from a field that `metadata` keeps."""


@dataclass(slots=True, kw_only=True)
class Conversation:
    """What becomes one session. `id` is the file's own name for it, if it has one.

    With a `user_id` but no `id` and no entries, it stands for that user, and holds their notes.
    """

    entries: Sequence[FileEntry]
    place: str = ""
    id: str | None = None
    user_id: str | None = None
    agent_id: str | None = None
    removed: dict[str, datetime] = field(default_factory=dict)
    """Hashes of the notes that were removed, so that they are not written again."""
    pins: dict[str, str | None] = field(default_factory=dict)
    """The pin "system" is None where the opening system messages were unpinned."""
    metadata: dict[str, Any] = field(default_factory=dict)
    policy: dict[str, Any] | None = None
    policy_fixed: bool = False
    notes: list[dict[str, Any]] = field(default_factory=list)
    is_export: bool = field(default=False, compare=False)
    """Whether `export` wrote it, so that its entries are to be stored just as they are."""
    id_is_guessed: bool = False
    """`id` is from a field that may mean something else, so an id that comes twice is no error."""


def within(outer: str, inner: str) -> str:
    """A place inside another, such as "line 3, message 2"."""
    return f"{outer}, {inner}" if outer else inner


def unpack(value: Any) -> Any:
    """What a string of JSON holds, as files nest calls and tools. Anything else is returned as it is."""
    if isinstance(value, str):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tool_call(call_id: object, name: object, arguments: object) -> Row:
    return {
        "id": call_id,
        "type": "function",
        "function": {"name": name, "arguments": as_text(arguments or {})},
    }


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
