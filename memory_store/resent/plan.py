"""Deciding what an app's list means for the session: what is new, and what it replaces. No I/O.

A stored message is replaced only if the list plainly has another in its place, or asks for another. In
any doubt the list's messages are added, and both versions stay.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise

from memory_store.formats import ASSISTANT, RESULT, USER
from memory_store.messages.gist import SHORT, Gist
from memory_store.resent.align import Known, Pair, align
from memory_store.resent.erased import with_erased

SURE = 4
"""So many matching messages place a list even if what stands ahead of them differs."""
_LONG_RUN = 8
"""So many fix its place even if the session has each of them more than once."""


@dataclass(slots=True)
class Plan:
    new: list[int]
    """Indexes of the given messages to append."""
    matched: int = 0
    """How many of the given messages were found in the session."""
    is_placed: bool = False
    """It is sure where in the session the list belongs."""
    is_behind: bool = False
    """The session goes on past the list's end, and keeps that."""
    passes_over: bool = False
    """The session's last messages are not in the list."""
    erase_from: int | None = None
    """Index of the first known message to erase, with all after it."""
    store_again: list[int] = field(default_factory=list)
    """Indexes of those that are appended again, ahead of `new`, because an earlier one was edited."""
    edits: dict[int, int] = field(default_factory=dict)
    """For the edited ones among them, the index of the given message that takes their place."""
    erased: frozenset[int] = frozenset()
    """Indexes of the given messages that were erased from the session."""
    held: frozenset[int] = frozenset()
    """Indexes of those that the session is known to hold already."""


def plan(given: Sequence[Gist], known: Sequence[Known], *, skipped: int = 0, may_erase: bool = True) -> Plan:
    pairs = with_erased(given, known, align(given, known, skipped))
    erased = frozenset(i for i, j in pairs if known[j].is_erased)
    held = frozenset(i for i, _ in pairs) - erased
    if not pairs:
        return Plan(list(range(len(given))))
    matched = len(pairs)
    from_start = _is_first(given, pairs[0].given), _is_first_known(known, pairs[0].known)
    is_placed = matched >= SURE or any(from_start)
    last, anchors = pairs[-1], pairs
    if may_erase and _was_changed(given, known, last):
        anchors = pairs[:-1] if given[last.given].kind == USER else pairs
        last = Pair(last.given - 1, last.known - 1)
    new = list(range(last.given + 1, len(given)))
    later = [j for j in range(last.known + 1, len(known)) if not known[j].is_erased]
    gists = [known[j].gist for j in later]
    has_rounds = any(gist.kind == USER for gist in gists)

    # If the first of them was erased, its kind is not known, and the list has passed over it.
    diverges = bool(new and gists) and (later[0] > last.known + 1 or _takes_place_of(given[new[0]], gists))
    regenerates = not new and bool(gists) and not has_rounds and given[-1].kind in (USER, RESULT)
    edits = _edits_in_place(given, known, pairs) if may_erase and matched >= SURE - 1 else {}
    is_sure = is_placed and _is_beyond_chance(given, known, anchors, all(from_start), has_rounds)
    if is_placed:
        must_be_sure = bool(edits) or bool(gists and (diverges or not new or has_rounds))
    else:
        must_be_sure = bool(gists) or matched == 1
    if must_be_sure and not is_sure:
        rest = dropwhile(lambda i: (i in held or i in erased) and given[i].kind != USER, range(len(given)))
        return Plan([i for i in rest if i not in erased], matched, erased=erased, held=held)

    result = Plan(new, matched, True, bool(gists) and not new, bool(gists), erased=erased, held=held)
    if not may_erase:
        return result
    end = len(known)
    if diverges or regenerates:
        result.erase_from, result.is_behind, end = later[0], False, later[0]
    if edits and not result.is_behind:
        again = [j for j in range(min(edits), end) if not known[j].is_erased]
        if not any(known[j].must_stay for j in again):
            result.erase_from, result.edits, result.store_again = min(edits), edits, again
    return result


def _is_beyond_chance(
    given: Sequence[Gist], known: Sequence[Known], anchors: list[Pair], opens_alike: bool, for_rounds: bool
) -> bool:
    """Whether these matches are enough to replace a reply, or `for_rounds` whole rounds.

    People say "ok" again and get the same answer again, so a short list may repeat an earlier round and
    still be new. It takes more than one round then, and messages that the chat has only once.
    """
    if opens_alike:
        return len(anchors) > for_rounds
    if len(anchors) >= _LONG_RUN:
        return True
    ours, theirs = Counter(given), Counter(each.gist for each in known)

    def is_telling(gist: Gist, other: Known) -> bool:
        is_same = gist == other.gist or min(len(gist.text), len(other.gist.text)) >= SHORT
        return ours[gist] == 1 and (other.is_erased or (is_same and theirs[other.gist] == 1))

    telling = sum(is_telling(given[i], known[j]) for i, j in anchors)
    return len(anchors) > 1 + for_rounds and telling > for_rounds


def _is_first(given: Sequence[Gist], index: int) -> bool:
    return all(given[i].is_step for i in range(index))


def _is_first_known(known: Sequence[Known], index: int) -> bool:
    if known[index].is_erased:
        return index == 0
    return all(known[j].is_erased or known[j].gist.is_step for j in range(index))


def _was_changed(given: Sequence[Gist], known: Sequence[Known], last: Pair) -> bool:
    """Whether the last pair, which is alike but not equal, is an edit or a continuation.

    Otherwise the app has trimmed the message, or has taken off a template, and the stored one stays.
    """
    ours, theirs = given[last.given], known[last.known].gist
    if known[last.known].is_erased:
        return False
    if ours.is_step or (ours.text.split(), ours.detail) == (theirs.text.split(), theirs.detail):
        return False
    has_later = any(not (each.is_erased or each.gist.is_step) for each in known[last.known + 1 :])
    if ours.kind == ASSISTANT:
        if has_later or ours.text == theirs.text:
            return False
        # What was stored as a continuation may be a reply of its own to the app.
        following = given[last.given + 1 : last.given + 2]
        is_split = any(
            each.kind == ASSISTANT and each.text and theirs.text.endswith(each.text) for each in following
        )
        return is_split or ours.text.startswith(theirs.text)
    # A question that is being asked now, or that has had another answer than the stored one.
    return has_later or last.given == len(given) - 1


def _takes_place_of(first: Gist, stored: Sequence[Gist]) -> bool:
    """Whether the first new message stands where the stored ones begin, as another version of them."""
    if first.is_step:
        return stored[0].kind != USER
    return next((gist.kind for gist in stored if not gist.is_step), None) == first.kind


def _edits_in_place(given: Sequence[Gist], known: Sequence[Known], pairs: list[Pair]) -> dict[int, int]:
    """Messages that differ one for one, between two that match. What only one side has is left alone."""
    edits: dict[int, int] = {}
    for before, after in pairwise(pairs):
        if after.given - before.given == 1 or after.known - before.known == 1:
            continue
        between = range(before.known + 1, after.known)
        ours = [i for i in range(before.given + 1, after.given) if not given[i].is_step]
        theirs = [j for j in between if not known[j].gist.is_step]
        if (
            [given[i].kind for i in ours] == [known[j].gist.kind for j in theirs]
            and not any(known[j].is_erased for j in between)
            and {each.gist for each in known}.isdisjoint(given[i] for i in ours)
        ):
            edits.update(zip(theirs, ours, strict=True))
    return edits
