"""Finding the words that are spelled nearly like one that a text doesn't have.

One measure covers a typo ("catmaran"), a vowel that an ending drops (отца, отец), a prefix that is written
as part of the word (בחיפה), and the parts of a compound ("dishwasher"): the two words are aligned, and
letters that differ inside count more than letters that only one of them has at an end.
"""

from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray

from memory_store.language.terms import STOP_WORDS, words_in

SHORTEST, _LONGEST = 4, 30
"""Letters. Too many words are near a shorter one."""
_MOST_WORDS = 10_000
_CLOSE = 0.75
_OVERHANG = 0.3
"""What a letter costs that only one word has, at its start or its end, if the rest is the same.

Any other difference costs 1. Otherwise "ponder" would be near "order".
"""
_STRETCH = _CLOSE * _OVERHANG / (1 - _CLOSE + 2 * _CLOSE * _OVERHANG)
"""If all else overhangs, a shared stretch of this share of both words' letters makes them close."""
_ALIGNED = 8
"""So many words are aligned: those that share the most pairs of letters."""
_GAP = ord(" ")
_PAIR_BITS, _WORD_BITS = np.uint64(16), np.uint64(32)


def distinct_words(texts: Iterable[str]) -> bytes:
    """The words of some texts, as a `Vocabulary` takes them."""
    words = dict.fromkeys(words_in(" ".join(texts)))
    kept = (word for word in words if SHORTEST <= len(word) <= _LONGEST and word not in STOP_WORDS)
    return " ".join(islice(kept, _MOST_WORDS)).encode()


def joined(lists: Iterable[bytes]) -> bytes:
    return b" ".join(dict.fromkeys(b" ".join(lists).split()))


class Vocabulary:
    """Words, indexed by their pairs of letters."""

    def __init__(self, lists: Iterable[bytes]) -> None:
        self._text = f" {joined(lists).decode(errors='replace')} "
        letters = _letters(self._text)
        self._gaps = np.flatnonzero(letters == _GAP)
        self._lengths = np.diff(self._gaps)
        word = np.repeat(np.arange(len(self._lengths), dtype=np.uint64), self._lengths)
        self._postings = np.sort(_pairs(letters) | word)

    @property
    def nbytes(self) -> int:
        return 2 * len(self._text) + 2 * self._gaps.nbytes + self._postings.nbytes

    def near(self, spellings: Iterable[str]) -> dict[str, float]:
        """The words that are close to any spelling of one word, such as its stems, and how close each is."""
        found: dict[str, float] = {}
        for spelling in spellings:
            for word in self._sharing_pairs(spelling) if len(spelling) <= _LONGEST else ():
                if may_be_close(spelling, word) and (value := closeness(spelling, word)) >= found.get(
                    word, _CLOSE
                ):
                    found[word] = value
        return found

    def _sharing_pairs(self, spelling: str) -> list[str]:
        keys = np.unique(_pairs(_letters(f" {spelling} ")))
        spans = self._postings.searchsorted([keys, keys + (np.uint64(1) << _WORD_BITS)]).tolist()
        holders = np.concatenate([self._postings[start:end] for start, end in zip(*spans, strict=True)])
        shared = np.bincount(holders.astype(np.uint32))
        numbers = np.flatnonzero(shared > 1)
        shared, lengths = shared[numbers], self._lengths[numbers]
        enough = 2 * shared >= np.minimum(lengths, len(keys))
        numbers, shares = numbers[enough], (shared / (lengths + len(keys)))[enough]
        best = numbers[np.argsort(-shares, kind="stable")[:_ALIGNED]].tolist()
        return [self._text[self._gaps[number] + 1 : self._gaps[number + 1]] for number in best]


def may_be_close(one: str, other: str) -> bool:
    """A quick test that most pairs fail, and none whose `closeness` is enough.

    Either they have most of the longer one's letters, or they share one long stretch.
    """
    short, long = sorted((one, other), key=len)
    stretch = int(_STRETCH * (len(short) + len(long)) + 0.99)
    if any(short[start : start + stretch] in long for start in range(len(short) - stretch + 1)):
        return True
    return min(sum(map(long.__contains__, short)), sum(map(short.__contains__, long))) >= _CLOSE * len(long)


def closeness(one: str, other: str) -> float:
    """From 0 to 1: the letters that two words share in order, against those and the cost of the others."""
    *blocks, _ = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    if not blocks:
        return 0
    first, last = blocks[0], blocks[-1]
    ends = (first.a, first.b), (len(one) - last.a - last.size, len(other) - last.b - last.size)
    overhang = _OVERHANG if len(blocks) == 1 else 1
    cost = sum(min(end) + overhang * (max(end) - min(end)) for end in ends)
    cost += sum(max(after.a - ahead.a, after.b - ahead.b) - ahead.size for ahead, after in pairwise(blocks))
    shared = sum(block.size for block in blocks)
    return shared / (shared + cost)


def _letters(text: str) -> NDArray[np.uint64]:
    return np.frombuffer(text.encode("utf-32-le"), "<u2")[::2].astype(np.uint64)


def _pairs(letters: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Each in the high half of a number, whose low half is left for the word's."""
    return (letters[:-1] << _PAIR_BITS | letters[1:]) << _WORD_BITS
