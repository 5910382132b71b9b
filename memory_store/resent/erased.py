"""Finding erased messages that an app resends trimmed, or with or without a template. No I/O.

Their text is gone, so this goes by where a message stands and by the few hashes of its `Trace`. The list's
last round is held to a higher standard: its user may have rewritten the erased message, and be asking anew.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from memory_store.formats import ASSISTANT, USER
from memory_store.messages.gist import Gist
from memory_store.messages.trace import Remnant, Trace, packed
from memory_store.resent.align import Known, Pair, last_round

_BEYOND_CHANCE = 3
"""So many matching hashes identify messages wherever they stand."""
_LEAST_TEMPLATE = 12
"""Bytes that a template adds to a question."""


def with_erased(given: Sequence[Gist], known: Sequence[Known], pairs: list[Pair]) -> list[Pair]:
    """The pairs, and those of the erased messages that the list has in another form."""
    if not any(each.trace for each in known):
        return pairs
    pairs = sorted([*pairs, *_by_traces(given, known, pairs)])
    return sorted([*pairs, *_by_replies(given, known, pairs)])


def _by_traces(given: Sequence[Gist], known: Sequence[Known], pairs: list[Pair]) -> Iterator[Pair]:
    asked = last_round(given)
    remnant = cache(lambda i: Remnant.of(given[i]))

    def evidence(i: int, j: int) -> int:
        found = remnant(i).evidence(trace) if (trace := known[j].trace) else 0
        is_earlier = i < asked or given[i].is_step
        return found if is_earlier or (given[i].looks_trimmed and found >= _BEYOND_CHANCE) else 0

    def opens_a_run(i: int, j: int, end: Pair) -> bool:
        total = 0
        while total < _BEYOND_CHANCE and i < end.given and j < end.known and (found := evidence(i, j)):
            total, i, j = total + found, i + 1, j + 1
        return total >= _BEYOND_CHANCE

    def fits_place(i: int, j: int) -> bool:
        trace = known[j].trace
        assert trace
        if evidence(i, j) or _holds(given[i], trace):
            return True
        # A question that had a template and got no reply. The next request has it without the template.
        is_unanswered = not any(_kind(each) != USER for each in known[j + 1 : j + 2])
        is_bare = remnant(i).size + 2 * _LEAST_TEMPLATE <= trace.size
        return trace.kind == USER and i < asked and is_unanswered and is_bare

    for before, after in pairwise([Pair(-1, -1), *pairs, Pair(len(given), len(known))]):
        erased = [j for j in range(before.known + 1, after.known) if known[j].trace]
        is_next = True
        for i in range(before.given + 1, after.given):
            alike = [j for j in erased if _kind(known[j]) == given[i].kind]
            if is_next and alike and fits_place(i, alike[0]):
                found: int | None = alike[0]
            else:
                found = next((j for j in alike if opens_a_run(i, j, after)), None)
            if found is not None:
                yield Pair(i, found)
                erased = erased[erased.index(found) + 1 :]
            is_next = found is not None or (is_next and given[i].is_step)


def _kind(known: Known) -> str:
    return known.trace.kind if known.trace else known.gist.kind


def _holds(gist: Gist, trace: Trace) -> bool:
    """Whether it has all of the erased text: without its media, within a template, or continued."""
    text = packed(gist.text)
    if (place := trace.place_in(text)) is None:
        return False
    if len(text) == trace.size:
        return not gist.detail
    if gist.kind != USER:
        return trace.size >= 2 * _LEAST_TEMPLATE
    # Words that only follow a question on its line are an edit of it.
    return len(text) >= trace.size + _LEAST_TEMPLATE and (place > 0 or "\n" in gist.text)


def _by_replies(given: Sequence[Gist], known: Sequence[Known], pairs: list[Pair]) -> Iterator[Pair]:
    """Whatever form an erased question has, its reply gives it away."""
    for before, reply in pairwise([Pair(-1, -1), *pairs]):
        if given[reply.given].kind == ASSISTANT:
            ours, theirs = range(reply.given - 1, before.given, -1), range(reply.known - 1, before.known, -1)
            i = next((i for i in ours if not given[i].is_step), None)
            j = next((j for j in theirs if _kind(known[j]) in (USER, ASSISTANT)), None)
            if (
                i is not None
                and j is not None
                and known[j].trace
                and given[i].kind == _kind(known[j]) == USER
            ):
                yield Pair(i, j)
