"""Words that are spelled nearly alike."""

import random
from itertools import combinations

import pytest

from memory_store.language.near_words import Vocabulary, closeness, distinct_words, may_be_close

VOCABULARY = Vocabulary(
    [distinct_words(["The restaurant's wheel and barrow", "Krankenversicherung, котёнок"])]
)


@pytest.mark.parametrize(
    ("word", "near"),
    [
        ("resturant", {"restaurant"}),
        ("wheelbarrow", {"barrow"}),
        ("versicherung", {"krankenversicherung"}),
        ("котенк", {"котенок"}),
        ("giraffe", set()),
    ],
)
def test_typos_compounds_and_lost_vowels_are_near(word, near):
    assert set(VOCABULARY.near([word])) == near


def test_nothing_is_near_in_an_empty_vocabulary():
    assert Vocabulary([]).near(["anything"]) == {}


def test_the_quick_test_rules_out_no_close_pair():
    rng = random.Random(0)
    words = ["".join(rng.choices("abc", k=rng.randint(4, 9))) for _ in range(60)]
    words += [f"xy{word}" for word in words[:10]] + [f"{word}zw" for word in words[:10]]
    pairs = list(combinations(words, 2))
    close = [pair for pair in pairs if closeness(*pair) >= 0.75]
    assert len(close) > 50
    assert [pair for pair in close if not may_be_close(*pair)] == []
    assert not may_be_close("kayak", "harbour")
