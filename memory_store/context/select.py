"""Which of the window's messages fit a number of tokens.

A step is a message, or the items of one reply, with any tool results that answer it.
Whatever is selected is a run of the newest steps, led by the user message of the oldest one's round.
An argument named `steps` is a `Window.steps`.
"""

from memory_store.context.held import held_choices, held_seqs
from memory_store.context.kept import kept_lines
from memory_store.context.pairing import paired
from memory_store.context.window import COPY, Line, Window
from memory_store.formats import (
    CALL,
    LASTING_FLAGS,
    NO_THINKING,
    SYSTEM,
    USER,
    WITHIN_STEP,
    fair_share,
    shorten,
)
from memory_store.policy import Policy

_TRAILING_SYSTEM_MESSAGES = 4
_WORTH_SHOWING = 64


def step_start(steps: str, index: int) -> int:
    """Where the step that holds this message starts."""
    while index > 0 and steps[index] == WITHIN_STEP:
        index -= 1
    return index


def newest_step(steps: str) -> int:
    """Where the newest step starts. A few system messages after it count as part of it."""
    last = max(len(steps.rstrip(SYSTEM)) - 1, len(steps) - 1 - _TRAILING_SYSTEM_MESSAGES, 0)
    return step_start(steps, last)


def lead(steps: str, start: int) -> list[int]:
    """The user message that must stand ahead of the steps from `start` on, if there is one."""
    user = steps.rfind(USER, 0, start + 1)
    return [user] if 0 <= user < start else []


def earliest(window: Window, policy: Policy) -> int:
    """Where a selection may start at the earliest, whatever the room."""
    start, kinds = 0, window.kinds
    if policy.strategy == "window":
        if policy.max_messages and len(kinds) > policy.max_messages:
            start = start_within([1] * len(kinds), window.steps, policy.max_messages, 0)
        if policy.max_rounds and kinds.count(USER) > policy.max_rounds:
            start = max(start, len(kinds.rsplit(USER, policy.max_rounds)[0]))
    return max(start, kinds.find(USER)) if start or window.cut else 0


def start_within(costs: list[int], steps: str, room: int, first: int) -> int:
    """The earliest step from `first` on that fits with its lead and all after it; else the newest step."""
    if not first and sum(costs) <= room:
        return 0
    newest, start = newest_step(steps), max(first, steps.find(USER))
    user = steps.rfind(USER, 0, start)
    over, leading = sum(costs[start:]) - room, costs[user] if user >= 0 else 0
    for index in range(start, newest):
        if steps[index] == USER:
            if over <= 0:
                return index
            leading = costs[index]
        elif over + leading <= 0 and steps[index] != WITHIN_STEP:
            return index
        over -= costs[index]
    return newest


def fit(lines: list[Line], room: int, encoding: str) -> list[Line] | None:
    """All of the lines within the room, the largest shortened; or None if they can't be."""
    left = room
    fitted = dict(enumerate(lines))
    order = sorted(fitted, key=lambda index: (lines[index].kind != CALL, lines[index].tokens))
    # Calls go first: their ids can't be cut, so they may need more than an equal share.
    for done, index in enumerate(order):
        line = lines[index]
        cap = fair_share([lines[other].tokens for other in order[done:]], left)
        if (
            line.tokens > cap
            and line.seq
            and (shorter := _shortened(line, cap, encoding)).tokens < line.tokens
        ):
            fitted[index] = shorter
        left -= fitted[index].tokens
    return list(fitted.values()) if left >= 0 else None


def _shortened(line: Line, limit: int, encoding: str) -> Line:
    message, cost = shorten(line.message, line.seq, limit, encoding)
    return Line(line.seq, cost, line.kind, message, is_shortened=True)


def _joined(lines: list[Line], window: Window, start: int) -> Window:
    """The lines, then the window from `start` on."""
    rest = window.tail(start)
    if not lines:
        return rest
    first = Window.of(lines, 0)
    return Window(
        first.seqs + rest.seqs,
        first.costs + rest.costs,
        first.kinds + rest.kinds,
        first.messages + rest.messages,
        rest.cut,
        rest.flags & LASTING_FLAGS if first.shortened else rest.flags,
        first.shortened | rest.shortened,
    )


def _on_next_step(window: Window, start: int, size: int) -> int:
    """The first step from the next multiple of `size` messages on, which stays first while there is room."""
    steps, seq = window.steps, -(-(window.seqs[start] - 1) // size) * size + 1
    later = (i for i in range(start, len(steps)) if window.seqs[i] >= seq and steps[i] != WITHIN_STEP)
    found = next(later, None)
    return max(start, steps.rfind(USER)) if found is None else min(found, max(newest_step(steps), start))


def select(window: Window, room: int, first: int, budget: int, policy: Policy, encoding: str) -> Window:
    """As much as fits, given that the newest user message and the newest step do.

    The step that doesn't fit is left out, unless a message of over half the budget is the cause:
    no later context would have room for it either, so it is shortened.
    What fits without that step stays whole.
    """
    steps = window.steps
    start = start_within(window.costs, steps, room, first)
    if start and policy.drop_messages and policy.strategy == "window":
        first = start = _on_next_step(window, start, policy.drop_messages)
    leading = lead(steps, start)
    lines = window.pick(leading)
    if max(window.costs[: start or 1]) > budget // 2 and start > max(first, steps.find(USER)):
        before = step_start(steps, start - 1)
        extra = [i for i in (*lead(steps, before), *range(before, start)) if i not in leading]
        free = room - sum(window.costs[start:]) - sum(window.costs[i] for i in leading)
        if free >= _WORTH_SHOWING and any(window.costs[i] > budget // 2 for i in extra):
            lines += fit(window.pick(extra), free, encoding) or []
    return _joined(lines, window, start)


def with_held(whole: Window, shown: Window, room: int, encoding: str) -> Window:
    """A selection from a paired window, and the open calls and settings that it has left behind, in order.

    Those get up to `room` tokens.
    """
    fitted = (fit(lines, room, encoding) for lines in held_choices(whole, shown.seqs))
    held = next((lines for lines in fitted if lines is not None), [])
    lines = sorted((line for line in (*held, *shown.lines()) if line.seq), key=lambda line: line.seq)
    return paired(Window.of(lines, shown.cut, whole.flags & NO_THINKING), encoding)


def trim(window: Window, policy: Policy, encoding: str, memory: int = 0) -> Window:
    """Only what the policy's context can show beside its memory, no message larger than the context."""
    max_tokens = policy.max_tokens
    stored, talk = window.split()
    talk = paired(talk, encoding)
    steps, cut = talk.steps, window.cut
    # Shortening comes first, since a large file may leave only a placeholder, which crowds nothing out.
    kept = [
        _shortened(line, max_tokens, encoding) if line.seq and line.tokens > max_tokens else line
        for line in talk.lines()
    ]
    if start := steps and start_within([line.tokens for line in kept], steps, max_tokens - memory, 0):
        start = step_start(steps, start - 1)
        needed = [*lead(steps, start), *range(start, len(steps))]
        if len(needed) < len(steps):
            cut = max(cut, talk.seqs[start] - 1)
        shown = {*needed, *kept_lines(talk, policy.keep_tools)}
        held = held_seqs(talk, [talk.seqs[index] for index in shown])
        kept = [line for index, line in enumerate(kept) if index in shown or line.seq in held]
    lines = [line for line in stored if line.kind != COPY or line.seq > cut]
    lines += [line for line in kept if line.seq]
    return Window.of(sorted(lines, key=lambda line: line.seq), cut)
