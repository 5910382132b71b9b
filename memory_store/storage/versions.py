"""The format version of each kind of stored record.

A new field needs no new version, since a record keeps the fields that a release doesn't know. A version rises
only when an older release would misread the record. That release then refuses it, and leaves it as it is.
"""

from typing import NamedTuple

from memory_store.errors import Damaged, Unreadable


class RecordKind(NamedTuple):
    name: str
    version: int
    """The newest that this release reads. A record is written in the oldest version that can hold it."""

    def check(self, found: object) -> None:
        if not isinstance(found, int):
            raise Damaged(f"{self.name} is damaged: it has no format version")
        if found > self.version:
            raise Unreadable(
                f"{self.name} has format {found} and this release reads {self.version}: upgrade memory-store"
            )


STATE = RecordKind("a session in Redis", 1)
"""Covers the session's header and window too, which are only ever read with its state."""
BATCH = RecordKind("an append in Redis", 1)
SESSION = RecordKind("a session in MongoDB", 2)
"""A session takes version 2 with its agent: an older release would show its messages to other agents."""
USER = RecordKind("a user in MongoDB", 1)
MESSAGE = RecordKind("a message in MongoDB", 1)
REFUSED = RecordKind("a refused message in MongoDB", 1)
SEGMENT = RecordKind("a search index in MongoDB", 1)
