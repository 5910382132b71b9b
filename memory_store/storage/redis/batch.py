"""One append, as it waits in Redis to be archived: a stamp, then a JSON array that starts with its format."""

import orjson
from msgspec import Struct
from msgspec.structs import astuple, replace

from memory_store.errors import Damaged
from memory_store.formats import SYSTEM
from memory_store.messages.stored import StoredMessage, dated
from memory_store.storage import versions

STAMP_LENGTH = 16
DAMAGED_APPEND = "a session in Redis is damaged: an unarchived append is not readable"
_OLDER = tuple(b"[%d," % number for number in range(1, versions.FORMAT))


def is_older_append(raw: bytes) -> bool:
    return raw.startswith(_OLDER, STAMP_LENGTH)


def message_id(batch_id: str, index: int) -> str:
    return f"{batch_id}{index:03x}"


class Batch(Struct):
    """The stored array has the fields in this order, without `received`."""

    id: str
    user: str
    """The user id that came with it, as JSON text; `GROUP` if a speaker did; or empty."""
    encoding: str
    idempotency_hash: str | None
    at: str | None
    metadata: str | None
    importance: float
    messages: list[tuple[int, str, int, str]]
    """For each: its index in the append, kind, tokens and JSON."""
    received: int = 0
    """The stamp."""
    agent: str = ""
    """Like `user`."""
    user_memory: str = ""
    """The setting that its policy names, if it names one."""
    speaker: str = ""
    """The speaker id that came with it, as JSON text; or empty."""

    @property
    def dated(self) -> int:
        return dated(self.at, self.received)

    def body(self) -> bytes:
        *fields, _, agent, user_memory, speaker = astuple(self)
        return orjson.dumps((versions.FORMAT, *fields, agent, user_memory, speaker))

    def encode(self) -> bytes:
        return b"%016d%s" % (self.received, self.body())

    @classmethod
    def decode(cls, raw: bytes) -> "Batch":
        try:
            version, *fields, agent, memory, speaker = orjson.loads(raw[STAMP_LENGTH:])
            versions.BATCH.check(version)
            name, user, encoding, key_hash, at, metadata, importance, messages = fields
            received = int(raw[:STAMP_LENGTH])
        except (ValueError, TypeError):
            raise Damaged(DAMAGED_APPEND) from None
        return cls(
            name,
            user,
            encoding,
            key_hash,
            at,
            metadata,
            importance,
            messages,
            received,
            agent,
            memory,
            speaker,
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
                    "" if kind == SYSTEM else b.speaker,  # instructions are the group's, and outlast a member
                )
            )
    return rows
