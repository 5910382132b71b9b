"""How much each passage bears on a query.

In a conversation the answer seldom repeats the question's words: it follows the message that does, or
stands in a stretch on the same subject. So a passage scores for itself, its neighbours and its stretch.
docs/recall.md says on which data the weights were tuned.
"""

from datetime import date
from typing import NamedTuple

import numpy as np

from memory_store.search.corpus import Corpus
from memory_store.search.cues import Date, asks_time, date_in
from memory_store.search.segment import Floats
from memory_store.search.terms import hashes, is_identifier, prefixes, terms_of

# Shares of a passage's match that go to itself and to the next one: a question hands more on to its reply.
_KEPT, _KEPT_BY_QUESTION = np.float32(1), np.float32(0.6)
_NEXT, _NEXT_TO_QUESTION = np.float32(0.3), np.float32(0.6)
_NEXT_BUT_ONE, _PREVIOUS = 0.25, 0.15
_NEAR, _WIDE = 0.3, 0.3
# Each of these adds so much of a passage's score again.
_NAMED_SPEAKER, _NAMED_DATE = np.float32(1.2), 2.0
_TELLS_TIME, _TELLS_TIME_IF_ASKED = np.float32(0.15), np.float32(1.2)
_DATE_ALONE = 0.5
_DAYS_AFTER = 7
_IDENTIFIER = 3.0
_RARE = 10
"""Passages with an identifier that occurs no more often than this come first, whatever else matches."""


class Scores(NamedTuple):
    own: Floats
    """How well the passage itself matches; 0 if it doesn't."""
    total: Floats


def rank(corpus: Corpus, query: str, vector: Floats | None) -> Scores:
    words = terms_of(query)
    terms = dict(zip(hashes(words), (_IDENTIFIER if is_identifier(w) else 1.0 for w in words), strict=True))
    # A speaker's name mostly occurs where the other one greets them, so it picks the speaker instead.
    named = [word for word, term in zip(words, hashes(words), strict=True) if term in corpus.names]
    names = set(hashes([*named, *prefixes(named)]))
    levels = corpus.bm25({term: weight for term, weight in terms.items() if term not in names} or terms)
    own, near, wide = (_scaled(each) for each in (levels[0], levels[1] + levels[2], levels[3] + levels[4]))
    if vector is not None:
        own += _standing_out(corpus.similarity(vector))

    follows = corpus.follows
    total = own * np.where(corpus.asks, _KEPT_BY_QUESTION, _KEPT) + _NEAR * near + _WIDE * wide
    total[1:] += (own * np.where(corpus.asks, _NEXT_TO_QUESTION, _NEXT))[:-1] * follows[1:]
    total[2:] += _NEXT_BUT_ONE * own[:-2] * follows[2:] * follows[1:-1]
    total[:-1] += _PREVIOUS * own[1:] * follows[1:]
    total *= 1 + wide

    if when := date_in(query):
        days = np.array([_is_near(date.fromordinal(day), when) for day in corpus.days], np.float32)
        total += days[corpus.day] * (_NAMED_DATE * total + _DATE_ALONE)
    if named:
        total *= 1 + _NAMED_SPEAKER * (corpus.speakers == hashes(named)[0])
    total *= 1 + (_TELLS_TIME_IF_ASKED if asks_time(query) else _TELLS_TIME) * corpus.tells_time
    top = total.max(initial=0)
    for term in hashes(set(filter(is_identifier, words))):
        if 0 < len(holders := corpus.occurrences(term)) <= _RARE:
            own[holders] += 1
            total[holders] += top
    return Scores(own, total)


def _scaled(scores: Floats) -> Floats:
    scaled: Floats = scores / (scores.max(initial=0) or 1)
    return scaled


def _standing_out(cosines: Floats) -> Floats:
    """From 0 for an average cosine to 1 for the best, since each model has a range of its own."""
    known = cosines[~np.isnan(cosines)]
    return _scaled(np.fmax(cosines - (known.mean() if len(known) > 1 else 0), 0))


def _is_near(day: date, named: Date) -> bool:
    """Whether the day is in the named month, or soon after the named day: things are told afterwards."""
    if not named.day:
        return day.month == named.month and named.year in (0, day.year)
    try:
        return -1 <= (day - date(named.year or day.year, named.month, named.day)).days <= _DAYS_AFTER
    except ValueError:
        return False
