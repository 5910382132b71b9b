"""What the index keeps of a passage besides its terms: what it does, and what it is about."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_store.language.scorer import score_all
from memory_store.language.word_vectors import WIDTH, meaning_of, unit
from memory_store.text import sentences

TRAITS = np.dtype(
    [
        ("digest", "<u8"),  # of the speaker and the text, without regard to case and spacing
        ("role", "u1"),  # its place in `ROLES`
        ("names_a_thing", "?"),
        ("lasting", "u1"),  # with `change`: the scorer's highest probability for any of its sentences
        ("change", "u1"),
        ("chatter", "u1"),  # the lowest
        ("meaning", "i1", WIDTH),  # a vector of length `UNIT`, or zeros
    ]
)
ROLES = ("", "user", "assistant", "tool", "system")
CERTAIN = 255
"""A probability of 1, as it is stored."""
UNIT = 127

_JUDGED_CHARACTERS, _JUDGED_SENTENCES = 2000, 10
"""How far into a user's message passages are judged, besides its last, and how many sentences of each."""
_MEANT_CHARACTERS = 20_000
"""How far into a message passages get a meaning. The rest of a huge one is found by its words."""
_MAYBE_LASTING = 0.1
_NAMES_A_THING = re.compile(r"[a-z] [A-Z][a-z]+ |[a-z]{4} [A-Z][a-z]|[\"“《]")


class Said(NamedTuple):
    """A passage, with its secrets redacted."""

    role: str
    speaker: str
    text: str
    offset: int | None
    """Where it starts in its message, unless it is all of it."""


def asks(text: str) -> bool:
    return "?" in text or "？" in text


def traits_of(passages: Sequence[Said]) -> bytes:
    """A table of `TRAITS`."""
    judged = [
        _judged_sentences(each, is_last=not (following and following.offset))
        for each, following in zip_longest(passages, passages[1:])
    ]
    distinct = list(dict.fromkeys(sentence for some in judged for sentence in some))
    verdicts = dict(zip(distinct, score_all(distinct), strict=True))
    rows = []
    for passage, some in zip(passages, judged, strict=True):
        scores = [verdicts[sentence] for sentence in some]
        probabilities = (
            max((each.lasting for each in scores), default=0),
            max((each.change for each in scores), default=0),
            min((each.chatter for each in scores), default=0),
        )
        form = _digest(passage), ROLES.index(passage.role), bool(_NAMES_A_THING.search(passage.text))
        meaning = _meaning(passage, {sentence: verdicts[sentence].lasting for sentence in some})
        rows.append((*form, *(round(each * CERTAIN) for each in probabilities), np.rint(meaning * UNIT)))
    return np.array(rows, TRAITS).tobytes()


def _meaning(passage: Said, lasting: dict[str, float]) -> NDArray[np.float32]:
    """A sentence with a lasting fact counts as much as all of the text, which may be about something else."""
    vector = meaning_of(passage.text if lasting or (passage.offset or 0) < _MEANT_CHARACTERS else "")
    for sentence, probability in lasting.items():
        if probability > _MAYBE_LASTING and len(lasting) > 1:
            vector += probability * meaning_of(sentence)
    return unit(vector)


def _judged_sentences(passage: Said, *, is_last: bool) -> list[str]:
    """Long answers and tool results are most of a history, and tell little about the people in it.

    People put their own words before or after what they paste, so both ends of a text are judged.
    """
    if passage.role == "user":
        is_judged = is_last or (passage.offset or 0) < _JUDGED_CHARACTERS
    else:
        is_judged = passage.role == "assistant" and passage.offset is None
    said = list(sentences(passage.text)) if is_judged else []
    del said[_JUDGED_SENTENCES // 2 : -_JUDGED_SENTENCES // 2]
    return said


def _digest(passage: Said) -> int:
    text = " ".join([passage.speaker, *passage.text.casefold().split()]).rstrip(".!。！")
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
