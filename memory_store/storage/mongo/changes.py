"""Changes to the documents of sessions and users: new values by field, where None removes the field.

documents.py and session_parts.py explain the fields.
"""

from collections.abc import Sequence
from typing import TypedDict

from memory_store.codec import dumps
from memory_store.names import UserRef
from memory_store.notes.record import Record
from memory_store.ranges import Range
from memory_store.storage.mongo.documents import PageRef, ReadingTurn
from memory_store.storage.mongo.session_parts import (
    Ancestor,
    FormerOwner,
    HandOver,
    PartlyRead,
    Searched,
    StoredVoice,
    Tally,
    Unshown,
)


class RecordChanges(TypedDict, total=False):
    """The notes, which both kinds of document have."""

    record: str | None
    history: str | None
    summary: str | None


class _Common(RecordChanges, total=False):
    namespace: str | None
    id: str | None
    user: str | None
    agent: str | None
    chore_at: int | None
    oldest: int | None


class SessionChanges(_Common, total=False):
    owner: str | None
    generation: int
    version: int
    last_seq: int
    created: int
    active: int
    expires: int | None
    policy: str | None
    fixed_policy: str | None
    encoding: str | None
    pins: str | None
    metadata: str | None
    metadata_hashes: Sequence[str] | None
    indexed: int
    tally: Tally

    erased: Sequence[Range]
    deleted_ranges: Sequence[Range]
    unpurged: Sequence[Range]
    pending_delete: bool
    deleted: int
    former_owners: Sequence[FormerOwner]
    former_scopes: Sequence[UserRef] | None

    lineage: Sequence[Ancestor]
    copying: bool | None

    shown_notes: Sequence[str]
    private: Sequence[Range]
    hand_overs: Sequence[HandOver] | None
    profiled: int
    profiled_part: PartlyRead | None
    profiled_voice: StoredVoice
    profile_wanted: int
    borrowed_from: Sequence[str] | None

    calibration: str | None
    unshown: Unshown | None
    searched: Sequence[Searched] | None
    usage: dict[str, int]
    rejected: dict[str, int]


class UserChanges(_Common, total=False):
    pages: Sequence[PageRef] | None
    erasures: int
    forgotten: Sequence[str] | None
    dropped: Sequence[str] | None
    removed_at: int
    unread: dict[str, int] | None
    turn: ReadingTurn | None
    deleting: int | None


class Counters(TypedDict, total=False):
    """The values that a session's counters must still have for a write to apply."""

    generation: int
    version: int
    last_seq: int
    profiled: int
    profile_wanted: int


def user_fields(user: UserRef) -> UserChanges:
    """The changes that say whose record a user's document is."""
    names: UserChanges = {"namespace": user.namespace, "id": user.id}
    return {**names, "agent": user.agent, "user": user.shared.key} if user.agent else names


def record_fields(record: Record) -> RecordChanges:
    """The changes that store a record in either kind of document."""
    dumped = record.model_dump(exclude_defaults=True)
    history = dumped.pop("history", ())
    summary = dumps(record.summary.text) if record.summary else None
    return {"record": dumps(dumped), "history": dumps(history), "summary": summary}
