"""The learned scorer, on sentences that are none of its training rows."""

import math

import pytest

from memory_store.language.scorer import KINDS, score, topics_of
from training.rows import read_rows

_KINDS = {
    "I have been allergic to walnuts since I was small.": "vital",
    "我在一家物流公司当会计。": "identity",
    "Mi piace molto andare a pesca.": "fact",
    "From now on, give every distance in kilometres.": "order",
    "Please forget what I told you about my landlord.": "forget",
    "Wie sortiere ich eine Liste nach Datum?": "request",
    "I want you to act as a lighthouse keeper.": "role",
    "Thanks so much, that was lovely!": "chatter",
    "Your parcel has been redirected to the depot.": "done",
}


def test_it_tells_the_kinds_apart():
    assert {sentence: score(sentence).kind for sentence in _KINDS} == _KINDS
    assert not _KINDS.keys() & {row.text for row in read_rows()}


def test_a_subject_alone_makes_no_fact():
    assert score("I take insulin before every meal.").lasting > 0.8
    assert score("Insulin is usually injected before a meal.").kind == "info"


def test_a_fact_inside_a_task_or_a_supposition_is_none():
    fact = "I breed canaries in Utrecht"
    assert score(f"{fact}.").lasting > 0.8
    assert score(f"Write a limerick about how {fact}.").lasting < 0.3
    assert score(f"Let's suppose {fact}.").lasting < 0.3


def test_a_request_to_forget_has_a_topic_only_if_it_asks_for_all_of_it():
    said = ["I live at 3 Mill Yard.", "Would you forget my address?", "Forget that I have shingles."]
    assert topics_of(said) == [{"home"}, {"home"}, set()]
    assert topics_of([]) == []


def test_case_width_and_traditional_characters_make_no_difference():
    assert score("Ｉ’M  A NURSE") == score("i'm a nurse")
    assert score("我對花生過敏") == score("我对花生过敏")


@pytest.mark.parametrize(
    "text", ["", " ", "\ud83d", "\0", "<|endoftext|>", "🙂" * 5000, "a" * 1_000_000], ids=len
)
def test_any_text_gets_probabilities(text):
    scores = score(text)
    assert all(0 <= each <= 1 for each in scores)
    assert math.isclose(sum(scores[: len(KINDS)]), 1)
