"""What the index keeps of a passage besides its terms: what it does, and whether another says the same."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple

import numpy as np

from memory_store.language.scorer import score_all
from memory_store.text import sentences

TRAITS = np.dtype(
    [
        ("digest", "<u8"),  # of the speaker and the text, without regard to case and spacing
        ("role", "u1"),  # its place in `ROLES`
        ("names_a_thing", "?"),
        ("lasting", "u1"),  # with `change`: the scorer's highest probability for any of its sentences
        ("change", "u1"),
        ("chatter", "u1"),  # the lowest
    ]
)
ROLES = ("", "user", "assistant", "tool", "system")
CERTAIN = 255
"""A probability of 1, as it is stored."""

_JUDGED_CHARACTERS, _JUDGED_SENTENCES = 2000, 10
"""How far into a user's message passages are judged, and how many sentences of each."""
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
        list(islice(sentences(each.text), _JUDGED_SENTENCES)) if _is_judged(each) else [] for each in passages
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
        rows.append((*form, *(round(each * CERTAIN) for each in probabilities)))
    return np.array(rows, TRAITS).tobytes()


def _is_judged(passage: Said) -> bool:
    """Long answers and tool results are most of a history, and tell little about the people in it."""
    if passage.role == "user":
        return (passage.offset or 0) < _JUDGED_CHARACTERS
    return passage.role == "assistant" and passage.offset is None


def _digest(passage: Said) -> int:
    text = " ".join([passage.speaker, *passage.text.casefold().split()]).rstrip(".!。！")
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
