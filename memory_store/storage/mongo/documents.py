"""The documents of sessions and users. A field that a document lacks has the default given here."""

from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import ValidationError

from memory_store.codec import dumps, loads
from memory_store.errors import Damaged
from memory_store.names import Ref, UserRef
from memory_store.notes.record import Record
from memory_store.policy import Policy, adds_user_notes, stored_policy, with_sticky
from memory_store.storage import versions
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

    kind: ClassVar[versions.RecordKind]

    @classmethod
    def read(cls, key: str, document: dict[str, Any] | None, *, salvage: bool = False) -> Self:
        """With `salvage`, a field of the wrong type has its default, where it would raise `Damaged`."""
        if document is None:
            return cls(key)
        types = _types(cls)  # type: ignore[arg-type]  # mypy takes the class for unhashable
        values = known_fields(document, types)
        sound: dict[str, Any] = {
            name: value for name, value in values.items() if isinstance(value, types[name])
        }
        if not salvage:
            cls.kind.check(document.get("format", 1))
            if damaged := values.keys() - sound:
                raise Damaged(f"{cls.kind.name} is damaged: {min(damaged)} has the wrong type")
        return cls(key, True, **sound)

    def notes(self) -> Record:
        try:
            return Record.model_validate({**loads(self.record), "history": loads(self.history)})
        except (ValidationError, TypeError):
            raise Damaged(f"{self.kind.name} is damaged: its notes are not readable") from None


@cache
def _types(kind: type[Versioned]) -> dict[str, type]:
    """The type of each field's default. Any value passes for a field whose default is None."""
    blank = asdict(kind(""))
    return {name: object if value is None else type(value) for name, value in blank.items()}


def user_fields(user: UserRef) -> dict[str, Any]:
    """The changes that say whose record a user's document is."""
    names = {"namespace": user.namespace, "id": user.id}
    return names | {"agent": user.agent, "user": user.shared.key} if user.agent else names


def record_fields(record: Record) -> dict[str, Any]:
    """The changes that store a record in either kind of document."""
    dumped = record.model_dump(exclude_defaults=True)
    history = dumped.pop("history", ())
    return {"record": dumps(dumped), "history": dumps(history)}


@dataclass(slots=True)
class SessionDoc(Versioned):
    kind = versions.SESSION

    owner: str = ""
    user: str | None = None
    """The key of the owner's shared record."""
    agent: str = ""
    generation: int = 0
    """How often the session has been deleted. Messages belong to one generation."""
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
    """Those before the last change. Redis shows them until the next rebuild, so erasures look here too."""
    profiled: int = 0
    """The last seq that has been read for the owner's notes."""
    profiled_part: list[int] = field(default_factory=list)
    """Of a message too long for one batch: its seq, the owner's `erasures` then, and the characters read."""
    profiled_scene: list[Any] = field(default_factory=list)
    """What the messages up to a seq mean for the next, such as a role-play. It holds no text."""
    profile_wanted: int = 0
    """Set by `flush`: messages up to this seq are read for the owner's notes without waiting for idleness."""
    indexed: int = 0
    """The last seq in the search index."""
    unshown: list[int] = field(default_factory=list)
    """Two revisions. From one to the other there are only steps of a compaction, which Redis may skip."""
    searched: list[list[Any]] = field(default_factory=list)
    """What `Transcript.newest` need not read again: a generation, what was sought, and a range without it."""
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
    private: list[list[int]] = field(default_factory=list)
    """Seq ranges that stay out of the owner's memory for good: see `session.private`."""
    lineage: list[list[Any]] = field(default_factory=list)
    """Of a fork: the key, the generation and the last shared seq of each session that it descends from."""
    copying: bool = False
    """It is a fork whose messages are still being copied."""
    pending_delete: bool = False
    """Set when `delete_user` starts, so that a worker finishes the deletion if the caller dies."""
    deleted: int = 0
    """Stamp of the last deletion, by the clock of Redis."""
    former_owners: list[list[str]] = field(default_factory=list)
    """Namespace and owner of deleted generations, until the user's notes from them are gone."""
    former_scopes: list[list[str]] = field(default_factory=list)
    """Likewise, with the agent: records that have notes from this session, which must no longer have any."""

    @property
    def ref(self) -> Ref:
        return Ref(self.key, self.namespace, self.id)

    @property
    def shown_revision(self) -> int:
        """The oldest revision that Redis may show."""
        return self.unshown[0] if self.unshown[1:] == [self.revision] else self.revision

    @property
    def owner_ref(self) -> UserRef | None:
        """The owner, as this session's agent knows them."""
        return UserRef(self.namespace, self.owner, self.agent) if self.owner else None

    @property
    def readable_scope(self) -> UserRef | None:
        """The same, unless the policy hides what is known of them."""
        return None if self.current_policy.user_memory == "off" else self.owner_ref

    @property
    def writable_scope(self) -> UserRef | None:
        """The same, if this session is read for their notes."""
        return self.owner_ref if adds_user_notes(self.current_policy) else None

    def policy_after(self, appended: str = "") -> str:
        """Which policy wins: the one from `configure`, else the newest that an append brought."""
        return self.fixed_policy or with_sticky(appended, self.policy)

    @property
    def current_policy(self) -> Policy:
        return stored_policy(self.policy_after())


@dataclass(slots=True)
class UserDoc(Versioned):
    kind = versions.USER

    agent: str = ""
    user: str | None = None
    """In an agent's record: the key of the user's shared one."""
    erasures: int = 0
    """Rises whenever anything of the user's is erased. A job that read the older value discards its work."""
    forgotten: list[str] = field(default_factory=list)
    """Ids of removed notes that sessions may still show."""
    unread: dict[str, int] = field(default_factory=dict)
    """Sessions to read again for notes, by key, and after which seq."""
    turn: tuple[str, int] | None = None
    """The key of the session that an LLM is reading for these notes, and until when at most."""
    deleting: int = 0
    """When `delete_user` began, until it has finished."""
