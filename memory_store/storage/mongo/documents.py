"""The documents of sessions and users. A field that a document lacks has the default given here."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, get_type_hints

import msgspec
from pydantic import ValidationError

from memory_store.codec import loads
from memory_store.errors import Damaged
from memory_store.names import GROUP, Ref, UserRef
from memory_store.notes.pages import with_pages
from memory_store.notes.record import Note, Record
from memory_store.policy import Policy, adds_user_notes, stored_policy, with_sticky
from memory_store.storage import versions
from memory_store.storage.mongo.connection import stored_name
from memory_store.storage.mongo.session_parts import Compaction, Erasure, Fork, Tally, UserMemory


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
    oldest: int = 0
    """When the oldest of its messages and notes was said, or 0 if that is unknown: see `erasure.aging`."""

    kind: ClassVar[versions.RecordKind]

    @classmethod
    def read(cls, key: str, document: dict[str, Any] | None, *, salvage: bool = False) -> Self:
        """With `salvage`, a field of the wrong type has its default, where it would raise `Damaged`."""
        if document is None:
            return cls(key)
        if not salvage:
            cls.kind.check(document.get("format", 1))
        doc, known = cls(key, True), _stored_fields(cls)  # type: ignore[arg-type]  # a class is hashable
        for name in known.keys() & document.keys():
            part, attribute, annotation = known[name]
            try:
                setattr(
                    getattr(doc, part) if part else doc,
                    attribute,
                    msgspec.convert(document[name], annotation),
                )
            except msgspec.ValidationError:
                if not salvage:
                    raise Damaged(f"{cls.kind.name} is damaged: {attribute} has the wrong type") from None
        return doc

    def notes(self) -> Record:
        try:
            return Record.model_validate({**loads(self.record), "history": loads(self.history)})
        except (ValidationError, TypeError):
            raise Damaged(f"{self.kind.name} is damaged: its notes are not readable") from None


@cache
def _stored_fields(kind: type, part: str = "") -> dict[str, tuple[str, str, Any]]:
    """By stored name: the part of the document that has the field, if any; its name there; and its type."""
    found: dict[str, tuple[str, str, Any]] = {}
    types = get_type_hints(kind)
    for name in (
        each.name for each in fields(kind) if each.name not in ("key", "stored", "loaded", "parsed")
    ):
        if is_dataclass(types[name]):
            found |= _stored_fields(types[name], name)
        else:
            found[stored_name(name)] = part, name, types[name]
    return found


@dataclass(slots=True)
class SessionDoc(Versioned):
    kind = versions.SESSION

    owner: str = ""
    """A user's id, `GROUP`, or empty while the session is neither a user's nor a group."""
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
    metadata: str = "{}"
    metadata_hashes: list[str] = field(default_factory=list)
    """One for each key with its value, by which the session is found: see `session.metadata`."""
    indexed: int = 0
    """The last seq in the search index."""
    tally: Tally = field(default_factory=Tally)

    compaction: Compaction = field(default_factory=Compaction)
    user_memory: UserMemory = field(default_factory=UserMemory)
    erasure: Erasure = field(default_factory=Erasure)
    fork: Fork = field(default_factory=Fork)

    @property
    def ref(self) -> Ref:
        return Ref(self.key, self.namespace, self.id)

    @property
    def shown_revision(self) -> int:
        """The oldest revision that Redis may show."""
        unshown = self.compaction.unshown
        return unshown.shown if unshown and unshown.latest == self.revision else self.revision

    @property
    def is_group(self) -> bool:
        return self.owner == GROUP

    @property
    def owner_ref(self) -> UserRef | None:
        """The owner, as this session's agent knows them."""
        return self.user_ref(self.owner) if self.owner and not self.is_group else None

    def user_ref(self, user: str) -> UserRef:
        """The user with this id, as this session's agent knows them."""
        return UserRef(self.namespace, user, self.agent)

    @property
    def scopes(self) -> list[UserRef]:
        """The owner's records that may have notes from this session: its agent's, and its former agents'."""
        if not (owner := self.owner_ref):
            return []
        former = (owner._replace(agent=each.agent) for each in self.user_memory.hand_overs)
        return list(dict.fromkeys([owner, *former]))

    @property
    def handed_over(self) -> int:
        """The last seq that was said to a former agent, or 0."""
        return self.user_memory.hand_overs[-1].last if self.user_memory.hand_overs else 0

    def before_hand_over(self, seq: int) -> "SessionDoc | None":
        """If the message was said to a former agent, the session with that agent and its last message."""
        former = next((each for each in self.user_memory.hand_overs if seq <= each.last), None)
        return former and replace(self, agent=former.agent, last_seq=former.last)

    @property
    def readable_scope(self) -> UserRef | None:
        """The same, unless the policy hides what is known of them."""
        return None if self.current_policy.user_memory == "off" else self.owner_ref

    @property
    def writable_scope(self) -> UserRef | None:
        """The same, if this session is read for their notes."""
        return self.owner_ref if adds_user_notes(self.current_policy) else None

    @property
    def adds_user_notes(self) -> bool:
        """Whether it is read for its owner's notes, or for those of its speakers."""
        return bool(self.owner) and adds_user_notes(self.current_policy)

    def policy_after(self, appended: str = "") -> str:
        """Which policy wins: the one from `configure`, else the newest that an append brought."""
        return self.fixed_policy or with_sticky(appended, self.policy)

    @property
    def current_policy(self) -> Policy:
        return stored_policy(self.policy_after())


class ReadingTurn(NamedTuple):
    """The session that an LLM is reading for a user's notes."""

    session: str
    until: int


class PageRef(NamedTuple):
    """A page of a user's notes: see `note_pages`."""

    id: str
    notes: int
    current: int


@dataclass(slots=True)
class UserDoc(Versioned):
    kind = versions.USER

    pages: list[PageRef] = field(default_factory=list)
    """The oldest first."""
    loaded: dict[str, list[Note]] = field(default_factory=dict)
    """The notes of the pages that were read with the document."""
    parsed: Record | None = field(default=None, init=False, compare=False, repr=False)
    """The document's own notes, once they have been asked for."""
    agent: str = ""
    user: str | None = None
    """In an agent's record: the key of the user's shared one."""
    erasures: int = 0
    """Rises whenever anything of the user's is erased. A job that read the older value discards its work."""
    forgotten: list[str] = field(default_factory=list)
    """Ids of removed notes that sessions may still show."""
    dropped: list[str] = field(default_factory=list)
    """Ids of the notes that last made way for newer ones. Sessions may still show these, and earlier ones."""
    removed_at: int = 0
    """When Redis was last told of a removal, by its clock. One that comes back older is told again."""
    unread: dict[str, int] = field(default_factory=dict)
    """Sessions to read again for notes, by key, and after which seq."""
    turn: ReadingTurn | None = None
    deleting: int = 0
    """When `delete_user` began, until it has finished."""

    def notes(self) -> Record:
        """The notes in the document, and in those of its pages that are loaded."""
        record = self.parsed = self.parsed or Versioned.notes(self)
        pages = [self.loaded[page.id] for page in self.pages if page.id in self.loaded]
        return with_pages(record, pages) if pages else record
