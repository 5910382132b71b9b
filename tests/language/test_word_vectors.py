import numpy as np
import pytest

from memory_store.language.word_vectors import meaning_of


@pytest.mark.parametrize(
    ("text", "near", "far"),
    [
        ("Which instruments does she play?", "I practise the violin daily", "I repaired the roof"),
        ("What pets do I have?", "Our dog is called Rex", "Our car is a Fiat"),
        ("推荐一家餐厅", "我不吃辣", "我在学吉他"),
        ("¿Qué música me gusta?", "I love jazz", "I love hiking"),
    ],
)
def test_texts_on_one_subject_are_nearer_than_others(text, near, far):
    assert meaning_of(text) @ meaning_of(near) > meaning_of(text) @ meaning_of(far) + 0.1


def test_a_meaning_has_unit_length_whatever_the_case_and_script():
    assert np.linalg.norm(meaning_of("Jazz  RECORDS")) == pytest.approx(1)
    assert meaning_of("Jazz  RECORDS 護照") == pytest.approx(meaning_of("jazz records 护照"))


@pytest.mark.parametrize("text", ["", " ", "4471", "?!", "\ud800"])
def test_a_text_without_words_has_no_meaning(text):
    assert not meaning_of(text).any()
