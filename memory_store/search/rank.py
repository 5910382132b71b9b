"""How much each passage bears on a query.

In a conversation the answer seldom repeats the question's words: it follows the message that does, or
stands in a stretch on the same subject. So a passage scores for itself, its neighbours and its stretch.
"""

from datetime import date
from typing import NamedTuple

import numpy as np

from memory_store.search.corpus import Corpus
from memory_store.search.cues import Date, asks_time, date_in
from memory_store.search.segment import Floats
from memory_store.search.terms import hashes, terms_of

W = dict(
    own=1.0,
    ownq=0.6,
    reply=0.8,
    after=0.3,
    before=0.2,
    two=0.15,
    s6=0.5,
    s24=0.5,
    speaker=0.8,
    date=1.0,
    datebase=0.3,
    when=0.5,
    length=0.0,
    vec=0.5,
    vspan=0.0,
    days=7,
)


class Scores(NamedTuple):
    own: Floats
    """How well the passage itself matches; 0 if it doesn't."""
    total: Floats


def rank(corpus: Corpus, query: str, vector: Floats | None) -> Scores:
    terms = set(hashes(terms_of(query)))
    named = terms & corpus.names
    levels = corpus.bm25(list(terms - named or terms))
    own, near, wide = (_scaled(each) for each in (levels[0], levels[1] + levels[2], levels[3] + levels[4]))
    if vector is not None:
        own = own + W["vec"] * _standing_out(corpus.similarity(vector))

    asks, follows = corpus.passages["asks"], corpus.follows
    total = own * np.where(asks, np.float32(W["ownq"]), np.float32(1)) + W["s6"] * near + W["s24"] * wide
    total[1:] += (own * np.where(asks, np.float32(W["reply"]), np.float32(W["after"])))[:-1] * follows[1:]
    total[:-1] += W["before"] * own[1:] * follows[1:]
    total[2:] += W["two"] * own[:-2] * follows[2:] * follows[1:-1]

    if when := date_in(query):
        days = np.array([_is_near(date.fromordinal(day), when) for day in corpus.days.tolist()], np.float32)
        total += days[corpus.day] * (W["date"] * total + W["datebase"])
    if len(named) == 1:
        total *= 1 + np.float32(W["speaker"]) * (corpus.speakers == named.pop())
    if asks_time(query):
        total *= 1 + np.float32(W["when"]) * corpus.passages["tells_time"]
    total *= corpus.passages["tokens"].astype(np.float32) ** W["length"]
    return Scores(own, total)


def _scaled(scores: Floats) -> Floats:
    scaled: Floats = scores / (scores.max(initial=0) or 1)
    return scaled


def _standing_out(cosines: Floats) -> Floats:
    """From 0 for an average cosine to 1 for the best, since each model has a range of its own."""
    known = cosines[~np.isnan(cosines)]
    return _scaled(np.fmax(cosines - (known.mean() if len(known) > 1 else 0), 0))


def _is_near(day: date, named: Date) -> bool:
    """Whether the day is in the named month, or in the week from the named day: things are told afterwards."""
    if not named.day:
        return day.month == named.month and named.year in (0, day.year)
    try:
        return -1 <= (day - date(named.year or day.year, named.month, named.day)).days <= W["days"]
    except ValueError:
        return False
