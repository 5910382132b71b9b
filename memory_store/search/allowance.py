"""How many tokens a query is worth recalling.

Two fitted limits apply. One is low if the message asks for nothing, as a greeting or a remark does. The
other is low if the history doesn't bear on what it asks, as with a question of general knowledge.
"""

import math
from collections.abc import Iterable, Mapping

from memory_store.search.weights import WEIGHTS, Group

LIMITS: dict[Group, tuple[str, ...]] = {
    "asking": (
        *("always", "asks", "closed", "chatter", "request", "log_of_request", "lasting", "info", "personal"),
        *("rare_word", "best_match", "substance_of_best_match", "covered", "keywords_found", "past_period"),
    ),
    "bearing": (
        *("always", "personal", "best_match", "meaning_of_best_match"),
        *("shared", "unknown", "keywords_found", "speaker"),
    ),
}
"""The signs that each limit weighs. The sum is the logarithm of its tokens."""

_A_LINE_OR_TWO, _HALF_A_LINE = 90, 45
_LIKELY_CHATTER, _RARE_MATCH = 0.8, 0.7
COVERED = 0.5
"""A match with less than this share of the query's terms may be chance, even if it is the best."""
_FAIR_MATCH = {"best_match": 0.8, "substance_of_best_match": 1.0}


def allowance(signs: Mapping[str, float], *, is_keyword: bool, has_notes: bool) -> int:
    """`is_keyword` says that the query is one word, which a passage has.

    `has_notes` says that a note matches it, which counts as a fair match among the passages would.
    """
    is_found = signs.get("best_match", 0) > _RARE_MATCH and signs.get("covered", 0) >= COVERED
    if has_notes:
        signs = {**signs, **{name: max(signs.get(name, 0), least) for name, least in _FAIR_MATCH.items()}}
    # What was said in a period bears on a question about it, whatever the words.
    limits: Iterable[Group] = ["asking"] if signs.get("past_period") else LIMITS
    tokens = int(math.exp(min(WEIGHTS.weigh(limit, signs) for limit in limits)))
    # A word or two may be a greeting or a keyword. If they match, a line or two cost little.
    is_bare = not (signs["asks"] or signs["closed"])
    is_lookup = "identified" in signs or (is_bare and (is_keyword or is_found))
    is_owed = signs["chatter"] < _LIKELY_CHATTER and (is_found or has_notes or signs["personal"] > 0)
    return max(tokens, _A_LINE_OR_TWO) if is_lookup or is_owed or tokens >= _HALF_A_LINE else 0
