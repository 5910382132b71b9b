"""How much each passage bears on a query.

In a conversation the answer seldom repeats the question's words: it follows the message that does, or
stands in a stretch on the same subject, which is named once and is "it" from then on. So a passage scores
for itself, its neighbours, its stretch, and what was named ahead of it.
docs/internals/benchmarks.md says on which data the weights were tuned.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from memory_store.language.terms import hashes, is_identifier, prefixes, terms_of
from memory_store.search import cues, periods, speakers
from memory_store.search.corpus import Corpus, Matches
from memory_store.search.intent import Intent, intent_of
from memory_store.search.quotes import best
from memory_store.search.segment import Floats

# Shares of a passage's match that go to itself and to the next one: a question hands more on to its reply.
_KEPT_BY_QUESTION = 0.6
_NEXT, _NEXT_TO_QUESTION = 0.3, 0.6
_NEXT_BUT_ONE, _PREVIOUS = 0.25, 0.25
_NEAR, _WIDE = 0.3, 0.1
_TRAIL = (0.5 * 0.93 ** np.arange(32)).astype(np.float32)
"""Shares that go from a passage that names the subject to itself and to those after it."""
_TRAILS, _NAMING = 32, 0.4
"""So many passages leave a trail, if they have this share of the best match on rare terms."""
_OPENING = 0.3
"""Share of a long message's best match that goes to its first passage, which says what it is about."""
_PROMPT = 0.7
"""And to the message before it: a long answer has many of the words that its question lacks."""
_AMID_LONG = 0.1
"""What is left of all the shares from neighbours and stretches beside a long message, which stands alone."""
_BY_SOURCE: dict[cues.Source, tuple[float, int]] = {
    "user": (0.7, 2),
    "anyone": (0.5, 4),
    "assistant": (0.25, 4),
}
"""By whose words the query seeks: the power of `Corpus.brevity`, and how many best matches are exempt.

Long answers repeat a subject's words in passage after passage, and would crowd out the user's one sentence.
"""
# Each of these adds so much of a passage's score again.
_NAMED_SPEAKER, _NAMED_DATE = np.float32(1.8), np.float32(2)
_TELLS_TIME, _TELLS_TIME_IF_ASKED = np.float32(0.15), np.float32(1.2)
_SPEAKER_ALONE, _DATE_ALONE = np.float32(0.3), np.float32(0.17)
"""What a passage scores just for having the speaker or the date that is named."""
_IDENTIFIER, _IMPLIED = 3.0, 0.6
"""Weights of an identifier, and of a word that the query only implies."""
_RARE = 10
"""Passages with an identifier that occurs no more often than this come first, whatever else matches."""
_CROWD, _STANDING_OUT = 10, 1.15
"""A match is among the best only if it is so many times as good as the one at this rank."""
_CLOSE, _FAIR, _FAINT = 0.6, 0.3, 0.1
"""Shares of the best match. A message that changes a fact often repeats only part of its wording."""


class Scores(NamedTuple):
    own: Floats
    """How well the passage itself matches; 0 if it doesn't."""
    total: Floats


def rank(
    corpus: Corpus,
    query: str | Intent,
    vector: Floats | None,
    now: datetime | None = None,
    shown: range = range(0),
) -> Scores:
    """`now` places relative dates. The passages that are `shown` already, such as the query, score 0."""
    intent = intent_of(query) if isinstance(query, str) else query
    text, skipped = intent.text, slice(shown.start, shown.stop)
    words = terms_of(text, corpus.languages)
    by_term = dict(zip(hashes(words), words, strict=True))
    terms = {term: _IDENTIFIER if is_identifier(word) else 1.0 for term, word in by_term.items()}
    if implied := cues.words_of_change(text):
        terms = dict.fromkeys(hashes(terms_of(implied, ())), _IMPLIED) | terms
    # A speaker's name mostly occurs where the other one greets them, so it picks the speaker instead.
    named = [term for term in by_term if term in corpus.names and speakers.is_meant(corpus, term, text)]
    names = {*named, *hashes(prefixes(by_term[term] for term in named))}
    matches = corpus.bm25(
        {term: weight for term, weight in terms.items() if term not in names} or terms, shown
    )
    own = _scaled(matches.own)
    own *= np.sqrt(np.sqrt(own))  # the power 1.25 sets a full match further apart from a partial one
    if vector is not None:
        cosines = corpus.similarity(vector)
        cosines[skipped] = np.nan
        own += _standing_out(cosines)

    total = _with_neighbours(corpus, own, matches)
    lift = 1 + (_TELLS_TIME_IF_ASKED if cues.asks_time(text) else _TELLS_TIME) * corpus.tells_time
    if named:
        theirs = corpus.speakers == named[0]
        lift *= 1 + _NAMED_SPEAKER * theirs
        total += _SPEAKER_ALONE * (theirs & ~corpus.small_talk) * own.any()
    if intent.when:
        inside = periods.passages_in(corpus, intent.when, now or datetime.now(UTC))
        inside[skipped] = False
        if intent.only_when and inside.any():
            own += inside * (2 + own + corpus.rarity() + corpus.brevity(1) + 2 * ~corpus.small_talk)
            return Scores(own, own)
        lift *= 1 + _NAMED_DATE * inside
        if not intent.when.is_ongoing:  # "What shall I cook today?" is not about today's talk
            total += _DATE_ALONE * inside * ~corpus.small_talk
            own += _DATE_ALONE / 10 * inside * ~corpus.small_talk
    power, exempt = _BY_SOURCE[cues.source_sought(intent.query)]
    brevity = corpus.brevity(power)
    total *= lift * brevity * corpus.worth
    total[skipped] = 0

    top = total.max(initial=0)
    _promote(corpus, total, own * lift, brevity, exempt)
    for term, weight in terms.items():
        if weight == _IDENTIFIER and 0 < len(holders := corpus.occurrences(term)) <= _RARE:
            own[holders] += 1
            total[holders] += top
    own[skipped] = total[skipped] = 0
    return Scores(own, total)


def _with_neighbours(corpus: Corpus, own: Floats, matches: Matches) -> Floats:
    follows, asked = corpus.follows, own * corpus.asks
    total: Floats = own - (1 - _KEPT_BY_QUESTION) * asked
    total[1:] += (_NEXT * own + (_NEXT_TO_QUESTION - _NEXT) * asked)[:-1] * follows[1:]
    total[2:] += _NEXT_BUT_ONE * own[:-2] * follows[2:] * follows[1:-1]
    total[:-1] += _PREVIOUS * own[1:] * follows[1:]
    near, wide = _scaled(matches.runs[0] + matches.runs[1]), _scaled(matches.runs[2] + matches.runs[3])
    total += (_NEAR * near + _WIDE * wide).take(corpus.cell)
    total += _trails(corpus, matches.rare)
    total *= (1 + wide).take(corpus.cell)
    if len(openings := corpus.openings) < corpus.size:
        total -= corpus.beside_long * np.float32(1 - _AMID_LONG) * (total - own)
        of_long = np.maximum.reduceat(own, openings) * corpus.is_part[openings]
        total[openings] += _OPENING * of_long
        total[openings[:-1]] += _PROMPT * of_long[1:] * corpus.follows[openings[1:]]
    return total


def _trails(corpus: Corpus, rare: Floats) -> Floats:
    """For each passage, the most that reaches it from one that names the subject."""
    trails = np.zeros(corpus.size, np.float32)
    if len(starts := best(rare, _TRAILS, _NAMING)):
        reached = starts[:, None] + np.arange(len(_TRAIL))
        within = reached < corpus.bounds[corpus.session[starts] + 1, None]
        shares = (rare[starts, None] / rare[starts[0]]) ** 3 * _TRAIL
        np.maximum.at(trails, reached[within], shares[within])
    return trails


def _promote(corpus: Corpus, total: Floats, matches: Floats, brevity: Floats, exempt: int) -> None:
    """Put first what neighbours must not crowd out: the best matches, and a fact's latest value."""
    top, most = total.max(initial=0), matches.max(initial=0)
    if not most:
        return
    leaders = best(matches, _CROWD, _FAIR)
    if len(leaders) == _CROWD:  # one of many like matches has no claim to come first
        leaders = leaders[matches[leaders] > _STANDING_OUT * matches[leaders[-1]]]
    leaders = leaders[:exempt]
    total[leaders] = np.maximum(total[leaders], 1.04 * top * (matches[leaders] / most) ** 2)
    for index, share in _updates(corpus, matches * brevity):
        total[index] = max(total[index], top * share)


def _updates(corpus: Corpus, matches: Floats) -> Iterator[tuple[int, float]]:
    """Passages that may have a newer value than the best match, each with its multiple of the top score."""
    first, order = matches.argmax(), corpus.time_order
    later = np.flatnonzero(matches > _FAINT * matches[first])
    later = later[order[later] >= order[first]]
    shares = matches[later] / matches[first]
    changes, close = corpus.tells_change[later], shares > _CLOSE
    for found, key, share in (
        (later[close & ~corpus.asks[later]], order, 1.05),  # the newest statement
        (later[changes & (shares > _FAIR)], order, 1.03),  # the newest change
        (later[changes & (later != first)], matches, 1.02),  # the change that matches best
        (later[close], order, 1.01),
    ):
        if len(found):
            yield int(found[key[found].argmax()]), share


def _scaled(scores: Floats) -> Floats:
    scaled: Floats = scores / (scores.max(initial=0) or 1)
    return scaled


def _standing_out(cosines: Floats) -> Floats:
    """From 0 for an average cosine to 1 for the best, since each model has a range of its own."""
    known = cosines[~np.isnan(cosines)]
    return _scaled(np.fmax(cosines - (known.mean() if len(known) > 1 else 0), 0))
