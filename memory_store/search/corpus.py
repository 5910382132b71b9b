"""The segments of one or more sessions as one body of passages, with BM25 and exact vector search over it."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_store.language.stems import LANGUAGES, language_term
from memory_store.language.terms import hashes
from memory_store.search.segment import (
    NAMES_A_THING,
    PASSAGE,
    ROLE_BITS,
    ROLES,
    SMALL_TALK,
    TELLS_CHANGE,
    Floats,
    Segment,
    embeddable,
)

Indexes = NDArray[np.intp]

SPANS = ((1, 0), (6, 0), (6, 3), (24, 0), (24, 12))
"""Length and shift of the runs of passages that are scored as documents. Shifted runs overlap the others."""
_CELL = 3
"""Passages in a cell. No longer run starts within a cell, so the scores of runs are kept once for each."""
K1, B = 1.2, 0.75

_MOST_POSTINGS = 20_000
"""A query reads its rarest term, then others up to this many. That bounds its time in a long history."""
_LANGUAGE_TERMS = dict(zip(LANGUAGES, hashes(map(language_term, LANGUAGES)), strict=True))
_CHEAP, _COST = 60, 0.25
"""Tokens up to which a passage counts in full, and the power by which a longer one counts less."""
_TELLS_CHANGE, _NAMES_A_THING = 0.15, 0.3
"""Each adds so much of a passage's score again."""
_CENTRING = np.float32(0.75)
_LOW = np.uint64(0xFFFFFFFF)
_HIGH = np.uint64(32)


class Matches(NamedTuple):
    own: Floats
    """BM25 of each passage."""
    rare: Floats
    """The same with the rarest terms far ahead: they are the ones that name a subject."""
    runs: Floats
    """For each of the other `SPANS`, BM25 of the run that each cell is in."""


class Corpus:
    def __init__(self, sessions: Sequence[Sequence[Segment]]) -> None:
        self.segments = segments = [segment for session in sessions for segment in session]
        table = np.frombuffer(b"".join(segment.passages.tobytes() for segment in segments), PASSAGE)
        self.passages = table
        self.size = size = len(table)
        self.bounds = np.cumsum([0, *(sum(len(s.passages) for s in session) for session in sessions)])
        """Where each session's passages start, and where the last one's end."""
        self.session = np.repeat(np.arange(len(sessions), dtype=np.int32), np.diff(self.bounds))
        self.seqs, self.speakers = table["seq"].copy(), table["speaker"].copy()
        self.asks, self.tells_time = table["asks"].copy(), table["tells_time"].copy()
        names, firsts = np.unique(self.speakers, return_index=True)
        self.names: dict[int, int] = {
            name: at for name, at in zip(names.tolist(), firsts.tolist(), strict=True) if name
        }
        """The term of each speaker's name, and their first passage."""
        traits = np.frombuffer(b"".join(segment.traits for segment in segments), np.uint8)
        self.tells_change, self.small_talk = (traits & TELLS_CHANGE) > 0, (traits & SMALL_TALK) > 0
        self.tokens, self.encodings = table["tokens"].copy(), {segment.encoding for segment in segments}
        days, self.day = np.unique(table["day"], return_inverse=True)
        self.days: list[int] = days.tolist()
        self.group = self.day + len(days) * self.session.astype(np.intp)
        """One number for a session and a day."""
        self.time_order = np.argsort(np.argsort(table["at"], kind="stable"))
        place = np.arange(size) - self.bounds[self.session]
        self.follows = (place > 0).astype(np.float32)
        """1 where the passage before is of the same session."""
        self.openings = np.flatnonzero(table["start"] == 0)
        """The first passage of each message."""
        self.is_part = ~table["whole"]
        self.beside_long = np.convolve(self.is_part, [1, 1, 1])[1:-1] > 0 if size else self.is_part
        """Whether it, or the passage on either side of it, is part of a long message."""
        self._roles = (traits & ROLE_BITS).astype(np.intp)
        self._brevity = _brevity(self._roles, self.tokens, self.openings)
        self._brevities: dict[float, Floats] = {}
        worth = (1 + _TELLS_CHANGE * self.tells_change) * (1 + _NAMES_A_THING * (traits & NAMES_A_THING > 0))
        self.worth = (worth * np.maximum(self.tokens / _CHEAP, 1) ** -_COST).astype(np.float32)
        """A factor for any query. Of two equal matches, the shorter leaves room for more."""

        sizes = [len(segment.passages) for segment in segments]
        segment = np.repeat(np.arange(len(segments)), sizes)
        ends = np.cumsum(table["bytes"], dtype=np.int64)
        ends -= np.cumsum([0, *(len(each.lines) for each in segments)])[segment]
        self._lines = np.array([segment, ends - table["bytes"], ends], np.int32)
        self._texts = [each.lines for each in segments]

        # Term and passage in one number, so that one sort inverts the index.
        postings = np.concatenate([np.empty(0, np.uint32), *(s.terms for s in segments)]).astype(np.uint64)
        postings <<= _HIGH
        postings |= np.repeat(np.arange(size, dtype=np.uint64), table["terms"])
        postings.sort()
        self._postings = postings
        self.languages = [name for name, term in _LANGUAGE_TERMS.items() if len(self.occurrences(term))]

        starts = np.array([(place == 0) | ((place + shift) % length == 0) for length, shift in SPANS])
        self._documents = (np.cumsum(starts) - 1).reshape(len(SPANS), size)
        """For each of `SPANS`, the document that each passage is in."""
        opens_cell = place % _CELL == 0
        self.cell = np.cumsum(opens_cell) - 1
        self._runs = self._documents[1:].compress(opens_cell, axis=1)
        self._counts = starts.sum(axis=1).tolist()
        lengths = np.bincount(self._documents.ravel(), np.tile(table["terms"], len(SPANS)))
        means = max(len(postings), 1) / np.maximum(self._counts, 1)
        self._damping = (K1 * (1 - B + B * lengths / np.repeat(means, self._counts))).astype(np.float32)

        self._rarity: Floats | None = None
        sums = [segment.vectors.sum(axis=0) for segment in segments if segment.vectors is not None]
        centre = np.sum([each for each in sums if len(each) == len(sums[-1])] or [[]], axis=0)
        self._centre: Floats = centre / (np.linalg.norm(centre) or 1)

    @property
    def nbytes(self) -> int:
        arrays = (value for value in vars(self).values() if isinstance(value, np.ndarray))
        return sum(array.nbytes for array in arrays) + sum(segment.nbytes for segment in self.segments)

    def lines(self, indexes: Indexes) -> list[bytes]:
        texts, places = self._texts, self._lines.take(indexes, axis=1).tolist()
        return [texts[segment][start:end] for segment, start, end in zip(*places, strict=True)]

    def line(self, index: int) -> str:
        return self.lines(np.array([index]))[0].decode()

    def bm25(self, terms: Mapping[int, float], without: range = range(0)) -> Matches:
        """Terms have weights. Their occurrences in the passages `without` don't count."""
        found, boosts = self._rarest(terms, without)
        if not found:
            return Matches(*(np.zeros(n, np.float32) for n in (self.size, self.size, self._runs.shape)))
        documents = self._documents.take(np.concatenate(found), axis=1).ravel()
        # Where each term starts, in each of the spans; then the end.
        firsts = list(accumulate([len(each) for each in found] * len(SPANS), initial=0))
        # A run of one term in one document is a posting, and the run's length its frequency.
        opens = np.empty(len(documents) + 1, bool)
        np.not_equal(documents[1:], documents[:-1], out=opens[1:-1])
        opens[firsts] = True
        starts = opens.nonzero()[0]
        frequency, document = (starts[1:] - starts[:-1]).astype(np.float32), documents[starts[:-1]]
        spreads = [end - start for start, end in pairwise(starts.searchsorted(firsts).tolist())]
        idf = [
            boost * math.log(1 + (total - spread + 0.5) / (spread + 0.5))
            for spread, (total, boost) in zip(spreads, product(self._counts, boosts), strict=True)
        ]
        idfs = np.array(idf).repeat(spreads)
        weights = idfs * (frequency / (frequency + self._damping.take(document)))
        scores = np.bincount(document, weights, len(self._damping)).astype(np.float32)
        single = slice(sum(spreads[: len(found)]))
        rare = np.bincount(document[single], weights[single] * idfs[single] ** 2, self.size)
        return Matches(scores[: self.size], rare.astype(np.float32), scores.take(self._runs))

    def occurrences(self, term: int) -> Indexes:
        """The passage of each."""
        key = np.uint64(term) << _HIGH
        return self._between(*np.searchsorted(self._postings, [key, key | _LOW]))

    def brevity(self, power: float) -> Floats:
        """For each passage, from 0 to 1: the user's mean message length over that of its role, to a power."""
        if power not in self._brevities:
            self._brevities[power] = (self._brevity**power).take(self._roles)
        return self._brevities[power]

    def has(self, term: int, without: range) -> bool:
        """Whether it occurs outside these passages."""
        cuts = np.array([0, without.start, without.stop, _LOW], np.uint64) | np.uint64(term << 32)
        start, gap, resume, end = self._postings.searchsorted(cuts).tolist()
        return bool(start < gap or resume < end)

    def rarity(self) -> Floats:
        """From 0 to 1, how unusual the terms of each passage are: it tells news from routine."""
        if self._rarity is None:
            counts = np.unique(self._postings >> _HIGH, return_counts=True)[1]
            weights = np.repeat(np.log1p(self.size / counts) ** 2, counts)
            sums = np.bincount((self._postings & _LOW).astype(np.intp), weights, self.size)
            means = sums / (self.passages["terms"] + 3.0)
            self._rarity = (means / (means.max(initial=0) or 1)).astype(np.float32)
        return self._rarity

    def _between(self, start: int, end: int) -> Indexes:
        return (self._postings[start:end] & _LOW).astype(np.intp)

    def _rarest(self, terms: Mapping[int, float], without: range) -> tuple[list[Indexes], list[float]]:
        """The occurrences and weights of the rarest terms, up to `_MOST_POSTINGS`."""
        keys = np.array(list(terms), np.uint64) << _HIGH
        cuts = np.array([[0], [without.start], [without.stop], [_LOW]], np.uint64)
        places = zip(*self._postings.searchsorted(keys | cuts).tolist(), terms.values(), strict=True)
        found: list[Indexes] = []
        boosts, left = [], _MOST_POSTINGS
        for start, gap, resume, end, boost in sorted(places, key=lambda t: t[3] - t[0]):
            left -= end - start
            if found and left < 0:
                break
            if start < gap or resume < end:
                before = self._between(start, gap if gap < resume else end)
                found.append(np.append(before, self._between(resume, end)) if gap < resume < end else before)
                boosts.append(boost)
        return found, boosts

    def similarity(self, vector: Floats) -> Floats:
        """The cosine of each passage with the vector; NaN for a passage that has no such vector."""
        if len(self._centre) == len(vector):
            # Take out most of the mean direction: it is common to all passages, so it can't rank them.
            vector = (vector - _CENTRING * (vector @ self._centre) * self._centre).astype(np.float32)
        cosines, start = np.full(self.size, np.nan, np.float32), 0
        for segment in self.segments:
            end = start + len(segment.passages)
            if segment.vectors is not None and segment.vectors.shape[1] == len(vector):
                cosines[start:end][embeddable(segment.passages)] = segment.vectors @ vector
            start = end
        return cosines


def _brevity(roles: Indexes, tokens: NDArray[np.uint16], openings: Indexes) -> Floats:
    """For each role."""
    messages = np.bincount(roles[openings], minlength=len(ROLES))
    lengths = np.bincount(roles, tokens, len(ROLES)) / np.maximum(messages, 1)
    users = lengths[ROLES.index("user")] or np.inf
    by_role: Floats = np.minimum(users / np.maximum(lengths, 1), 1).astype(np.float32)
    return by_role
