"""The signs that a passage answers a query, which `rank` weighs.

In a conversation the answer seldom repeats the question's words. It follows the message that does, or
stands in a stretch on the same subject, which is named once and is "it" from then on. So a passage has
evidence from its own match, from its neighbours, from its stretch, and from what was named ahead of it.
Where no word is shared, its rough meaning still counts.
"""

import math
from datetime import datetime
from typing import NamedTuple

import numpy as np

from memory_store.language.word_vectors import meaning_of
from memory_store.search import periods, speakers
from memory_store.search.corpus import UNSEEN, Corpus, Mask, Matches
from memory_store.search.query_text import Query
from memory_store.search.quotes import best
from memory_store.search.segment import Floats

_TRAIL = (0.93 ** np.arange(32)).astype(np.float32)
"""Shares that go from a passage that names the subject to itself and to those after it."""
_MERE_CHATTER = 0.1
_TRAILS, _NAMING = 32, 0.4
"""So many passages leave a trail, if they have this share of the best match on rare terms."""


class Signals(NamedTuple):
    terms: dict[int, float]
    own: Floats
    """How well each passage itself matches, as a share of the best match."""
    evidence: dict[str, Floats]
    """Each is from 0 to 1, and they add up."""
    lifts: dict[str, Floats]
    """Each multiplies a passage's evidence."""
    wording: dict[str, Floats]
    """Further lifts, by the stop words of the query. All are the same array."""
    need: dict[str, float]
    """Signs that the query needs anything from the history."""


def signals(corpus: Corpus, query: Query, vector: Floats | None, now: datetime, visible: Mask) -> Signals:
    """`now` places relative dates. A passage that is not visible gives its neighbours nothing."""
    terms = query.terms(corpus, visible)
    # A speaker's name mostly occurs where the other one greets them, so it picks the speaker instead.
    named = [term for term in terms if term in corpus.names and speakers.is_meant(corpus, term, query.text)]
    sought = {term: weight for term, weight in terms.items() if term not in named} or terms
    matches = corpus.bm25(sought, visible)
    strongest = float(matches.own.max())
    own = _scaled(matches.own)
    own *= np.sqrt(np.sqrt(own))  # the power 1.25 sets a full match further apart from a partial one
    if vector is not None:
        own += _standing_out(np.where(visible, corpus.similarity(vector), np.nan))

    leader = int(own.argmax())
    written = query.written_terms(corpus, visible)
    covered = corpus.share_in(leader, [*written]) if strongest else 0.0
    # Not `@`: past some thousands of passages, BLAS starts threads that cost far more than the product.
    cosines = np.einsum("ij,j->i", corpus.meanings, meaning_of(query.without(named))) * visible
    meaning = _scaled(np.maximum(cosines - cosines.sum() / (np.count_nonzero(visible) + 1), 0))
    meaning[corpus.meaningless] = own[corpus.meaningless]

    evidence, lifts = _from_matches(corpus, own, matches)
    evidence["meaning"] = meaning * meaning * (corpus.substance > _MERE_CHATTER)
    evidence["meaning_of_fact"] = evidence["meaning"] * corpus.facts
    lifts["meaning"], lifts["meaning_if_uncovered"] = meaning, meaning * (1 - covered)
    lifts["fact_if_uncovered"] = corpus.facts * (1 - covered)
    # The weaker the best match is, the more counts what doesn't depend on words.
    doubt = 1 / (1 + strongest**2)
    evidence["fact"], evidence["fact_in_doubt"] = corpus.facts, doubt * corpus.facts
    peak = np.square(np.square(np.minimum(own, 1)))
    lifts["best_match_in_long_answer"] = peak * (1 - corpus.brevity) * (1 - doubt)
    # Stop words tell whose words are sought: "my" and "I" the user's, "you" and "about" a long answer.
    wording = dict.fromkeys(sorted(query.stop_words), corpus.wordiness)
    if named:
        lifts["speaker"] = theirs = (corpus.speakers == named[0]).astype(np.float32)
        lifts["speaker_asks"] = theirs * corpus.asks
        evidence["speaker"] = theirs * corpus.substance
    has_period = False
    if query.when:
        inside = (periods.passages_in(corpus, query.when, now) & visible).astype(np.float32)
        if has_period := bool(inside.any()):
            evidence["period"] = inside * (0.1 + 0.9 * corpus.substance)
            evidence["period_in_doubt"] = doubt * evidence["period"]
            if not query.when.is_ongoing:  # "What shall I cook today?" is not about today's talk
                lifts["period"] = inside

    # Small talk often repeats earlier small talk, and such a match shows no need.
    substance = float(corpus.substance[leader]) if strongest else 0.0
    strongest *= min(2 * substance, 1)
    unknown = sum(terms.get(term, 0) for term, is_known in written.items() if not is_known)
    need = {
        # A term that one passage has scores about the logarithm of their number.
        "best_match": math.log1p(strongest / math.log(UNSEEN + corpus.size) * 4),
        "substance_of_best_match": substance,
        "covered": covered,
        "keywords_found": substance * (covered == 1 and query.is_bare),
        "shared": math.log1p(covered * len(written)),
        "meaning_of_best_match": float(cosines[leader]) if strongest else 0.0,
        "unknown": math.log1p(unknown),
        "speaker": float(bool(named)),
        "past_period": float(has_period and "period" in lifts),
    }
    return Signals(terms, own, evidence, lifts, wording, need)


def _from_matches(
    corpus: Corpus, own: Floats, matches: Matches
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    asked = own * corpus.asks
    near = _scaled(matches.runs[0] + matches.runs[1]).take(corpus.cell)
    wide = _scaled(matches.runs[2] + matches.runs[3]).take(corpus.cell)
    after, before = _after(corpus, own), _before(corpus, own)
    # People often send several messages in a row, and any of them may have the answer.
    of_turn, asked_in_turn = _best_of_turns(corpus, own), _best_of_turns(corpus, asked)
    asked_in_turn[corpus.turn.take(corpus.bounds[1:] - 1, mode="clip")] = 0  # no other session answers it
    around = {
        "after": after,
        "after_question": asked_in_turn.take(corpus.turn - 1),
        "rest_of_turn": of_turn.take(corpus.turn) - own,
        "two_after": _after(corpus, after),
        "before": before,
        "two_before": _before(corpus, before),
        "own_after_match": own * after,
        "own_and_near": own * near,
        "near": near * near,
        "wide": wide * wide,
        "trail": (trail := _trails(corpus, matches.rare)),
        "own_in_trail": own * trail,
    }
    evidence = {"own_statement": own - asked, "own_question": asked, "own_squared": own * own}
    if len(openings := corpus.openings) < corpus.size:
        # A long message stands alone: its passages match each other, and have little to do with the next.
        amid_long = corpus.beside_long.astype(np.float32)
        evidence["near_amid_long"], alone = around["near"] * amid_long, 1 - amid_long
        for values in around.values():
            np.multiply(values, alone, out=values)
        opening = np.zeros(len(own), np.float32)
        parts = np.flatnonzero(corpus.is_part & (own > 0))
        np.maximum.at(opening, openings[openings.searchsorted(parts, "right") - 1], own[parts])
        evidence["opens_long_match"], evidence["before_long_match"] = opening, _before(corpus, opening)
    return evidence | around, {"wide": wide, "sitting": corpus.best_of_sitting(own)}


def _after(corpus: Corpus, scores: Floats) -> Floats:
    """For each passage, the score of the one before it in its session."""
    moved = np.zeros(len(scores), np.float32)
    np.multiply(scores[:-1], corpus.follows[1:], out=moved[1:])
    return moved


def _before(corpus: Corpus, scores: Floats) -> Floats:
    """For each passage, the score of the one after it in its session."""
    moved = np.zeros(len(scores), np.float32)
    np.multiply(scores[1:], corpus.follows[1:], out=moved[:-1])
    return moved


def _best_of_turns(corpus: Corpus, scores: Floats) -> Floats:
    """The highest score of each turn, by its number."""
    highest, scoring = np.zeros(corpus.turn[-1] + 1, np.float32), np.flatnonzero(scores > 0)
    np.maximum.at(highest, corpus.turn[scoring], scores[scoring])
    return highest


def _trails(corpus: Corpus, rare: Floats) -> Floats:
    """For each passage, the most that reaches it from one that names the subject."""
    trails = np.zeros(corpus.size, np.float32)
    if len(starts := best(rare, _TRAILS, _NAMING)):
        reached = starts[:, None] + np.arange(len(_TRAIL))
        within = reached < corpus.bounds[corpus.session[starts] + 1, None]
        shares = (rare[starts, None] / rare[starts[0]]) ** 3 * _TRAIL
        np.maximum.at(trails, reached[within], shares[within])
    return trails


def _scaled(scores: Floats) -> Floats:
    scaled: Floats = scores / (scores.max(initial=0) or 1)
    return scaled


def _standing_out(cosines: Floats) -> Floats:
    """From 0 for an average cosine to 1 for the best, since each model has a range of its own."""
    known = cosines[~np.isnan(cosines)]
    return _scaled(np.fmax(cosines - (known.mean() if len(known) > 1 else 0), 0))
