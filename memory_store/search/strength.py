"""Whether a query matches well enough to be worth a context's room. Scores can't tell: they are relative."""

from collections.abc import Iterable
from itertools import chain, islice, pairwise
from typing import Literal

from memory_store.language.stems import stem
from memory_store.language.terms import hashes, terms_of
from memory_store.search.corpus import Corpus
from memory_store.search.intent import Intent
from memory_store.search.quotes import words_of
from memory_store.search.segment import Floats

Strength = Literal["none", "weak", "fair", "strong"]

_SUBJECTS_READ = 9


def strength(corpus: Corpus, intent: Intent, own: Floats, shown: range, *, by_meaning: bool) -> Strength:
    """One shared word may be chance, so what asks nothing needs two in its best match.

    A question is weak if two thirds of its words have never come up, unless vectors or a date can answer it.
    """
    if not own.any():
        return "none"
    subjects = list(dict.fromkeys(intent.subjects))

    def terms(word: str) -> list[str]:
        """Single characters of Chinese occur nearly everywhere."""
        return [term for term in terms_of(word, corpus.languages) if len(term) > 1 or term == word]

    def is_known(word: str) -> bool:
        if corpus.has(hashes(stem([word]))[0], shown):  # mostly enough, and quicker than all its terms
            return True
        return any(corpus.has(term, shown) for term in hashes(terms(word)))

    if intent.kind == "question":
        if by_meaning or intent.when or not (subjects := subjects[:_SUBJECTS_READ]):
            return "strong"
        return "strong" if _at_least(len(subjects) // 3 + 1, map(is_known, subjects)) else "weak"
    # Chinese subjects are cut blindly, so a word may lie across two of them.
    across = (one + other for one, other in pairwise(subjects) if not one.isascii())
    if not (by_meaning or any(map(is_known, chain(subjects, across)))):
        return "none"
    best = set(terms_of(words_of(corpus.line(int(own.argmax())))))
    shares_two = _at_least(2, (not best.isdisjoint(terms(word)) for word in subjects))
    if intent.kind == "keywords":  # an idiom has their form too, so they never fill the room
        return "fair" if shares_two or subjects == [intent.query.lower()] else "weak"
    if intent.kind in ("pleasantry", "remark"):
        return "weak" if shares_two or (intent.kind == "remark" and intent.points_back) else "none"
    return "strong" if shares_two else "weak"


def _at_least(count: int, checks: Iterable[bool]) -> bool:
    return sum(islice(filter(None, checks), count)) == count
