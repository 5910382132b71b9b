"""What a migration is, and what its hooks are given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from memory_store.storage.mongo.connection import Connection, Document
from memory_store.storage.redis.work import Work

MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
"""What a hook may raise on a record that no release wrote. The record then counts as damaged."""


class Database(NamedTuple):
    """The rest of what is stored, for a hook that must reach beyond its own document."""

    mongo: Connection
    """Wrap each call of the driver in `guarded`. The hook as a whole has no time limit."""
    work: Work


@dataclass(slots=True)
class LiveSession:
    """What Redis holds of a session, apart from its unarchived appends."""

    state: dict[str, Any]
    window: bytes


DocumentHook = Callable[[Database, Document], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Migration:
    """One named change to what is stored, with a hook for each kind of record that it changes.

    A hook gets the record under its stored names, and edits it in place. The record is saved once, after all
    its migrations, by compare-and-set. So it is either wholly old or wholly new.

    A `session` or `user` hook may also write to other collections, for example to move data out of its
    document. Those writes come before the save, so a crash loses nothing, and the hook simply runs again. Two
    processes may run it at once, and one may be late: make each write safe to repeat, and conditional on the
    old value where it could undo a later change. Code that reads the other collection must first get the
    session's or the user's document, since that is what runs the hook.
    """

    name: str
    format: int
    """It is applied to records of a lower format than this."""
    session: DocumentHook | None = None
    user: DocumentHook | None = None
    live: Callable[[LiveSession], None] | None = None
    append: Callable[[list[Any]], None] | None = None
    """Gets the JSON array of an unarchived append, which is saved in its new form when it is archived."""
