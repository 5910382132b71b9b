"""The indexes that this process has loaded, as the cache keeps them."""

import time
from collections.abc import Container, Iterable
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from memory_store import ranges
from memory_store.notes.blocklist import Blocklist
from memory_store.search.corpus import Corpus
from memory_store.search.forks import Descent
from memory_store.search.notes import NoteSearch
from memory_store.search.segment import Segment
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.documents import UserDoc
from memory_store.storage.mongo.segments import SegmentInfo

TRUSTED = 60.0
"""Seconds after which MongoDB is asked again whatever the version says: it may have been restored."""
NO_VERSION = -1


@dataclass(slots=True)
class SessionIndex:
    """One session's segments."""

    version: int
    archived: list[Segment]
    pending: list[Segment]
    pending_ids: list[tuple[int, str]]
    """Seqs and ids of the unarchived messages. If Redis loses them, new messages get the same seqs."""
    complete: int
    """Up to this seq, loading again would bring nothing new."""
    lacks_vectors: bool
    checked: float
    left_out: list[ranges.Range] = field(default_factory=list)
    """Seq ranges that were too much for a query to index. They are left to the workers."""

    @property
    def overhead(self) -> int:
        """About the bytes that it takes beside its segments."""
        return 1300 + 200 * len(self.pending_ids)

    def serves(self, version: int, needed: int) -> bool:
        return (
            version == self.version and needed <= self.complete and time.monotonic() - self.checked < TRUSTED
        )


class Visit(NamedTuple):
    """A session that asked, with what its view in Redis said just before."""

    key: str
    version: int
    forgotten: int
    quiet_since: str


@dataclass(slots=True)
class Listing:
    """A user's sessions and notes as their index has them, and what tells which have changed since."""

    transcripts: dict[str, Transcript]
    unsettled: set[str]
    """Keys of the sessions whose index may be behind even if their document does not change again."""
    clock: datetime
    """When nothing had changed yet, by the clock of MongoDB."""
    records: list[UserDoc]
    notes: NoteSearch
    checked: float = field(default_factory=time.monotonic)
    visit: Visit | None = None
    """While that session's view says the same, it can use the index as it is."""

    @property
    def nbytes(self) -> int:
        """An estimate. Parsed notes take several times the room of their JSON."""
        unsettled = filter(None, map(self.transcripts.get, self.unsettled))
        pending = sum(len(row.json) for each in unsettled for row in each.pending)
        notes = sum(len(doc.record) + len(doc.history) for doc in self.records)
        return 2500 * len(self.transcripts) + pending + 8 * notes


@dataclass(slots=True)
class LoadedIndex:
    indexes: dict[str, SessionIndex]
    """By session key, in the order of the corpus."""
    corpus: Corpus
    sources: set[str]
    """Keys of the sessions and of their owner."""
    descents: dict[str, Descent] = field(default_factory=dict)
    """By session key. Empty unless one of several sessions is a fork."""
    private: dict[str, list[ranges.Range]] = field(default_factory=dict)
    """By session key, the seq ranges that no other session may find."""
    blocklist: Blocklist = field(default_factory=Blocklist.of)
    """What has been forgotten or removed in these sessions."""
    forgotten: int = 0
    """For one session: its header's `forgotten`, as it was before `blocklist` was read."""
    withheld: dict[int, bool] = field(default_factory=dict)
    """Whether a passage says anything forgotten, for those that have been checked."""
    listing: Listing | None = None
    keys: list[str] = field(init=False)
    places: dict[str, int] = field(init=False)
    """With `keys`: the sessions' keys in the order of the corpus, and the place of each."""
    lacks_vectors: bool = field(init=False)
    is_partial: bool = field(init=False)
    """Whether any session has messages that are `left_out`."""
    _bytes: int = field(init=False)

    def __post_init__(self) -> None:
        self.keys = list(self.indexes)
        self.places = {key: place for place, key in enumerate(self.keys)}
        self.lacks_vectors = any(index.lacks_vectors for index in self.indexes.values())
        self.is_partial = any(index.left_out for index in self.indexes.values())
        indexes = self.indexes.values()
        unsearched = () if self.corpus.segments else (s for index in indexes for s in index.archived)
        overhead = 4000 + sum(index.overhead for index in indexes)
        self._bytes = self.corpus.nbytes + sum(segment.nbytes for segment in unsearched) + overhead

    def passages(self, key: str, first: int, last: int) -> slice:
        """Those of a seq range of one session."""
        if (place := self.places.get(key)) is None:
            return slice(0)
        start, end = self.corpus.bounds[place : place + 2].tolist()
        return slice(*(start + self.corpus.seqs[start:end].searchsorted([first, last + 1])).tolist())

    def forgetting(self, latest: Blocklist) -> "LoadedIndex":
        """A copy with these subjects as the forgotten ones. A removed sentence stays removed."""
        other = copy(self)
        if latest.subjects != self.blocklist.subjects:
            other.withheld = {}
        other.blocklist = Blocklist(latest.subjects, {**self.blocklist.sentences, **latest.sentences})
        return other

    @property
    def nbytes(self) -> int:
        return self._bytes + (self.listing.nbytes if self.listing else 0)

    def reduced_to(self, touched: Container[str], stored: Iterable[SegmentInfo]) -> "LoadedIndex | None":
        """Of the touched sessions, only these segments. None if nothing is left.

        The result answers no query: it is for `load` to reuse.
        """
        kept = set(stored)

        def reduced(key: str, index: SessionIndex) -> SessionIndex:
            segments = [each for each in index.archived if key not in touched or each.info in kept]
            return SessionIndex(NO_VERSION, segments, [], [], 0, False, 0)

        indexes = {key: reduced(key, index) for key, index in self.indexes.items()}
        if not any(index.archived for index in indexes.values()):
            return None
        return LoadedIndex(indexes, Corpus([[] for _ in indexes]), self.sources)
