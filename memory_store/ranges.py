"""Sets of seqs, written as sorted lists of inclusive ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter

Range = tuple[int, int]
Merged = Sequence[Sequence[int]]
"""Ranges as `merge` returns them, and as they are stored. They can be searched without reading them all."""

_FIRST, _LAST = itemgetter(0), itemgetter(1)


def merge(ranges: Iterable[Sequence[int]]) -> list[Range]:
    """Sort the ranges, join those that touch, and drop empty ones."""
    merged: list[Range] = []
    end = 0
    for first, last in sorted(ranges, key=_FIRST):
        if first > last:
            continue
        if not merged or first > end + 1:
            merged.append((first, last))
            end = last
        elif last > end:
            merged[-1], end = (merged[-1][0], last), last
    return merged


def of(seqs: Iterable[int]) -> list[Range]:
    found = sorted(set(seqs))
    if found and found[-1] - found[0] == len(found) - 1:  # the usual window
        return [(found[0], found[-1])]
    return merge((seq, seq) for seq in found)


def subtract(whole: Range, holes: Iterable[Sequence[int]]) -> list[Range]:
    """What is left of one range without the holes."""
    start, end = whole
    rest = []
    for first, last in sorted(holes, key=_FIRST):
        if first > end:
            break
        if first <= last and start <= last:
            if start < first:
                rest.append((start, first - 1))
            start = last + 1
    return [*rest, (start, end)] if start <= end else rest


def within(ranges: Merged, first: int, last: int) -> list[Range]:
    """What the ranges have from `first` to `last`."""
    found = ranges[bisect_left(ranges, first, key=_LAST) : bisect_right(ranges, last, key=_FIRST)]
    return [(max(low, first), min(high, last)) for low, high in found] if first <= last else []


def touch(ranges: Merged, first: int, last: int) -> bool:
    """A quick `overlap`."""
    index = bisect_left(ranges, first, key=_LAST)
    return index < len(ranges) and ranges[index][0] <= last


def narrow(first: int, last: int, holes: Merged) -> Range | None:
    """The range from the first to the last of its seqs that are in no hole, if it has any."""
    if touch(holes, first, first):
        first = holes[bisect_left(holes, first, key=_LAST)][1] + 1
    if touch(holes, last, last):
        last = holes[bisect_left(holes, last, key=_LAST)][0] - 1
    return (first, last) if first <= last else None


def overlap(ranges: Iterable[Sequence[int]], first: int, last: int) -> bool:
    """Whether any of the ranges has a seq from `first` to `last`."""
    return any(r[0] <= last and first <= r[1] for r in ranges)
