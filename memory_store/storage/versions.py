"""The format version that every stored record carries.

A record of an older format is brought up to date by `migrations`. One of a newer format is refused, and left
as it is.
"""

from typing import NamedTuple

from memory_store.errors import Damaged, Unreadable

FORMAT = 3
"""The format of all that this release writes. shared.lua has the same number."""


class RecordKind(NamedTuple):
    name: str

    def check(self, found: object) -> None:
        if not isinstance(found, int):
            raise Damaged(f"{self.name} is damaged: it has no format version")
        if found > FORMAT:
            raise Unreadable(
                f"{self.name} has format {found} and this release reads {FORMAT}: upgrade memory-store"
            )


STATE = RecordKind("a session in Redis")
"""Covers the session's header and window too, which are only ever read with its state."""
BATCH = RecordKind("an append in Redis")
SESSION = RecordKind("a session in MongoDB")
USER = RecordKind("a user in MongoDB")
MESSAGE = RecordKind("a message in MongoDB")
NAMESPACE = RecordKind("a namespace's document in MongoDB")
USAGE = RecordKind("a day's usage in MongoDB")


def is_older(found: object) -> bool:
    """Whether a record with this format must be migrated before it is used."""
    return isinstance(found, int) and found < FORMAT
