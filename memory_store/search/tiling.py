"""Which segments make up a session's index, and which to merge.

A segment indexes a range of seqs, and its text never changes. An erasure removes the segments that it
touches, and the gap is indexed again.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memory_store.ranges import Range

FULL = 512
"""The size at which a segment takes no more."""
_FEWEST_TO_MERGE = 4


class Head(NamedTuple):
    """What is known of a segment without its content."""

    name: str
    session: str
    life: int
    first: int
    last: int
    erased: int
    """How many seqs of the range had been erased when it was built."""
    size: int | None = None
    """Its passages. None while its place is only reserved."""
    model: str = ""
    """The embedder that its vectors come from, if it has any."""


def erased_within(erased: Iterable[Sequence[int]], first: int, last: int) -> int:
    return sum(max(min(high, last) - max(low, first) + 1, 0) for low, high in erased)


def is_stale(head: Head, life: int, erased: Iterable[Sequence[int]]) -> bool:
    """Whether it may hold a message that has been erased since."""
    if head.life != life:
        return head.life < life
    return head.erased < erased_within(erased, head.first, head.last)


def tile(heads: Iterable[Head], life: int, erased: Iterable[Sequence[int]]) -> list[Head]:
    """Usable segments that don't overlap, in order. Every reader and worker picks the same ones."""
    usable = (h for h in heads if h.size is not None and h.life == life and not is_stale(h, life, erased))
    tiles: list[Head] = []
    for head in sorted(usable, key=lambda head: (head.first, -head.last, head.name)):
        if not tiles or head.first > tiles[-1].last:
            tiles.append(head)
    return tiles


def covered(heads: Iterable[Head]) -> list[Range]:
    return [(head.first, head.last) for head in heads]


def mergeable(tiles: Sequence[Head]) -> Sequence[Head]:
    """Neighbours that fit one segment. Each at least doubles, so a message is rewritten only a few times."""
    for start, head in enumerate(tiles):
        sizes: list[int] = []
        best = 0
        for other in tiles[start : start + FULL]:
            sizes.append(other.size or 1)
            apart = len(sizes) > 1 and other.first != tiles[start + len(sizes) - 2].last + 1
            if apart or other.model != head.model or sum(sizes) > FULL:
                break
            if len(sizes) >= _FEWEST_TO_MERGE and max(sizes) * 2 <= sum(sizes):
                best = len(sizes)
        if best:
            return tiles[start : start + best]
    return ()
