"""The segments of one or more sessions as one body of passages, with BM25 and exact vector search over it."""

from collections.abc import Mapping, Sequence

import numpy as np
from bm25s.scoring import _score_idf_lucene, _score_tfc_lucene
from numpy.typing import NDArray

from memory_store.search.segment import PASSAGE, Floats, Segment, embeddable

SPANS = ((1, 0), (6, 0), (6, 3), (24, 0), (24, 12))
"""Length and shift of the runs of passages that are scored as documents. Shifted runs bridge the cuts."""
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
        self.days, self.day = np.unique(table["day"], return_inverse=True)
        place = np.arange(size) - self.bounds[self.session]
        self.follows = (place > 0).astype(np.float32)
        """1 where the passage before is of the same session."""

        sizes = [len(segment.passages) for segment in segments]
        self._segment = np.repeat(np.arange(len(segments), dtype=np.int32), sizes)
        self._line_ends = np.cumsum(table["bytes"], dtype=np.int64)
        self._line_ends -= np.cumsum([0, *(len(segment.lines) for segment in segments)])[self._segment]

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
    def bytes(self) -> int:
        arrays = (value for value in vars(self).values() if isinstance(value, np.ndarray))
        return sum(array.nbytes for array in arrays) + sum(segment.bytes for segment in self.segments)

    def line(self, index: int) -> tuple[str, str]:
        """A passage's line, and the encoding that it was counted in."""
        segment, end = self.segments[self._segment[index]], int(self._line_ends[index])
        return segment.lines[end - int(self.passages["bytes"][index]) : end].decode(), segment.encoding

    def bm25(self, terms: Mapping[int, float]) -> Floats:
        """For each of `SPANS`, the score of the document that each passage is in. Terms have weights."""
        found, boosts = self._rarest(terms)
        if not found:
            return np.zeros(self._documents.shape, np.float32)
        term = np.repeat(np.arange(len(found)), [len(each) for each in found])
        documents = self._documents.take(np.concatenate(found), axis=1)
        # A run of one term in one document is a posting, and the run's length its frequency.
        opens = np.ones(documents.shape, bool)
        np.not_equal(documents[:, 1:], documents[:, :-1], out=opens[:, 1:])
        opens[:, 1:] |= term[1:] != term[:-1]
        starts = np.flatnonzero(opens)
        frequency = np.diff(starts, append=opens.size).astype(np.float32)
        document = documents.ravel()[starts]
        firsts = np.flatnonzero(np.diff(term, prepend=-1)) + len(term) * np.arange(len(SPANS))[:, None]
        spread = np.diff(np.searchsorted(starts, firsts.ravel()), append=len(starts))
        totals = np.repeat(self._counts, len(found))
        idf = np.array(list(map(_score_idf_lucene, spread.tolist(), totals.tolist())), np.float32)
        idf *= np.array(boosts * len(SPANS), np.float32)
        weights = np.repeat(idf, spread) * _score_tfc_lucene(frequency, self._lengths[document], 1, K1, B)
        scores = np.bincount(document, weights, len(self._lengths)).astype(np.float32)
        by_passage: Floats = scores.take(self._documents)
        return by_passage

    def occurrences(self, term: int) -> NDArray[np.intp]:
        """The passage of each."""
        key = np.uint64(term) << _HIGH
        return self._between(*np.searchsorted(self._postings, [key, key | _LOW]))

    def _between(self, start: int, end: int) -> NDArray[np.intp]:
        return (self._postings[start:end] & _LOW).astype(np.intp)

    def _rarest(self, terms: Mapping[int, float]) -> tuple[list[NDArray[np.intp]], list[float]]:
        """For each term that is read: its occurrences, and its weight."""
        keys = np.array(list(terms), np.uint64) << _HIGH
        starts, ends = np.searchsorted(self._postings, [keys, keys | _LOW]).tolist()
        found: list[NDArray[np.intp]] = []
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
            # What all of a conversation's vectors share says nothing about any one passage.
            vector = (vector - _CENTRING * (vector @ self._centre) * self._centre).astype(np.float32)
        cosines, start = np.full(self.size, np.nan, np.float32), 0
        for segment in self.segments:
            end = start + len(segment.passages)
            if segment.vectors is not None and segment.vectors.shape[1] == len(vector):
                cosines[start:end][embeddable(segment.passages)] = segment.vectors @ vector
            start = end
        return cosines
