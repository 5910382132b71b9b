"""Finding which of an app's messages are which of the stored ones. No I/O."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from memory_store.formats import USER
from memory_store.messages.gist import Gist
from memory_store.messages.trace import Remnant, Trace

_LONGEST_TURN = 32
"""The most new messages that the quick search for the session's end passes over."""
_KEY_LENGTH = 48
"""The diff goes by the start of each text, so that it also finds messages whose end was trimmed."""


class Known(Struct, frozen=True, gc=False):
    """A message of the session."""

    gist: Gist
    seq: int
    trace: Trace | None = None
    """Only an erased message has one."""
    must_stay: bool = False
    """It is private, and would no longer be so if it were appended again."""

    @property
    def is_erased(self) -> bool:
        return self.trace is not None


class Pair(NamedTuple):
    """The indexes of one message in both lists."""

    given: int
    known: int


def align(given: Sequence[Gist], known: Sequence[Known], skipped: int = 0) -> list[Pair]:
    """The pairs, in order. The app's list had `skipped` more messages ahead of `given`."""
    return (
        _from_start(given, known, skipped) or _as_next_turn(given, known, skipped) or _by_diff(given, known)
    )


def last_round(given: Sequence[Gist]) -> int:
    """The index of the last question."""
    return next((i for i in reversed(range(len(given))) if given[i].kind == USER), 0)


def _from_start(given: Sequence[Gist], known: Sequence[Known], skipped: int) -> list[Pair]:
    """The pairs if the list opens with the whole session. Its new rounds may well repeat the old ones."""
    if not known or known[0].seq != skipped + 1 or [each.gist for each in known] != list(given[: len(known)]):
        return []
    return [Pair(index, index) for index in range(len(known))]


def _as_next_turn(given: Sequence[Gist], known: Sequence[Known], skipped: int) -> list[Pair]:
    """The pairs if the list repeats the session's end, and then adds one round at most.

    This goes ahead of the diff, since it erases nothing. In a chat that repeats itself, the diff might
    find the same words further back, and take a new turn for an edit.
    """
    best: list[Pair] = []
    best_rank = (0, False, 0)
    rounds = 0
    for last in reversed(range(max(len(given) - _LONGEST_TURN, 0), len(given) if known else 0)):
        if not given[last].is_step or given[last].is_like(known[-1].gist):
            pairs, is_whole = _walk(given, known, range(last, -1, -1), range(len(known) - 1, -1, -1))
            if is_whole and pairs and pairs[0].given == last:
                equal = sum(given[i] == known[j].gist for i, j in pairs)
                rank = (equal, skipped + last + 1 == known[pairs[0].known].seq, len(pairs))
                if rank >= best_rank and (equal or last + 1 < len(given)):
                    best, best_rank = pairs[::-1], rank
        rounds += given[last].kind == USER and (last == 0 or given[last - 1].kind != USER)
        if rounds > 1:
            break
    return best


def _by_diff(given: Sequence[Gist], known: Sequence[Known]) -> list[Pair]:
    """A diff finds the messages that are plainly the same, and their neighbours are then compared closely."""

    def keys(gists: Sequence[Gist]) -> list[tuple[str, str]]:
        # Backwards, so that of two equally good matches the later one is taken.
        return [(gist.kind, gist.text[:_KEY_LENGTH]) for gist in reversed(gists)]

    diff = SequenceMatcher(None, keys(given), keys([each.gist for each in known]), autojunk=False)
    found = (
        Pair(len(given) - 1 - i - step, len(known) - 1 - j - step)
        for i, j, size in diff.get_matching_blocks()
        for step in range(size)
    )
    pairs = sorted(pair for pair in found if given[pair.given].is_like(known[pair.known].gist))
    first, end = Pair(-1, -1), Pair(len(given), len(known))
    for before, after in pairwise([first, *pairs, end] if pairs else ()):
        ours, theirs = range(before.given + 1, after.given), range(before.known + 1, after.known)
        if not (ours and theirs):
            continue
        if before != first and (onward := _walk(given, known, ours, theirs)[0]):
            pairs += onward
            ours, theirs = range(onward[-1].given + 1, ours.stop), range(onward[-1].known + 1, theirs.stop)
        if after != end:
            pairs += _walk(given, known, ours[::-1], theirs[::-1])[0]
    return sorted(pairs)


def _walk(
    given: Sequence[Gist], known: Sequence[Known], ours: range, theirs: range
) -> tuple[list[Pair], bool]:
    """Pair messages along the two ranges until they differ, and say whether a range ended first.

    Steps may be missing from either side, and erased messages from the app's, or be trimmed there.
    """
    pairs, tried = [], None
    givens, knowns = iter(ours), iter(theirs)
    i, j = next(givens, None), next(knowns, None)
    while i is not None and j is not None:
        gist, other = given[i], known[j]
        is_same = gist.is_like(other.gist)
        # Only the nearest erased message is tried, since a short remnant would match one of many by chance.
        if not is_same and other.trace and other.trace.kind == gist.kind and tried != i:
            is_same, tried = i < last_round(given) and Remnant.of(gist).evidence(other.trace) > 0, i
        if is_same:
            pairs.append(Pair(i, j))
            i, j = next(givens, None), next(knowns, None)
        elif other.is_erased or other.gist.is_step:
            j = next(knowns, None)
        elif gist.is_step:
            i = next(givens, None)
        else:
            return pairs, False
    return pairs, True
