"""The documents of sessions and users. A field that a document lacks has the default given here."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from memory_store.codec import check_format, dumps, loads
from memory_store.names import Ref, owner_ref
from memory_store.notes.record import Record
from memory_store.policy import Policy, stored_policy
from memory_store.storage.mongo.connection import known_fields


@dataclass(slots=True)
class Versioned:
    """A document that changes by compare-and-set on `revision`. Ids and other free text are JSON text."""

    key: str
    stored: bool = False
    """False for one that MongoDB doesn't have yet."""
    revision: int = 0
    namespace: str = ""
    id: str = ""
    record: str = "{}"
    history: str = "[]"
    """The record's ended notes: apart, so that restoring a session need not fetch them."""
    chore_at: int | None = None
    """When a worker finishes an erasure, should its caller not have. Microseconds, like all times here."""

    @classmethod
    def read(cls, key: str, document: dict[str, Any] | None) -> Self:
        if document is None:
            return cls(key)
        check_format(document.get("format", 1), "a document in MongoDB")
        names = _FIELDS.get(cls) or _FIELDS.setdefault(cls, {f.name for f in fields(cls)})
        return cls(key, True, **known_fields(document, names))

    def notes(self) -> Record:
        return Record.model_validate({**loads(self.record), "history": loads(self.history)})


_FIELDS: dict[type, set[str]] = {}


def record_fields(record: Record) -> dict[str, Any]:
    """The changes that store a record in either kind of document."""
    dumped = record.model_dump(exclude_defaults=True)
    history = dumped.pop("history", ())
    return {"record": dumps(dumped), "history": dumps(history)}


@dataclass(slots=True)
class SessionDoc(Versioned):
    owner: str = ""
    user: str | None = None
    """The owner's key."""
    generation: int = 0
    """How often the session has been deleted. Messages belong to one life."""
    version: int = 0
    """Rises with every erasure."""
    last_seq: int = 0
    created: int = 0
    active: int = 0
    expires: int | None = None
    policy: str = ""
    """That of the client that last appended with one."""
    fixed_policy: str = ""
    encoding: str = ""
    pins: str = "{}"
    copies: list[str] | None = None
    """Ids of the owner's notes that this session shows. None until it has first looked."""
    former_copies: list[str] | None = None
    """Those before the last change. Redis shows them until it is published, so erasures look here too."""
    profiled: int = 0
    """The last seq that has been read for the owner's notes."""
    profiled_part: list[int] = field(default_factory=list)
    """Of a message too long for one batch: its seq, the owner's `erasures` then, and the characters read."""
    profile_wanted: int = 0
    """Up to this seq, that reading doesn't wait for the session to be idle."""
    indexed: int = 0
    """The last seq in the search index."""
    usage: dict[str, int] = field(default_factory=dict)
    """Counters of summarizer calls and tokens."""
    rejected: dict[str, int] = field(default_factory=dict)
    """Useless replies in a row from the LLM, by job."""
    erased: list[list[int]] = field(default_factory=list)
    """Seq ranges that hold no message."""
    deleted_ranges: list[list[int]] = field(default_factory=list)
    """Those of them that `delete_messages` erased, until a rewind passes them. No retry brings them back."""
    unpurged: list[list[int]] = field(default_factory=list)
    """Those of `erased` whose text, index entries or user's notes may still be stored."""
    pending_delete: bool = False
    """This life is one that a `delete_user` was called to end."""
    deleted: int = 0
    """Stamp of the last deletion, by the clock of Redis."""
    former_owners: list[list[str]] = field(default_factory=list)
    """Namespace and owner of deleted lives, until the user's notes from them are gone."""

    @property
    def ref(self) -> Ref:
        return Ref(self.key, self.namespace, self.id)

    @property
    def owner_ref(self) -> Ref | None:
        return owner_ref(self.namespace, self.owner) if self.owner else None

    @property
    def current_policy(self) -> Policy:
        return stored_policy(self.fixed_policy or self.policy)


@dataclass(slots=True)
class UserDoc(Versioned):
    erasures: int = 0
    """Rises whenever anything of the user's is erased, which voids what a job has read until then."""
    forgotten: list[str] = field(default_factory=list)
    """Ids of removed notes that sessions may still show."""
    unread: dict[str, int] = field(default_factory=dict)
    """Sessions to read again for notes, by key, and after which seq."""
    turn: tuple[str, int] | None = None
    """The key of the session that an LLM is reading for these notes, and until when at most."""
    deleting: int = 0
    """When `delete_user` began, until it has finished."""
