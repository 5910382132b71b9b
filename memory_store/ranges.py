"""Sets of seqs, written as sorted lists of inclusive ranges."""

from collections.abc import Iterable, Sequence

Range = tuple[int, int]


def merge(ranges: Iterable[Sequence[int]]) -> list[Range]:
    """Sort the ranges, join those that touch, and drop empty ones."""
    merged: list[Range] = []
    for first, last in sorted((r[0], r[1]) for r in ranges if r[0] <= r[1]):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], last))
        else:
            merged.append((first, last))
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
    for first, last in merge(holes):
        rest.append((start, min(first - 1, end)))
        start = max(start, last + 1)
    return merge([*rest, (start, end)])


def overlap(ranges: Iterable[Sequence[int]], first: int, last: int) -> bool:
    """Whether any of the ranges has a seq from `first` to `last`."""
    return any(r[0] <= last and first <= r[1] for r in ranges)
