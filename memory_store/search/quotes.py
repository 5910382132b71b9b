"""The best passages that fit a number of tokens, as the text that a model reads."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from memory_store.language.terms import terms_of
from memory_store.search.corpus import Corpus, Indexes
from memory_store.search.passages import CLOSE, OPEN, handle, heading, line, split, stored_offset
from memory_store.search.segment import Floats
from memory_store.tokens import count, count_again

_WEAKEST = 0.005
"""Below this share of the best score a passage is noise, however much room is free."""
_SHORT_LINE = 8
_LEADING, _USEFUL_PIECE = 4, 40
"""So many of the best passages are cut to fit, if at least so many tokens are left."""


def best(scores: Floats, most: int, weakest: float = 0) -> Indexes:
    """Indexes of the highest scores above a share of the very highest. Of equals, the newer comes first."""
    found = np.flatnonzero(scores > weakest * scores.max(initial=0))[::-1]
    values = scores[found]
    if len(found) > 2 * most:
        kept = values >= np.partition(values, -most)[-most]
        found, values = found[kept], values[kept]
    return found[np.argsort(-values, kind="stable")[:most]]


def candidates(scores: Floats, room: int) -> Indexes:
    """More than enough of the best passages to fill the room."""
    return best(scores, max(room, 0) // _SHORT_LINE + 32, _WEAKEST)


def words_of(quoted: str) -> str:
    """A line without its label."""
    return quoted.partition(": ")[2][:-1]


def speaker_in(quoted: str) -> str:
    """The speaker that a line's label names."""
    return quoted.partition(": ")[0].partition(" ")[2].partition(" (part,")[0]


class Quoter:
    """Quotes passages for one query. `sessions` are the keys of the corpus's, and `here` the present one."""

    def __init__(self, corpus: Corpus, encoding: str, sessions: Sequence[str], here: str = "") -> None:
        self._corpus, self._encoding, self._sessions, self._here = corpus, encoding, sessions, here
        self._fence = count_again(OPEN, encoding) + count_again(CLOSE, encoding)
        self._headings: dict[int, tuple[str, int]] = {}
        self._tokens: dict[int, int] = {}
        self._narrowed: dict[int, bytes] = {}

    def choose(self, ranked: Indexes, query: str, room: int) -> Indexes:
        """As many as fit the room, the first ones first. Of a leading one that doesn't, a piece."""
        corpus, chosen, left = self._corpus, self._tokens, room - self._fence
        sizes, groups = corpus.tokens[ranked].tolist(), corpus.group[ranked].tolist()
        recount = corpus.encodings != {self._encoding}
        opened = set()
        for place, (index, size, group) in enumerate(zip(ranked.tolist(), sizes, groups, strict=True)):
            may_narrow = not chosen or (place < _LEADING and left >= _USEFUL_PIECE)
            if size > left and not may_narrow:
                continue
            tokens = count(corpus.line(index), self._encoding) if recount else size
            space = left if group in opened else left - self._heading(group)[1]
            if tokens > space and may_narrow:
                tokens = self._narrow(index, query, space)
            if tokens > space and not chosen:
                break
            if tokens <= space:
                chosen[index], left = tokens, space - tokens
                opened.add(group)
        return np.fromiter(chosen, np.intp)

    def cost(self, chosen: Indexes) -> int:
        """The tokens of `render`, for any of the passages that were chosen."""
        headings = sum(self._headings[group][1] for group in set(self._corpus.group[chosen].tolist()))
        return self._fence + headings + sum(map(self._tokens.__getitem__, chosen.tolist()))

    def render(self, chosen: Indexes, notes: str = "") -> str:
        """In time order, within the fence, after any lines of notes."""
        corpus = self._corpus
        chosen = chosen[np.argsort(corpus.time_order[chosen])]
        lines = corpus.lines(chosen)
        if self._narrowed:
            lines = list(map(self._narrowed.get, chosen.tolist(), lines))
        groups: dict[int, list[bytes]] = {}
        for group, raw in zip(corpus.group[chosen].tolist(), lines, strict=True):
            groups.setdefault(group, []).append(raw)
        days = (self._headings[group][0] + b"".join(raws).decode() for group, raws in groups.items())
        return "".join([OPEN, notes, *days, CLOSE])

    def _heading(self, group: int) -> tuple[str, int]:
        if group not in self._headings:
            session, day = divmod(group, len(self._corpus.days))
            other = "" if (key := self._sessions[session]) == self._here else handle(key)
            text = heading(date.fromordinal(self._corpus.days[day]).isoformat(), other)
            self._headings[group] = text, count_again(text, self._encoding)
        return self._headings[group]

    def _narrow(self, index: int, query: str, room: int) -> int:
        """Keep the piece of a passage that has most of the query's terms, and return its tokens."""
        whole, passage = self._corpus.line(index), self._corpus.passages[index]
        wanted, text = set(terms_of(query, self._corpus.languages)), words_of(whole)
        speaker = speaker_in(whole)

        def matches(span: tuple[int, int]) -> int:
            return len(wanted.intersection(terms_of(text[slice(*span)])))

        for longest in (500, 250, 120, 60):
            start, end = max(split(text, longest), key=matches)
            offset = stored_offset(text, start, int(passage["start"]), int(passage["end"]))
            piece = line(int(passage["seq"]), speaker, text[start:end], offset)
            if (tokens := count(piece, self._encoding)) <= room:
                break
        self._narrowed[index] = piece.encode()
        return tokens
