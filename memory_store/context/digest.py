"""Rendered memory, in a form that a reader can cut down by whole notes."""

from bisect import bisect_right
from typing import NamedTuple

from memory_store.tokens import count_again


class Digest(NamedTuple):
    text: str = ""
    """The fenced memory, or nothing. It starts with "<", where a token always starts."""
    tokens: int = 0
    ranks: tuple[int, ...] = ()
    """One for each line: 0 for the fence, and from 1 for notes, the highest leaving first.
    A heading has the lowest rank among the lines under it."""

    def within(self, limit: int, encoding: str) -> "Digest":
        """The best notes that fit the limit."""
        if self.tokens <= limit:
            return self
        levels = sorted(set(self.ranks) - {0})
        fitting = bisect_right(levels, limit, key=lambda level: self._up_to(level, encoding).tokens)
        return self._up_to(levels[fitting - 1], encoding) if fitting else Digest()

    def _up_to(self, level: int, encoding: str) -> "Digest":
        lines = zip(self.text.split("\n"), self.ranks, strict=True)
        text = "\n".join(line for line, rank in lines if rank <= level)
        return Digest(text, count_again(text, encoding), tuple(rank for rank in self.ranks if rank <= level))
