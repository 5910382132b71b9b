"""The best passages that fit a number of tokens, as the text that a model reads."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from memory_store.search.corpus import Corpus
from memory_store.search.passages import CLOSE, OPEN, heading, line, split
from memory_store.search.segment import Floats
from memory_store.search.terms import terms_of
from memory_store.tokens import count, count_again

_WEAKEST = 0.05
"""Below this share of the best score a passage is noise, however much room is free."""
_SHORTEST_LINE = 6


class Quote(NamedTuple):
    """Sorts in time order."""

    at: int
    session: int
    seq: int
    start: int
    heading: str
    line: str
    tokens: int


def choose(
    corpus: Corpus,
    scores: Floats,
    query: str,
    room: int,
    encoding: str,
    handles: Sequence[str],
    is_shown: Callable[[Quote], bool],
) -> list[Quote]:
    """The best first, so many that `render` takes at most `room` tokens. `handles` name the sessions."""
    left = room - count_again(OPEN + CLOSE, encoding)
    indexes = best(scores, left // _SHORTEST_LINE + 16, _WEAKEST)
    columns = (corpus.passages[name][indexes].tolist() for name in ("at", "seq", "start", "day", "tokens"))
    headings: dict[tuple[int, int], str] = {}
    quotes: list[Quote] = []
    for index, session, at, seq, start, day, tokens in zip(
        indexes, corpus.session[indexes].tolist(), *columns, strict=True
    ):
        if tokens > left and quotes:
            continue
        above, space = headings.get((session, day)), left
        if above is None:
            above = heading(date.fromordinal(day).isoformat(), handles[session])
            space -= count_again(above, encoding)
        text, counted_in = corpus.line(index)
        quote = Quote(
            at, session, seq, start, above, text, tokens if counted_in == encoding else count(text, encoding)
        )
        if is_shown(quote):
            continue
        if quote.tokens > space and not quotes:
            quote = _narrowed(quote, query, space, encoding)
            if quote.tokens > space:
                break
        if quote.tokens <= space:
            quotes.append(quote)
            headings[session, day], left = above, space - quote.tokens
    return quotes


def best(scores: Floats, most: int, weakest: float = 0) -> list[int]:
    """Indexes of the highest scores above a share of the very highest. Of equals, the newer comes first."""
    found = np.flatnonzero(scores > weakest * scores.max(initial=0))[::-1]
    if len(found) > most > 0:
        found = found[scores[found] >= np.partition(scores[found], -most)[-most]]
    indexes: list[int] = found[np.argsort(-scores[found], kind="stable")[: max(most, 0)]].tolist()
    return indexes


def render(quotes: Iterable[Quote], encoding: str) -> tuple[str, int]:
    """The fenced text and its tokens."""
    groups: dict[str, list[str]] = {}
    tokens = count_again(OPEN, encoding) + count_again(CLOSE, encoding)
    for quote in sorted(quotes):
        groups.setdefault(quote.heading, [quote.heading]).append(quote.line)
        tokens += quote.tokens
    tokens += sum(count_again(above, encoding) for above in groups)
    return "".join([OPEN, *(text for group in groups.values() for text in group), CLOSE]), tokens


def words_of(quote: Quote) -> str:
    """The line without its label."""
    return quote.line.partition(": ")[2][:-1]


def _narrowed(quote: Quote, query: str, room: int, encoding: str) -> Quote:
    """The piece of a passage that has most of the query's terms, for when the best passage doesn't fit."""
    wanted, text = set(terms_of(query)), words_of(quote)
    speaker = quote.line.partition(": ")[0].partition(" ")[2].partition(" (part,")[0]
    for longest in (500, 250, 120, 60):
        start, end = max(
            split(text, longest), key=lambda s: len(wanted.intersection(terms_of(text[s[0] : s[1]])))
        )
        piece = line(quote.seq, speaker, text[start:end], quote.start + start)
        if (tokens := count(piece, encoding)) <= room:
            return quote._replace(line=piece, tokens=tokens)
    return quote
