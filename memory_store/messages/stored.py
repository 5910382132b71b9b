"""A message with its place in a session."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from memory_store.codec import loads
from memory_store.formats import Content, Message, content_of
from memory_store.messages.reasoning import without_think_tags
from memory_store.messages.speakers import as_sent, label_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Entry:
    """A message as it was appended, with what the store knows about it."""

    id: str
    seq: int
    at: datetime
    """When it was said, in the time zone that was given, or else when it was appended, in UTC."""
    message: dict[str, Any]
    metadata: dict[str, Any] | None
    importance: float
    speaker_id: str | None = field(default=None, kw_only=True)
    """In a group, the user whose message it is."""


@dataclass(slots=True)
class StoredMessage:
    """A message as the stores hold it: still JSON text, and already counted."""

    id: str
    seq: int
    kind: str
    tokens: int
    json: str
    received: int
    """Microseconds since 1970, by the clock of Redis."""
    at: str | None = None
    metadata: str | None = None
    importance: float = 1.0
    idempotency_hash: str | None = None
    """Hash of the idempotency key of its append."""
    speaker: str = ""
    """In a group, the id of the user whose message it is, as JSON text."""

    @property
    def size(self) -> int:
        """Bytes of its JSON and metadata."""
        return sum(
            len(text if text.isascii() else text.encode()) for text in (self.json, self.metadata or "")
        )

    @property
    def message(self) -> Message:
        message: Message = loads(self.json)
        return message

    @property
    def sent(self) -> Message:
        """The message as a context has it."""
        return as_sent(self.message, self.speaker)

    @property
    def content(self) -> Content:
        """What the message says, for notes and search. A reply's reasoning is no part of that."""
        content = content_of(self.message)
        if content.role == "assistant":
            return content._replace(text=without_think_tags(content.text))
        if self.speaker and content.role == "user":
            return content._replace(speaker=label_of(self.speaker, content.speaker))
        return content

    @property
    def said(self) -> datetime:
        return datetime.fromisoformat(self.at) if self.at else moment(self.received)

    def entry(self) -> Entry:
        fields = self.id, self.seq, self.said, self.message, loads(self.metadata), self.importance
        return Entry(*fields, speaker_id=loads(self.speaker or None))


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)


def dated(at: str | None, received: int) -> int:
    """A message's `at` as a stamp if that is earlier than `received`, as in an import. Stamps are above 0."""
    return min(max(microseconds(datetime.fromisoformat(at)), 1), received) if at else received
