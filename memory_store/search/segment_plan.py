"""Which segments make up a session's index, and which to merge.

A segment indexes a range of seqs, and its text never changes. An erasure removes the segments that it
touches, and the gap is indexed again.
"""

from collections.abc import Iterable

from memory_store.ranges import Merged, Range
from memory_store.storage.mongo.segments import SegmentInfo, is_stale

FULL = 512
"""The size at which a segment takes no more."""


def plan_segments(infos: Iterable[SegmentInfo], generation: int, erased: Merged) -> list[SegmentInfo]:
    """Usable segments that don't overlap, in order. Of two for one range, the newer analysis wins."""
    usable = (
        info
        for info in infos
        if info.size is not None and info.generation == generation and not is_stale(info, generation, erased)
    )
    planned: list[SegmentInfo] = []
    for info in sorted(usable, key=lambda info: (info.first, -info.last, -info.analysis, info.name)):
        if not planned or info.first > planned[-1].last:
            planned.append(info)
    return planned


def covered(infos: Iterable[SegmentInfo]) -> list[Range]:
    return [(info.first, info.last) for info in infos]
