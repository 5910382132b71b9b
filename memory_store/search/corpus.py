"""The segments of one or more sessions as one body of passages, with BM25 and exact vector search over it."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_store.language.near_words import Vocabulary
from memory_store.language.stems import LANGUAGES, language_term
from memory_store.language.terms import hashes
from memory_store.search.segment import PASSAGE, Floats, Segment, embeddable
from memory_store.search.traits import CERTAIN, ROLES, TRAITS, UNIT
from memory_store.search.weights import WEIGHTS

Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]

SPANS = ((1, 0), (6, 0), (6, 3), (24, 0), (24, 12))
"""Length and shift of the runs of passages that are scored as documents. Shifted runs overlap the others."""
_CELL = 3
"""Passages in a cell. No longer run starts within a cell, so the scores of runs are kept once for each."""
K1, B = 0.9, 0.55
"""Lower than is usual for documents: a chat message is short, and repeats a word by chance."""
UNSEEN = 100
"""Passages without the term that its rarity allows for, or no term would be rare in a short history."""

_MOST_POSTINGS = 20_000
"""A query reads its rarest term, then others up to this many. That bounds its time in a long history."""
_LANGUAGE_TERMS = dict(zip(LANGUAGES, hashes(map(language_term, LANGUAGES)), strict=True))
_SHORT = 60
"""Tokens up to which a passage is of ordinary length."""
_LONGEST_TURN = 8
"""Passages. What one speaker says beyond that in a row counts as a further turn."""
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
        self.asks, self.tells_time = table["asks"].copy(), table["tells_time"].astype(np.float32)
        names, firsts = np.unique(self.speakers, return_index=True)
        self.names: dict[int, int] = {
            name: at for name, at in zip(names.tolist(), firsts.tolist(), strict=True) if name
        }
        """The term of each speaker's name, and their first passage."""
        self._traits = traits = np.frombuffer(b"".join(segment.traits for segment in segments), TRAITS)
        self.tells_change = traits["change"] > CERTAIN // 2
        self.substance = 1 - _probability(traits["chatter"])
        self.roles = traits["role"].astype(np.intp)
        is_person = (self.roles == ROLES.index("user")) | (self.speakers > 0)
        self.facts = _probability(traits["lasting"]) * (is_person & (traits["lasting"] > CERTAIN // 12))
        """From 0 to 1: how surely it has a lasting fact about a person, such as a preference."""
        self.meanings = np.multiply(traits["meaning"], np.float32(1 / UNIT), dtype=np.float32)
        self.meaningless = np.flatnonzero(~traits["meaning"].any(axis=1))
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
        self.sittings = np.flatnonzero(np.diff(self.group, prepend=-1))
        """The first passage of each stretch of one session and one day."""
        self.turn = _turns(self.group, self.roles, self.speakers)
        """One number, from 1 up, for the messages that a speaker sends in a row."""
        self.brevity = _brevity(self.roles, self.tokens, self.openings)
        """From 0 to 1: the user's mean message length over that of the passage's role."""
        self.wordiness: Floats = -np.log(self.brevity)
        self.copies, self.originals = _copies(traits["digest"], self.asks, self.follows)
        """The passages whose line occurs more than once, and for each a number that its copies share."""
        self.vocabulary = Vocabulary(segment.words for segment in segments)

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

        self.worth = np.exp(WEIGHTS.weigh("worth", self.qualities())).astype(np.float32)
        """How likely each passage is to answer a query, apart from how well it matches."""
        sums = [segment.vectors.sum(axis=0) for segment in segments if segment.vectors is not None]
        centre = np.sum([each for each in sums if len(each) == len(sums[-1])] or [[]], axis=0)
        self._centre: Floats = centre / (np.linalg.norm(centre) or 1)

    @property
    def nbytes(self) -> int:
        arrays = (value for value in vars(self).values() if isinstance(value, np.ndarray))
        segments = sum(segment.nbytes for segment in self.segments)
        return sum(array.nbytes for array in arrays) + segments + self.vocabulary.nbytes

    def qualities(self) -> dict[str, Floats]:
        """What makes a passage more or less worth recalling, whatever the query."""
        traits, tokens = self._traits, np.maximum(self.tokens, 1).astype(np.float32)
        since_opening = np.arange(self.size) - _spread(self.sittings, self.sittings, self.size)
        qualities = {
            "lasting": _probability(traits["lasting"]),
            "change": _probability(traits["change"]),
            "substance": self.substance,
            "asks": self.asks,
            "tells_time": self.tells_time,
            "names_a_thing": traits["names_a_thing"],
            "rare_terms": self._rarity(),
            "opens_a_sitting": 1 / (1 + since_opening / 4),
            "short": np.log(np.minimum(tokens / _SHORT, 1)),
            "long": np.log(np.maximum(tokens / _SHORT, 1)),
            "wordiness": self.wordiness,
        }
        return {name: values.astype(np.float32) for name, values in qualities.items()}

    def best_of_sitting(self, scores: Floats) -> Floats:
        """For each passage, the highest score of its session and day."""
        return _spread(np.maximum.reduceat(scores, self.sittings), self.sittings, self.size)

    def lines(self, indexes: Indexes) -> list[bytes]:
        texts, places = self._texts, self._lines.take(indexes, axis=1).tolist()
        return [texts[segment][start:end] for segment, start, end in zip(*places, strict=True)]

    def line(self, index: int) -> str:
        return self.lines(np.array([index]))[0].decode()

    def bm25(self, terms: Mapping[int, float], visible: Mask) -> Matches:
        """Terms have weights. Only their occurrences in the visible passages count."""
        found, boosts = self._rarest(terms, visible)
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
        totals = self.size + UNSEEN, *self._counts[1:]
        idf = [
            boost * math.log(1 + (total - spread + 0.5) / (spread + 0.5))
            for spread, (total, boost) in zip(spreads, product(totals, boosts), strict=True)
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

    def has(self, terms: Sequence[int], visible: Mask) -> list[bool]:
        """For each term, whether a visible passage has it. Mostly its first passage settles that."""
        keys = np.array(terms, np.uint64) << _HIGH
        return [
            start < end
            and bool(
                visible[int(self._postings[start]) & 0xFFFFFFFF] or visible[self._between(start, end)].any()
            )
            for start, end in zip(*self._postings.searchsorted([keys, keys | _LOW]).tolist(), strict=True)
        ]

    def share_in(self, index: int, terms: Sequence[int]) -> float:
        """The share of the terms that one passage has."""
        if not (terms and len(self._postings)):
            return 0.0
        keys = np.array(terms, np.uint64) << _HIGH | np.uint64(index)
        return float((self._postings.take(self._postings.searchsorted(keys), mode="clip") == keys).mean())

    def _rarity(self) -> Floats:
        """From 0 to 1, how unusual the terms of each passage are: it tells news from routine."""
        terms = self._postings >> _HIGH
        counts = np.diff(np.flatnonzero(terms[1:] != terms[:-1]), prepend=-1, append=len(terms) - 1)
        weights = np.repeat(np.log1p(self.size / np.maximum(counts, 1)) ** 2, counts)
        sums = np.bincount((self._postings & _LOW).astype(np.intp), weights, self.size)
        means: Floats = sums / (self.passages["terms"] + 3.0) / math.log(2 + self.size) ** 2
        return means

    def _between(self, start: int, end: int) -> Indexes:
        return (self._postings[start:end] & _LOW).astype(np.intp)

    def _rarest(self, terms: Mapping[int, float], visible: Mask) -> tuple[list[Indexes], list[float]]:
        """The occurrences and weights of the rarest terms, up to `_MOST_POSTINGS`."""
        keys = np.array(list(terms), np.uint64) << _HIGH
        places = zip(*self._postings.searchsorted([keys, keys | _LOW]).tolist(), terms.values(), strict=True)
        found: list[Indexes] = []
        boosts, left = [], _MOST_POSTINGS
        for start, end, boost in sorted(places, key=lambda place: place[1] - place[0]):
            left -= end - start
            if found and left < 0:
                break
            if start < end and len(seen := (holders := self._between(start, end))[visible[holders]]):
                found.append(seen)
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


def _probability(stored: NDArray[np.uint8]) -> Floats:
    return (stored / CERTAIN).astype(np.float32)


def _spread(values: NDArray[Any], starts: Indexes, size: int) -> NDArray[Any]:
    """Each value for all the passages from its start to the next."""
    return np.repeat(values, np.diff(starts, append=size))


def _turns(*keys: NDArray[Any]) -> Indexes:
    opens = np.ones(len(keys[0]), bool)
    opens[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    starts = np.flatnonzero(opens)
    return np.cumsum((np.arange(len(opens)) - _spread(starts, starts, len(opens))) % _LONGEST_TURN == 0)


def _brevity(roles: Indexes, tokens: NDArray[np.uint16], openings: Indexes) -> Floats:
    messages = np.bincount(roles[openings], minlength=len(ROLES))
    lengths = np.bincount(roles, tokens, len(ROLES)) / np.maximum(messages, 1)
    users = lengths[ROLES.index("user")] or np.inf
    by_role: Floats = np.minimum(users / np.maximum(lengths, 1), 1).astype(np.float32)
    return by_role.take(roles)


def _copies(digests: NDArray[np.uint64], asks: Mask, follows: Floats) -> tuple[Indexes, Indexes]:
    """A reply is a copy only if its question is one too: "Yes" means something else after each."""
    keys = digests.copy()
    keys[1:] ^= (digests[:-1] >> np.uint64(1)) * (asks[:-1] & ~asks[1:] & (follows[1:] > 0))
    _, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
    copies = np.flatnonzero(counts[numbers] > 1)
    return copies, np.unique(numbers[copies], return_inverse=True)[1]
