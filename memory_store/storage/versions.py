"""The format version of each kind of stored record.

A new field needs no new version, since a record keeps the fields that a release doesn't know. A version rises
only when an older release would misread the record. That release then refuses it, and leaves it as it is.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from memory_store.codec import loads
from memory_store.errors import Damaged, Unreadable
from memory_store.formats import Message
from memory_store.formats.message import has_role_and_content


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


STATE = RecordKind("a session in Redis", 2)
"""Covers the session's header and window too, which are only ever read with its state."""
BATCH = RecordKind("an append in Redis", 2)
SESSION = RecordKind("a session in MongoDB", 2)
"""A session takes version 2 with its agent: an older release would show its messages to other agents."""
USER = RecordKind("a user in MongoDB", 1)
MESSAGE = RecordKind("a message in MongoDB", 2)
REFUSED = RecordKind("a refused message in MongoDB", 1)
SEGMENT = RecordKind("a search index in MongoDB", 1)
USAGE = RecordKind("a day's usage in MongoDB", 1)

_FIRST_POLICY_FIELDS = frozenset(
    "strategy max_tokens reserve compress_at max_rounds max_messages keep_rounds summary_tokens "  # noqa: SIM905
    "memory_role encoding retention".split()
)


def for_messages(messages: Iterable[Message]) -> int:
    """The version of a state, append or message with these: 2 with a Gemini content or a Responses item."""
    return 1 if all(map(has_role_and_content, messages)) else 2


@lru_cache(maxsize=256)
def for_policy(text: str) -> int:
    """The version of a state with this policy: 2 with a field that the first release would fail on."""
    return 1 if _FIRST_POLICY_FIELDS.issuperset(loads(text or "{}")) else 2
