"""What stays in the context after the window has moved past it: open calls, and settings that last."""

from collections.abc import Collection

from memory_store.context.window import Line, Window
from memory_store.formats import LASTING_FLAGS

REACH = 2000
"""For how many messages they stay. A call may never get its result, and a rebuild can't search everything."""
_MOST_OPEN = 32


def held_seqs(window: Window, shown: Collection[int], most_open: int = _MOST_OPEN) -> set[int]:
    """What else of a paired window must be sent with the seqs that are `shown`."""
    if not window.holds:
        return set()
    shown, oldest = set(shown), max(window.seqs) - REACH
    still_open = [hold for hold in window.holds if hold.is_open and min(hold.seqs, default=0) > oldest]
    needed = [hold for hold in window.holds if not shown.isdisjoint(hold.later)]
    held = {seq for hold in (*needed, *still_open[::-1][:most_open]) for seq in hold.seqs}
    # Without its final result, another call of such a step would seem to be running for ever.
    sent = held | shown
    held |= {hold.end for hold in window.holds if hold.end and not sent.isdisjoint(hold.seqs)}
    return held - shown


def held_choices(window: Window, shown: Collection[int]) -> list[list[Line]]:
    """The lines to send with those that are shown; then fewer and fewer, down to those that they need."""
    lines = window.lines()
    choices = (held_seqs(window, shown, most_open) for most_open in (_MOST_OPEN, 8, 2, 0))
    return [[line for line in lines if line.seq in seqs] for seqs in choices]


def without_held(window: Window) -> tuple[list[Line], Window]:
    """The lines of a paired window that stay even once they are folded, and the window without them.

    Like pins, they take room that no compaction can free.
    """
    seqs = {seq for hold in window.holds for seq in (*hold.seqs, hold.end) if 0 < seq <= window.cut}
    seqs |= held_seqs(window, ())
    if not seqs:
        return [], window
    lines = window.lines()
    rest = (line for line in lines if line.seq not in seqs)
    return [line for line in lines if line.seq in seqs], Window.of(
        rest, window.cut, window.flags & LASTING_FLAGS
    )
