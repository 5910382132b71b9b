"""A query's text, as the terms that are looked up and their weights."""

import math
import unicodedata
from itertools import pairwise
from typing import NamedTuple, Self

from memory_store import tokens
from memory_store.language.dates import Mention, find_date
from memory_store.language.near_words import SHORTEST
from memory_store.language.scorer import Scores, score
from memory_store.language.spellings import folded
from memory_store.language.terms import (
    STOP_WORDS,
    hashes,
    is_identifier,
    is_unspaced,
    likely_names,
    possible_names,
    stems_of,
    terms_of,
    words_in,
)
from memory_store.search.corpus import Corpus, Mask
from memory_store.search.traits import asks
from memory_store.text import sentences

IDENTIFIER = 3.0
"""The weight of an identifier. No other term has more than 1."""
_COMMON = 12_000
"""The tokenizer numbers its tokens by frequency. A word that is one token below this is an everyday word."""
_UNKNOWN_WORDS = 6
"""The most words of a query for which near words are sought."""
_JUDGED_SENTENCES = 3
_ONLY_CHATTER = 0.98
_SURE = 1e-3
_LONG = 80
"""Bytes from which a query's length tells no more."""


class Query(NamedTuple):
    whole: str
    text: str
    """The part whose words are looked up: all but a relative date, which says nothing of the subject."""
    when: Mention | None

    @classmethod
    def of(cls, query: str) -> Self:
        plain = folded(query)
        when = find_date(plain.lower())
        if when and when.is_relative:
            return cls(query, f"{plain[: when.start]} {plain[when.end :]}".strip(), when)
        return cls(query, query, when)

    @property
    def stop_words(self) -> set[str]:
        return set(words_in(self.text)) & STOP_WORDS

    @property
    def is_bare(self) -> bool:
        """Whether it has the form of keywords, with no stop word and no closing mark."""
        return not (self._is_punctuated or self.stop_words)

    @property
    def written_terms(self) -> list[int]:
        """The terms of its own words. Single characters occur everywhere, so they count only alone."""
        terms = set(terms_of(self.text, ()))
        return hashes({term for term in terms if len(term) > 1} or terms)

    @property
    def has_relative_date(self) -> bool:
        return bool(self.when and self.when.is_relative)

    @property
    def is_small_talk(self) -> bool:
        """Whether it so surely is that a search is not worth making. Bare words may be keywords."""
        return self._is_punctuated and not self.when and self._scores().chatter > _ONLY_CHATTER

    @property
    def _is_punctuated(self) -> bool:
        """The sign that ends a name, as in "C#", doesn't count."""
        return any(unicodedata.category(last)[0] in "PS" for last in self.whole[-1:] if last not in "#+")

    def _scores(self) -> Scores:
        """Of a greeting and then a question, the question counts."""
        said = sorted(sentences(self.whole), key=len)[-_JUDGED_SENTENCES:] or [""]
        return min(map(score, said), key=lambda scores: scores.chatter)

    def signs_of_need(self) -> dict[str, float]:
        """What the query alone shows of whether it needs the history."""
        scores = self._scores()
        words = [word for word in words_in(self.text) if word not in STOP_WORDS]
        return {
            "always": 1.0,
            "chatter": scores.chatter,
            "not_chatter": math.log(1 - scores.chatter + _SURE),
            "request": math.log(scores.request + _SURE),
            "lasting": math.log(scores.lasting + _SURE),
            "length": math.log(min(len(self.whole.encode()) + 4, _LONG)),
            "asks": float(asks(self.whole)),
            "punctuated": float(self._is_punctuated),
            "rare_word": max((_rarity(word) for word in words), default=0.0),
        }

    def terms(self, corpus: Corpus, visible: Mask) -> dict[int, float]:
        """Everyday words weigh less, since a short history can't show that they are common."""
        terms = terms_of(self.text, corpus.languages) + likely_names(self.text)
        terms = terms or possible_names(self.text.title())
        words = words_in(self.text)
        stems = stems_of(words)
        written = dict(zip(stems, words, strict=True))
        weights = {term: IDENTIFIER if is_identifier(term) else 1.0 for term in terms}
        for term in weights.keys() & written.keys() | set(filter(is_unspaced, weights)):
            weights[term] = _rarity(written.get(term, term))
        near = _near_terms(words, stems, corpus, visible)
        weights = near | weights
        return dict(zip(hashes(weights), weights.values(), strict=True))


def _near_terms(words: list[str], stems: list[str], corpus: Corpus, visible: Mask) -> dict[str, float]:
    """For the words that no passage has, the terms of words that are spelled nearly like them."""
    unknown = {
        word: None
        for word, term in zip(words, hashes(stems), strict=True)
        if word not in STOP_WORDS and not corpus.has(term, visible)
    }
    near: dict[str, float] = {}
    # Two words may be the halves of one.
    for term in stems_of(one + other for one, other in pairwise(words) if one in unknown or other in unknown):
        near[term] = 1.0
    # An everyday word is spelled right, and what is near it is another word.
    rare = [word for word in unknown if len(word) >= SHORTEST and _rank(word) > _COMMON]
    for word in rare[:_UNKNOWN_WORDS]:
        forms = terms_of(word, corpus.languages)
        if corpus.languages and any(corpus.has(term, visible) for term in hashes(forms)):
            continue
        found = corpus.vocabulary.near({word, *(form.removesuffix("~") for form in forms)})
        for term, closeness in zip(stems_of(found), found.values(), strict=True):
            near[term] = max(near.get(term, 0), closeness**2)
    return near


def _rarity(word: str) -> float:
    """From 0 to 1."""
    return min(math.log(_rank(word) + 2, 2 * _COMMON), 1) ** 2


def _rank(word: str) -> int:
    """About its place among the words of all languages, by frequency."""
    first, *more = tokens.load("o200k_base").encode_ordinary(word if is_unspaced(word) else f" {word}")
    return 1_000_000 if more else first
