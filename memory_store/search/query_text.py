"""A query's text, as the terms that are looked up and their weights."""

import math
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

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
    name_term,
    possible_names,
    stems_of,
    terms_of,
    words_in,
)
from memory_store.language.word_vectors import wording_of
from memory_store.search.corpus import Corpus, Mask
from memory_store.search.traits import asks
from memory_store.search.weights import WEIGHTS
from memory_store.text import sentences

IDENTIFIER = 3.0
"""The weight of an identifier. No other term has more than 1."""
_COMMON = 12_000
"""The tokenizer numbers its tokens by frequency. A word that is one token below this is an everyday word."""
_NO_TOKEN = 1_000_000
_UNKNOWN_WORDS = 6
"""The most words of a query for which near words are sought."""
_JUDGED_SENTENCES = 3
_ONLY_CHATTER = 0.98
_SURE = 1e-3


@dataclass(frozen=True)
class Query:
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

    @cached_property
    def _words(self) -> list[str]:
        return words_in(self.text)

    @property
    def stop_words(self) -> frozenset[str]:
        return STOP_WORDS.intersection(self._words)

    @property
    def is_bare(self) -> bool:
        """Whether it has the form of keywords, with no stop word and no closing mark."""
        return not (self._is_punctuated or self.stop_words)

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

    def without(self, terms: Collection[int]) -> str:
        """The text, less the words that stand for these terms."""
        if not terms:
            return self.text
        return " ".join(word for word in self.text.split() if name_term(word) not in terms) or self.text

    def _scores(self) -> Scores:
        """Of a greeting and then a question, the question counts."""
        return min(self._judged, key=lambda scores: scores.chatter)

    @cached_property
    def _judged(self) -> list[Scores]:
        return [score(each) for each in sorted(sentences(self.whole), key=len)[-_JUDGED_SENTENCES:] or [""]]

    def signs_of_need(self) -> dict[str, float]:
        """What the query alone shows of whether it needs the history."""
        return self._signs.copy()

    @cached_property
    def _signs(self) -> dict[str, float]:
        scores, request = self._scores(), max(each.request for each in self._judged)
        words = [word for word in self._words if word not in STOP_WORDS]
        return {
            "always": 1.0,
            "chatter": scores.chatter,
            "request": request,
            "log_of_request": math.log(request + _SURE),
            "lasting": scores.lasting,
            "info": scores.info,
            "personal": float(np.dot([*WEIGHTS["personal"].values()], np.append(wording_of(self.whole), 1))),
            "asks": float(asks(self.whole)),
            "closed": float(self._is_punctuated and not asks(self.whole)),
            "rare_word": max((_rarity(word) for word in words), default=0.0),
        }

    def written_terms(self, corpus: Corpus, visible: Mask) -> dict[int, bool]:
        """The terms of its own words, and whether any passage has each.

        Single characters occur everywhere, so they count only alone. Many pairs of characters lie across
        two words, so a pair that no passage has counts only if the tokenizer knows it as a word.
        """
        every = dict.fromkeys(terms_of(self.text, ()))
        terms = [term for term in every if len(term) > 1] or [*every]
        numbers = hashes(terms)
        return {
            number: is_known
            for term, number, is_known in zip(terms, numbers, corpus.has(numbers, visible), strict=True)
            if is_known or not is_unspaced(term) or _rank(term) < _NO_TOKEN
        }

    def terms(self, corpus: Corpus, visible: Mask) -> dict[int, float]:
        """Everyday words weigh less, since a short history can't show that they are common."""
        terms = terms_of(self.text, corpus.languages) + likely_names(self.text)
        terms = terms or possible_names(self.text.title())
        words = self._words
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
        for word, is_known in zip(words, corpus.has(hashes(stems), visible), strict=True)
        if not (is_known or word in STOP_WORDS)
    }
    near: dict[str, float] = {}
    # Two words may be the halves of one.
    for term in stems_of(one + other for one, other in pairwise(words) if one in unknown or other in unknown):
        near[term] = 1.0
    # An everyday word is spelled right, and what is near it is another word.
    rare = [word for word in unknown if len(word) >= SHORTEST and _rank(word) > _COMMON]
    for word in rare[:_UNKNOWN_WORDS]:
        forms = terms_of(word, corpus.languages)
        if corpus.languages and any(corpus.has(hashes(forms), visible)):
            continue
        found = corpus.vocabulary.near({word, *(form.removesuffix("~") for form in forms)})
        for term, closeness in zip(stems_of(found), found.values(), strict=True):
            near[term] = max(near.get(term, 0), closeness**2)
    return near


def _rarity(word: str) -> float:
    """From 0 to 1."""
    return min(math.log(_rank(word) + 2, 2 * _COMMON), 1)


def _rank(word: str) -> int:
    """About its place among the words of all languages, by frequency."""
    first, *more = tokens.load("o200k_base").encode_ordinary(word if is_unspaced(word) else f" {word}")
    return _NO_TOKEN if more else first
