"""Words that are spelled nearly alike."""

import pytest

from memory_store.language.near_words import Vocabulary, distinct_words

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
