"""A message with its place in a session."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from memory_store.codec import loads
from memory_store.formats import ASSISTANT, USER, Content, Message, content_of, sendable
from memory_store.formats.content import KIND_OF_MARK
from memory_store.formats.message import has_role_and_content, mark_of, may_be_misread
from memory_store.messages.cost import cost_of
from memory_store.tokens import count_again

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OTHER_FORMAT = re.compile('"type":"(tool_|message")')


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
    mark: str = ""
    """The letter that the stores hold for `kind`. Given as `kind`, it is moved here."""

    def __post_init__(self) -> None:
        if not self.mark:
            self.mark = self.kind
            # The first release took Anthropic's tool turns and Responses messages for plain chat messages.
            if '"type":"' in self.json and self.kind in (USER, ASSISTANT) and _OTHER_FORMAT.search(self.json):
                self.mark = mark_of(self.message)
            self.kind = self.mark.translate(KIND_OF_MARK)

    @property
    def is_simple(self) -> bool:
        """A quick yes, with no parse, for most messages that have a role and text."""
        return self.json.startswith(('{"role":"user","content":"', '{"role":"assistant","content":"'))

    @property
    def size(self) -> int:
        """Bytes of its JSON and metadata."""
        return sum(
            len(text if text.isascii() else text.encode()) for text in (self.json, self.metadata or "")
        )

    def recounted(self, encoding: str) -> "StoredMessage":
        """With the cost that it has now. The first release counted parts and signatures another way."""
        if '":[' in self.json or "signature" in self.json:
            message = self.message
            if has_role_and_content(message) and may_be_misread(message):
                return replace(self, tokens=cost_of(sendable(message), encoding, count_again))
        return self

    @property
    def message(self) -> Message:
        message: Message = loads(self.json)
        return message

    @property
    def content(self) -> Content:
        return content_of(self.message)

    @property
    def said(self) -> datetime:
        return datetime.fromisoformat(self.at) if self.at else moment(self.received)

    def entry(self) -> Entry:
        return Entry(self.id, self.seq, self.said, self.message, loads(self.metadata), self.importance)


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)
