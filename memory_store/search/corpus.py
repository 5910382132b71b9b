"""The segments of one or more sessions as one body of passages, with BM25 and exact vector search over it."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise, product

import numpy as np
from numpy.typing import NDArray

from memory_store.search.segment import PASSAGE, Floats, Segment, embeddable

Indexes = NDArray[np.intp]

SPANS = ((1, 0), (6, 0), (6, 3), (24, 0), (24, 12))
"""Length and shift of the runs of passages that are scored as documents. Shifted runs overlap the others."""
K1, B = 1.2, 0.75

_MOST_POSTINGS = 20_000
"""A query reads its rarest term, then others up to this many. That bounds its time in a long history."""
_CENTRING = np.float32(0.75)
_LOW = np.uint64(0xFFFFFFFF)
_HIGH = np.uint64(32)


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
        self.names: set[int] = set(np.unique(self.speakers).tolist()) - {0}
        self.tokens, self.encodings = table["tokens"].copy(), {segment.encoding for segment in segments}
        days, self.day = np.unique(table["day"], return_inverse=True)
        self.days: list[int] = days.tolist()
        self.group = self.day + len(days) * self.session.astype(np.intp)
        """One number for a session and a day."""
        self.time_order = np.argsort(np.argsort(table["at"], kind="stable"))
        place = np.arange(size) - self.bounds[self.session]
        self.follows = (place > 0).astype(np.float32)
        """1 where the passage before is of the same session."""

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

        starts = np.array([(place == 0) | ((place + shift) % length == 0) for length, shift in SPANS])
        self._documents = (np.cumsum(starts) - 1).reshape(len(SPANS), size)
        """For each of `SPANS`, the document that each passage is in."""
        self._counts = starts.sum(axis=1).tolist()
        lengths = np.bincount(self._documents.ravel(), np.tile(table["terms"], len(SPANS)))
        means = max(len(postings), 1) / np.maximum(self._counts, 1)
        self._lengths = (lengths / np.repeat(means, self._counts)).astype(np.float32)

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

    def bm25(self, terms: Mapping[int, float]) -> Floats:
        """For each of `SPANS`, the score of the document that each passage is in. Terms have weights."""
        found, boosts = self._rarest(terms)
        if not found:
            return np.zeros(self._documents.shape, np.float32)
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
        weights = np.array(idf).repeat(spreads)
        weights *= frequency / (frequency + K1 * (1 - B + B * self._lengths[document]))
        scores = np.bincount(document, weights, len(self._lengths)).astype(np.float32)
        by_passage: Floats = scores.take(self._documents)
        return by_passage

    def occurrences(self, term: int) -> Indexes:
        """The passage of each."""
        key = np.uint64(term) << _HIGH
        return self._between(*np.searchsorted(self._postings, [key, key | _LOW]))

    def _between(self, start: int, end: int) -> Indexes:
        return (self._postings[start:end] & _LOW).astype(np.intp)

    def _rarest(self, terms: Mapping[int, float]) -> tuple[list[Indexes], list[float]]:
        """The occurrences and weights of the rarest terms, up to `_MOST_POSTINGS`."""
        keys = np.array(list(terms), np.uint64) << _HIGH
        starts, ends = self._postings.searchsorted([keys, keys | _LOW]).tolist()
        found: list[Indexes] = []
        boosts, left = [], _MOST_POSTINGS
        for start, end, boost in sorted(
            zip(starts, ends, terms.values(), strict=True), key=lambda t: t[1] - t[0]
        ):
            left -= end - start
            if found and left < 0:
                break
            if start < end:
                found.append(self._between(start, end))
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
