"""What append.lua is given, and what it answers."""

from typing import Literal

import msgspec
from msgspec import Struct

Shape = Literal["reply", "round"]
"""Of an append that holds a model's output: that alone, or with a user's message too."""


class AppendRequest(Struct, kw_only=True, omit_defaults=True):
    """The arguments of append.lua."""

    key: str
    namespace: str
    id: str
    user: str = ""
    user_key: str = ""
    """The key of that user's shared record."""
    agent: str = ""
    policy: str
    encoding: str
    trim_at: int
    trim_bytes: int
    max_window: int
    """With `trim_bytes`: the window's size past which it is to be trimmed, and that it never passes."""
    batch: str
    nonce: str = ""
    """Tells this call's own retry from another call with the same idempotency key."""
    if_version: int = -1
    if_last: int = -1
    """With `if_version`: the last seq and the version that the session must have, or -1 for any."""
    tokens: int
    rounds: int
    max_messages: int
    max_bytes: int
    max_total: int
    said: str = ""
    """The caller's `at`, in microseconds; or empty for now."""
    pause: int
    """Microseconds from which a gap between two appends is a pause."""
    marked: bool = False
    """The lines already have the mark for that pause."""
    requests: str = ""
    from_transcript: int = 0
    """With `requests`: the `Basis` of the thinking in these messages. It is empty if they have none."""
    calibration: str = ""
    """Empty if the session keeps the one that it has."""
    without_deleted: bool = False
    """The messages that the script named as deleted have been taken out."""
    shape: Shape | None = None
    """Given only if the append names no user, since it may then belong to a session that was just deleted."""


class _Answer(Struct, array_like=True, frozen=True):
    """The script answers with a JSON array: the tag, then the fields. Stamps are text, as in the state."""


class Stored(_Answer, frozen=True, tag="stored"):
    stamp: str
    needs_trim: bool


class Duplicate(_Answer, frozen=True, tag="duplicate"):
    """The idempotency key has been used for the same messages."""


class OtherFormat(_Answer, frozen=True, tag="format"):
    format: int


class OtherEncoding(_Answer, frozen=True, tag="encoding"):
    """The session's messages are counted in this encoding."""

    encoding: str


class Paused(_Answer, frozen=True, tag="pause"):
    """The append follows a pause, which its window line must be marked with."""

    last_said: str
    said: str


class SomeDeleted(_Answer, frozen=True, tag="deleted"):
    """The append is a retry, and its messages at these indexes have been deleted since."""

    indexes: set[int]


class Unverified(_Answer, frozen=True, tag="unverified"):
    """Redis would refuse the append over something that it has not yet checked against MongoDB."""

    what: Literal["user", "agent", "version"]


class Refused(_Answer, frozen=True, tag="refused"):
    reason: Literal["user", "agent", "key", "version", "closed", "session_full", "window_full", "full"]


class OverQuota(_Answer, frozen=True, tag="over_quota"):
    """The append would take its namespace past `max_bytes`, or past this shard's share of that."""

    limit: int
    bytes: tuple[int, int]
    """The share that the shard would need, and what the append takes by itself."""


Answer = (
    OverQuota | Stored | Duplicate | OtherFormat | OtherEncoding | Paused | SomeDeleted | Unverified | Refused
)
decode_answer = msgspec.json.Decoder(Answer).decode
