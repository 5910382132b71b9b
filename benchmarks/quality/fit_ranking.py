"""Fit the weights of recall's ranking, and write them to memory_store/search/weights.json.

It reads only the half of each data set that the benchmarks don't report on, and needs no server.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from benchmarks.quality.fit_allowance import Array, adam, fit_allowance
from benchmarks.quality.ranking_cases import ENCODING, Case, cases, conversations, sessions_of
from memory_store.search import weights
from memory_store.search.corpus import Corpus
from memory_store.search.query_text import Query
from memory_store.search.quotes import Quoter, candidates
from memory_store.search.rank import rank
from memory_store.search.signals import Signals, signals

_SHARES = {
    "LoCoMo": 5,
    "short messages": 4,
    "LongMemEval": 3,
    "KdConv": 4,
    "BEAM": 3,
    "PrefEval": 2,
    "answers": 1,
    "days": 1,
}
"""Queries of each kind in one step of the fit."""
_STEPS, _RATE = 1000, 0.05
_DECAY, _DECAY_OF_WORDING = 0.002, 0.01
_SEEN = 60
"""Queries that must have a stop word for it to get weights."""
_SHARPNESS = 4.0
"""How steeply a passage that scores a little more than the evidence counts as ahead of it."""
_FREE = 500
"""Tokens ahead of the evidence that hardly matter."""
_FLOOR = 1e-3
_ROOM = 2000


class Example(NamedTuple):
    """A case's signals, with a column for each passage."""

    evidence: Array
    factors: Array
    """The lifts, the qualities that make up a passage's worth, and the lifts by wording."""
    tokens: Array
    answers: list[int]


def _signals(case: Case) -> Signals:
    return signals(case.corpus, Query.of(case.query), None, case.now, case.visible)


def _names(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return sorted({name for row in rows for name in row})


def _table(row: Mapping[str, Array], names: list[str], size: int) -> Array:
    return np.array([row.get(name, np.zeros(size)) for name in names], np.float32)


def _gradient(example: Example, logs: Array, powers: Array) -> Array:
    """Of the loss, which is the logarithm of the tokens that rank ahead of an answer."""
    added = np.exp(logs).astype(np.float32)
    sums = added @ example.evidence + _FLOOR
    scores = np.log(sums) + powers.astype(np.float32) @ example.factors
    ahead = (1 + np.tanh(_SHARPNESS / 2 * (scores - scores[example.answers, None]))) / 2
    slopes = _SHARPNESS * ahead * (1 - ahead) * example.tokens / (_FREE + ahead @ example.tokens)[:, None]
    by_score = slopes.sum(axis=0)
    np.subtract.at(by_score, example.answers, slopes.sum(axis=1))
    by_score /= len(example.answers)
    return np.concatenate([added * (example.evidence @ (by_score / sums)), example.factors @ by_score])


def fit_ranking(found: Mapping[str, list[Case]]) -> dict[str, dict[str, float]]:
    """By Adam. Weights of evidence are fitted as logarithms, so that none is negative."""
    seen = {kind: [(case, _signals(case)) for case in found[kind]] for kind in _SHARES}
    every = [each for some in seen.values() for _, each in some]
    qualities = {id(case.corpus): case.corpus for some in seen.values() for case, _ in some}
    worth = {key: corpus.qualities() for key, corpus in qualities.items()}
    spread = Counter(word for each in every for word in each.wording)
    names = {
        "evidence": _names(each.evidence for each in every),
        "lifts": _names(each.lifts for each in every),
        "worth": _names(worth.values()),
        "wording": sorted(word for word, count in spread.items() if count >= _SEEN),
    }

    def example(case: Case, given: Signals) -> Example:
        rows = given.evidence, given.lifts, worth[id(case.corpus)], given.wording
        evidence, *factors = (
            _table(*pair, case.corpus.size) for pair in zip(rows, names.values(), strict=True)
        )
        return Example(evidence, np.vstack(factors), case.corpus.tokens.astype(np.float32), case.evidence)

    examples = {kind: [example(*pair) for pair in some] for kind, some in seen.items()}
    rng, cut = random.Random(0), len(names["evidence"])
    start = np.zeros(sum(map(len, names.values())))
    start[:cut] = [0 if name.startswith("own") else -1.5 for name in names["evidence"]]
    decays = np.full(len(start), _DECAY)
    decays[-len(names["wording"]) :] = _DECAY_OF_WORDING

    def gradient(values: Array) -> Array:
        batch = [each for kind, share in _SHARES.items() for each in rng.choices(examples[kind], k=share)]
        mean = np.mean([_gradient(each, values[:cut], values[cut:]) for each in batch], axis=0)
        return np.asarray(mean + decays * (values - start))

    values = adam(gradient, start, _STEPS, _RATE)
    fitted = iter([*np.exp(values[:cut]).tolist(), *values[cut:].tolist()])
    return {group: {name: round(next(fitted), 3) for name in some} for group, some in names.items()}


def report(found: Mapping[str, list[Case]]) -> str:
    """What the present weights recall of the cases."""
    lines = [f"| Fitted on | Queries | Evidence in {_ROOM:,} tokens, % | Tokens |", "|---|--:|--:|--:|"]
    for kind, some in found.items():
        shares, costs = [], []
        for case in some:
            corpus, text, now, evidence, _ = case
            query = Query.of(text)
            scores = rank(corpus, query, now=now, visible=case.visible, with_facts=True)
            room = min(_ROOM, scores.allowance(query))
            quoter = Quoter(corpus, ENCODING, ["12345678"] * len(corpus.bounds))
            chosen = quoter.choose(candidates(scores.total, room), text, room)
            shares += [np.isin(evidence, chosen).mean()] if evidence else []
            costs.append(quoter.cost(chosen) if len(chosen) else 0)
        share = f"{100 * fmean(shares):.1f}" if shares else ""
        lines.append(f"| {kind} | {len(some)} | {share} | {fmean(costs):.0f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.fit_ranking", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with a subfolder for each set")
    data = parser.parse_args().data
    sets = conversations(data)
    indexed = {name: [(each, sessions_of(each)) for each in some] for name, some in sets.items()}

    def with_present_weights() -> dict[str, list[Case]]:
        return cases(
            {name: [(each, Corpus(index)) for each, index in some] for name, some in indexed.items()}, data
        )

    def keep(fitted: Any) -> None:
        weights.WEIGHTS.update(fitted)
        text = json.dumps(weights.WEIGHTS, indent=2) + "\n"
        Path(weights.__file__).with_suffix(".json").write_text(text, "utf-8")

    keep(fit_ranking(with_present_weights()))
    keep(fit_allowance(found := with_present_weights()))
    print(report(found))


if __name__ == "__main__":
    main()
