"""One append, as it waits in Redis to be archived: a stamp, then JSON."""

from datetime import datetime
from typing import Any

import orjson
from msgspec import Struct, field
from msgspec.structs import replace

from memory_store.errors import Damaged
from memory_store.messages.stored import StoredMessage, microseconds
from memory_store.storage import versions

STAMP_LENGTH = 16


def message_id(batch_id: str, index: int) -> str:
    return f"{batch_id}{index:03x}"


class Batch(Struct):
    id: str
    user: str
    """The user id that came with it, as JSON text; or empty."""
    encoding: str
    idempotency_hash: str | None
    at: str | None
    metadata: str | None
    importance: float
    messages: list[tuple[int, str, int, str]]
    """For each: its index in the append, mark, tokens and JSON."""
    received: int = 0
    named: dict[str, Any] = field(default_factory=dict)
    """Fields that came after the first release, as one object after the messages. Unknown ones are kept."""
    version: int = 1

    @property
    def agent(self) -> str:
        """Like `user`."""
        return str(self.named.get("agent", ""))

    @property
    def dated(self) -> int:
        """`at` as a stamp if that is earlier than `received`, as in an import. Stamps are above 0."""
        if not self.at:
            return self.received
        return min(max(microseconds(datetime.fromisoformat(self.at)), 1), self.received)

    def body(self) -> bytes:
        fields = (
            self.id,
            self.user,
            self.encoding,
            self.idempotency_hash,
            self.at,
            self.metadata,
            self.importance,
        )
        return orjson.dumps((self.version, *fields, self.messages, *filter(None, [self.named])))

    def encode(self) -> bytes:
        return b"%016d%s" % (self.received, self.body())

    @classmethod
    def decode(cls, raw: bytes) -> "Batch":
        try:
            version, *fields = orjson.loads(raw[STAMP_LENGTH:])
            versions.BATCH.check(version)
            name, user, encoding, idempotency_hash, at, metadata, importance, messages, *rest = fields
            named = dict(*rest)
            received = int(raw[:STAMP_LENGTH])
        except (ValueError, TypeError):
            raise Damaged("a session in Redis is damaged: an unarchived append is not readable") from None
        return cls(
            name,
            user,
            encoding,
            idempotency_hash,
            at,
            metadata,
            importance,
            messages,
            received,
            named,
            version,
        )

    def without(self, ids: set[str]) -> "Batch":
        return replace(self, messages=[m for m in self.messages if message_id(self.id, m[0]) not in ids])


def rows_of(batches: list[Batch], after: int) -> list[StoredMessage]:
    """The batches' messages, numbered on from a seq."""
    rows: list[StoredMessage] = []
    for b in batches:
        for index, kind, tokens, text in b.messages:
            after += 1
            name = message_id(b.id, index)
            rows.append(
                StoredMessage(
                    name,
                    after,
                    kind,
                    tokens,
                    text,
                    b.received,
                    b.at,
                    b.metadata,
                    b.importance,
                    b.idempotency_hash,
                )
            )
    return rows
