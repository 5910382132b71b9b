"""The parts of a session's document, one for each job that keeps its progress there.

MongoDB holds their fields side by side in the one document, and a named tuple as an array.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from memory_store.names import UserRef
from memory_store.ranges import Range


class FormerOwner(NamedTuple):
    namespace: str
    owner: str
    """Empty if the session had none."""


@dataclass(slots=True)
class Erasure:
    """What has been erased, and the journal from which a worker finishes an erasure if its caller dies."""

    erased: list[Range] = field(default_factory=list)
    """Seq ranges that hold no message."""
    deleted_ranges: list[Range] = field(default_factory=list)
    """The ranges that `delete_messages` erased, until a rewind passes them. No retry brings them back."""
    unpurged: list[Range] = field(default_factory=list)
    """The erased ranges whose text, index entries or user's notes may still be stored."""
    pending_delete: bool = False
    """Set when `delete_user` starts."""
    deleted: int = 0
    """Stamp of the last deletion, by the clock of Redis."""
    former_owners: list[FormerOwner] = field(default_factory=list)
    """The owners of deleted generations, until their notes from this session are gone."""
    former_scopes: list[UserRef] = field(default_factory=list)
    """Further records of users, such as an agent's, that must lose their notes from this session."""


class Ancestor(NamedTuple):
    """A session that a fork descends from."""

    key: str
    generation: int
    last: int
    """The last seq that the fork shares with it."""


@dataclass(slots=True)
class Fork:
    lineage: list[Ancestor] = field(default_factory=list)
    """From the oldest ancestor to the parent. Empty unless the session is a fork."""
    copying: bool = False
    """The parent's messages are still being copied."""


class PartlyRead(NamedTuple):
    """A message that is too long for one batch."""

    seq: int
    erasures: int
    """The owner's count at the time. After another erasure, the message is read from its start."""
    characters: int


class StoredVoice(NamedTuple):
    """Whose words the next message may be, as far as the earlier ones tell. It holds no text."""

    seq: int
    version: int
    """With `seq`: it is valid only after this message, and until the next erasure."""
    playing: bool
    awaited: bool
    borrowed: bool
    speakers: tuple[str, ...]
    players: tuple[str, ...] = ()


class HandOver(NamedTuple):
    """The messages up to `last`, and after the hand-over before, were said to this agent."""

    agent: str
    """Empty if the session had none."""
    last: int


@dataclass(slots=True)
class UserMemory:
    """What the session has given to its owner's notes, and which of those it shows."""

    shown_notes: list[str] | None = None
    """Ids of the owner's notes that it shows: see `session.user_notes`. None until it has first looked."""
    private: list[Range] = field(default_factory=list)
    """Seq ranges that stay out of the owner's memory for good: see `session.private`."""
    hand_overs: list[HandOver] = field(default_factory=list)
    """The session's former agents, in order: see `session.hand_over`."""
    profiled: int = 0
    """The last seq that has been read for the owner's notes."""
    profiled_part: PartlyRead | None = None
    profiled_voice: StoredVoice | None = None
    profile_wanted: int = 0
    """Set by `flush`: messages up to this seq are read without waiting for idleness. Then it is cleared."""
    borrowed_from: list[str] = field(default_factory=list)
    """Keys of the sessions that `Note.borrowed` has named, so that an erasure there finds this one."""


Totals = Mapping[str, tuple[int, int]]
"""Messages and their tokens, by stored kind."""


class Tally(NamedTuple):
    """The totals of the messages up to a seq, less those of some erased ranges. See `session.tally`."""

    through: int = 0
    erased: tuple[Range, ...] = ()
    totals: Totals = {}  # noqa: RUF012  # never changed in place


class Unshown(NamedTuple):
    """Revisions that hold only steps of a running compaction.

    A rebuild reads the whole window, so Redis is not rebuilt for each step. Any other change to the document
    raises its revision past `latest`, and Redis is then behind as usual.
    """

    shown: int
    """The revision before those steps, which Redis may go on showing."""
    latest: int


class Searched(NamedTuple):
    """A seq range that lacks what `Transcript.newest` sought, and so need not be read again."""

    generation: int
    sought: str
    first: int
    last: int


@dataclass(slots=True)
class Compaction:
    summary: str | None = None
    """The text of the record's summary, so that a listing need not fetch the record."""
    calibration: str = ""
    """A `Calibration`, which says how much of the budget the provider's count leaves."""
    unshown: Unshown | None = None
    searched: list[Searched] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)
    """Counters of summarizer calls and tokens."""
    rejected: dict[str, int] = field(default_factory=dict)
    """Useless replies in a row from the LLM, by job."""
