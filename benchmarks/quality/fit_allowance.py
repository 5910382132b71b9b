"""Fit how much a query recalls. `fit_ranking` calls this once the ranking has its weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.quality.ranking_cases import Case
from memory_store.language.word_vectors import wording_of
from memory_store.search.allowance import LIMITS
from memory_store.search.query_text import Query
from memory_store.search.quotes import candidates
from memory_store.search.rank import rank

Array = NDArray[Any]

_PERSONAL = {"BEAM": 30, "LongMemEval": 40, "PrefEval": 40, "nicknames": 15, "days": 5, "personal": 150}
_GENERAL = {"unrelated": 230, "tasks": 50}
"""With `_PERSONAL`: the kinds that the two are told apart on, and for how many queries each counts."""
_FOLDS = 5
_PRICES = {"asking": {"small talk": 2.0, "remarks": 0.3}, "bearing": {"unrelated": 0.2, "tasks": 0.07}}
"""For each limit, what recalled tokens cost for the kinds of query that it should hold down."""
_PRICE = 0.001
_VALUES = {"KdConv": 3, "PrefEval": 2, "nicknames": 2, "keywords": 0.6, "answers": 0.4, "personal": 0.3}
"""What the evidence of a kind is worth, if not 1."""
_ROOM, _HEADING, _FENCE = 2048, 9, 20
_MARGIN = 1.3
_FEW = 200
"""Up to about so many tokens, each costs the same. Beyond that, each doubling does."""
_RIDGE = 1e-4


class Row(NamedTuple):
    kind: str
    share: float
    """Of its kind."""
    signs: dict[str, float]
    needs: list[int]
    """For each piece of evidence that the room can hold, the tokens that it takes to reach it."""
    pieces: int


def adam(gradient: Callable[[Array], Array], start: Array, steps: int, rate: float) -> Array:
    values, mean, square = start.copy(), np.zeros_like(start), np.zeros_like(start)
    for step in range(1, steps + 1):
        slope = gradient(values)
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        values -= rate * (1 - step / steps) * direction
    return values


def fit_allowance(found: Mapping[str, list[Case]]) -> dict[str, dict[str, float]]:
    personal, unseen = _fit_personal(found)
    rows = []
    for kind, some in found.items():
        for case in some:
            signs, needs = _signs_and_needs(case)
            signs["personal"] = unseen[case.query]
            rows.append(Row(kind, 1 / len(some), signs, needs, len(case.evidence)))
    limits = {str(limit): _fit_limit(names, _PRICES[limit], rows) for limit, names in LIMITS.items()}
    return limits | {"personal": personal}


def _fit_personal(found: Mapping[str, list[Case]]) -> tuple[dict[str, float], dict[str, float]]:
    """The weights that tell a query about its asker, or people they know, from one about the world.

    Also each query's score by a fit that left it out, so that the limits trust it only as it deserves.
    """
    rows = []
    for kind, count in (_PERSONAL | _GENERAL).items():
        texts = sorted({case.query for case in found[kind]})
        rows += [(text, kind in _PERSONAL, count / len(texts)) for text in texts]
    table = np.array([[*wording_of(text), 1] for text, _, _ in rows])
    labels, counts = np.array([row[1] for row in rows]), np.array([row[2] for row in rows], float)
    folds = np.arange(len(rows)) % _FOLDS
    fits = np.array([_logistic(table, labels, counts * (folds != fold)) for fold in range(_FOLDS)])
    mean, queries = fits.mean(axis=0), {case.query for some in found.values() for case in some}
    scores = {text: float(np.append(wording_of(text), 1) @ mean) for text in queries}
    scores |= zip((row[0] for row in rows), (table * fits[folds]).sum(axis=1).tolist(), strict=True)
    return {str(place): round(value, 3) for place, value in enumerate(mean.tolist())}, scores


def _logistic(table: Array, labels: Array, counts: Array, ridge: float = 0.15) -> Array:
    """Logistic regression, by Newton's method."""
    values = np.zeros(table.shape[1])
    for _ in range(15):
        guess = 1 / (1 + np.exp(-table @ values))
        curvature = (table.T * counts * guess * (1 - guess)) @ table + ridge * np.eye(len(values))
        values -= np.linalg.solve(curvature, table.T @ (counts * (guess - labels)) + ridge * values)
    return values


def _signs_and_needs(case: Case) -> tuple[dict[str, float], list[int]]:
    corpus, query = case.corpus, Query.of(case.query)
    scores = rank(corpus, query, now=case.now, visible=case.visible, with_facts=True)
    ranked = candidates(scores.total, _ROOM)
    tokens = corpus.tokens[ranked].astype(int)
    tokens[np.unique(corpus.group[ranked], return_index=True)[1]] += _HEADING
    needs = (_FENCE + tokens.cumsum())[np.isin(ranked, case.evidence)]
    return scores.need | query.signs_of_need(), needs[needs <= _ROOM].tolist()


def _fit_limit(names: Sequence[str], prices: Mapping[str, float], rows: Sequence[Row]) -> dict[str, float]:
    """The evidence that the limit reaches, less the price of its tokens, is made as large as can be."""
    table = np.array([[row.signs[name] for name in names] for row in rows])
    table -= (means := table.mean(axis=0) * (table.std(axis=0) > 0))
    costs = np.array([prices.get(row.kind, _PRICE) * row.share for row in rows])
    owners = np.array([at for at, row in enumerate(rows) for _ in row.needs])
    reach = _MARGIN * np.array([need for row in rows for need in row.needs])
    worths = np.array([_VALUES.get(row.kind, 1) * row.share / max(row.pieces, 1) for row in rows])[owners]
    start = np.array([np.log(_ROOM / 2) * (name == "always") for name in names])

    def gradient(values: Array) -> Array:
        tokens = np.exp(table @ values)
        reached = 1 / (1 + (reach / tokens[owners]) ** 2)
        # Evidence that is far out of reach stops pulling, or a few wrong labels would decide the fit.
        gains = np.bincount(owners, worths * (1 - reached) * np.sqrt(reached), len(rows))
        slopes: Array = table.T @ (costs * tokens / (tokens + _FEW) - gains) + _RIDGE * (values - start)
        return slopes

    values = adam(gradient, start, 600, 0.2)
    values[names.index("always")] -= values @ means
    return {name: round(value, 3) for name, value in zip(names, values.tolist(), strict=True)}
