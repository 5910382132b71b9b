"""How much each passage bears on a query.

A passage's score is the weighted sum of its evidence, times its lifts and its worth. The weights are fitted.
A few passages are then put first whatever their score, and of a line's copies only one keeps its score.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from memory_store.language.terms import words_in
from memory_store.search.allowance import COVERED, allowance
from memory_store.search.corpus import Corpus, Mask
from memory_store.search.query_text import IDENTIFIER, Query
from memory_store.search.quotes import best
from memory_store.search.segment import Floats
from memory_store.search.signals import Signals, signals
from memory_store.search.traits import ROLES
from memory_store.search.weights import WEIGHTS

_WITHOUT_A_MATCH = ("fact", "fact_in_doubt", "meaning", "meaning_of_fact")
_RARE = 10
"""Passages with an identifier that occurs no more often than this come first, whatever else matches."""
_BESIDE_AN_IDENTIFIER = 0.06
"""Once such an identifier is found, what has less than this share of the best score is left out."""
_PARTNER = 0.99
_CROWD, _STANDING_OUT = 10, 1.15
"""The best match comes first if it is so many times as good as the one at this rank."""
_CLOSE, _FAIR, _FAINT = 0.6, 0.3, 0.1
"""Shares of the best match. A message that changes a fact often repeats only part of its wording."""


class Scores(NamedTuple):
    own: Floats
    """How well the passage itself matches, by its words, its meaning or its date; 0 if it doesn't."""
    total: Floats
    """With all that counts besides. It is 0 for all but one copy of a line."""
    need: dict[str, float]

    def allowance(self, query: Query, has_notes: bool = False) -> int:
        """The tokens that are worth recalling. `has_notes` says that a note matches the query."""
        is_keyword = len(words_in(query.whole)) == 1 and bool(self.own.any())
        return allowance(self.need | query.signs_of_need(), is_keyword=is_keyword, has_notes=has_notes)


def rank(
    corpus: Corpus,
    query: Query,
    vector: Floats | None = None,
    now: datetime | None = None,
    visible: Mask | None = None,
    *,
    with_facts: bool = False,
) -> Scores:
    """`now` places relative dates. Only `visible` passages score.

    `with_facts`, a passage that shares no word with the query also scores a little, if it is near in
    meaning or tells a fact about a person.
    """
    if not corpus.size:
        return Scores(np.zeros(0, np.float32), np.zeros(0, np.float32), {})
    visible = np.ones(corpus.size, bool) if visible is None else visible
    found = signals(corpus, query, vector, now or datetime.now(UTC), visible)
    own, evidence = found.own, found.evidence
    if not with_facts or "period" in found.lifts:
        evidence = evidence | {name: evidence[name] * (own > 0) for name in _WITHOUT_A_MATCH}
    by_wording = WEIGHTS.weigh("wording", dict.fromkeys(found.wording, 1)) * corpus.wordiness
    lift = np.exp(WEIGHTS.weigh("lifts", found.lifts) + by_wording)
    total = WEIGHTS.weigh("evidence", evidence) * lift * corpus.worth * visible
    _promote(corpus, total, found, visible)
    _keep_one_copy(corpus, total)
    _pair_calls_and_results(corpus, total, own, visible)
    if "period" in evidence:
        own = own + _FAINT * evidence["period"]
    return Scores(own, total, found.need)


def _keep_one_copy(corpus: Corpus, scores: Floats) -> None:
    """Set all copies of a line to 0 but the best. Of equals, the last is kept."""
    if len(scoring := np.flatnonzero(scores[corpus.copies] > 0)):
        copies, originals = corpus.copies[scoring], corpus.originals[scoring]
        highest = np.zeros(len(corpus.copies), np.float32)
        np.maximum.at(highest, originals, scores[copies])
        is_best = scores[copies] == highest[originals]
        kept = np.zeros(len(corpus.copies), np.intp)
        np.maximum.at(kept, originals[is_best], copies[is_best])
        scores[copies[copies != kept[originals]]] = 0


def _pair_calls_and_results(corpus: Corpus, total: Floats, own: Floats, visible: Mask) -> None:
    """A tool call that matches brings the start of its results, and a result that matches its call."""
    if not (is_result := corpus.roles == ROLES.index("tool")).any():
        return
    opens_step, openings = corpus.follows == 0, corpus.openings
    opens_step[openings] |= ~is_result[openings]
    step, matched = opens_step.cumsum(), np.flatnonzero(own > 0)
    highest = np.zeros((2, step[-1] + 1), np.float32)
    np.maximum.at(highest, (is_result[matched].astype(np.intp), step[matched]), total[matched])
    of_partner = highest[(~is_result[openings]).astype(np.intp), step[openings]]
    total[openings] = np.maximum(total[openings], _PARTNER * of_partner * visible[openings])


def _promote(corpus: Corpus, total: Floats, found: Signals, visible: Mask) -> None:
    """Put first what nothing may crowd out: a rare identifier, a fact's latest value, the best match."""
    named = {name: lift for name, lift in found.lifts.items() if name in ("speaker", "period")}
    matches = found.own * np.exp(WEIGHTS.weigh("lifts", named), dtype=np.float32)
    top, most = total.max(), matches.max()
    if not most:
        return
    _keep_one_copy(corpus, matches)
    leaders = best(matches, _CROWD, _FAIR)
    stands_out = len(leaders) < _CROWD or most > _STANDING_OUT * matches[leaders[-1]]
    if found.need["covered"] >= COVERED:
        if stands_out:
            total[leaders[0]] = 1.04 * top
        for index, share in _updates(corpus, matches * corpus.brevity):
            total[index] = max(total[index], top * share)
    stated = leaders[(matches[leaders] > _CLOSE * most) & (corpus.facts[leaders] > _CLOSE)]
    if len(stated):  # "We moved" changes "I live in Leeds", and shares no word with it
        changes = np.flatnonzero(corpus.tells_change & (corpus.facts > _CLOSE) & (total > 0))
        for index in changes[corpus.time_order[changes].argsort()[-1:]]:
            if corpus.time_order[index] > corpus.time_order[stated[0]]:
                total[index] = max(total[index], _CLOSE * top)
    for term in (term for term, weight in found.terms.items() if weight == IDENTIFIER):
        holders = corpus.occurrences(term)
        if 0 < len(holders := holders[visible[holders]]) <= _RARE:
            found.need["identified"] = 1.0
            found.own[holders] += 1
            total[holders] += top
            total[total < _BESIDE_AN_IDENTIFIER * top] = 0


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
