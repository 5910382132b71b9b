"""Which of the window's messages fit a number of tokens.

A step is a message, or the items of one reply, with any tool results that answer it.
Whatever is selected is a run of the newest
steps, led by the user message of the oldest one's round.
"""

from memory_store.context.kept import kept_lines
from memory_store.context.pairing import paired
from memory_store.context.window import COPY, Line, Window
from memory_store.formats import CALL, SYSTEM, USER
from memory_store.formats.content import WITHIN_STEP
from memory_store.formats.traits import LASTING
from memory_store.messages.shorten import fair_share, shorten
from memory_store.policy import Policy

_TRAILING_SYSTEM_MESSAGES = 4
_WORTH_SHOWING = 64


def step_start(kinds: str, index: int) -> int:
    """Where the step that holds this message starts."""
    while index > 0 and kinds[index] in WITHIN_STEP:
        index -= 1
    return index


def newest_step(kinds: str) -> int:
    """Where the newest step starts. A few system messages after it count as part of it."""
    last = max(len(kinds.rstrip(SYSTEM)) - 1, len(kinds) - 1 - _TRAILING_SYSTEM_MESSAGES, 0)
    return step_start(kinds, last)


def lead(kinds: str, start: int) -> list[int]:
    """The user message that must stand ahead of the steps from `start` on, if there is one."""
    user = kinds.rfind(USER, 0, start + 1)
    return [user] if 0 <= user < start else []


def earliest(window: Window, kinds: str, policy: Policy) -> int:
    """Where a selection may start at the earliest, whatever the room."""
    start = 0
    if policy.strategy == "window":
        if policy.max_messages and len(kinds) > policy.max_messages:
            start = start_within([1] * len(kinds), kinds, policy.max_messages, 0)
        if policy.max_rounds and kinds.count(USER) > policy.max_rounds:
            start = max(start, len(kinds.rsplit(USER, policy.max_rounds)[0]))
    return max(start, kinds.find(USER)) if start or window.cut else 0


def start_within(costs: list[int], kinds: str, room: int, first: int) -> int:
    """The earliest step from `first` on that fits with its lead and all after it; else the newest step."""
    if not first and sum(costs) <= room:
        return 0
    newest, start = newest_step(kinds), max(first, kinds.find(USER))
    user = kinds.rfind(USER, 0, start)
    over, leading = sum(costs[start:]) - room, costs[user] if user >= 0 else 0
    for index in range(start, newest):
        if kinds[index] == USER:
            if over <= 0:
                return index
            leading = costs[index]
        elif over + leading <= 0 and kinds[index] not in WITHIN_STEP:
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
        seq, cost, mark, message = lines[index]
        cap = fair_share([lines[other].tokens for other in order[done:]], left)
        if cost > cap and seq:
            shorter, less = shorten(message, seq, cap, encoding)
            if less < cost:
                cost = less
                fitted[index] = Line(seq, cost, mark.upper(), shorter)
        left -= cost
    return list(fitted.values()) if left >= 0 else None


def pick(window: Window, indexes: list[int]) -> list[Line]:
    return [Line(window.seqs[i], window.costs[i], window.marks[i], window.messages[i]) for i in indexes]


def joined(lines: list[Line], window: Window, start: int) -> Window:
    """The lines, then the window from `start` on."""
    rest = Window(window.seqs[start:], window.costs[start:], window.marks[start:], window.messages[start:])
    for seq, cost, mark, message in reversed(lines):
        rest.seqs.insert(0, seq)
        rest.costs.insert(0, cost)
        rest.messages.insert(0, message)
        rest.marks = mark + rest.marks
    is_shortened = any(line.is_shortened for line in lines)
    rest.traits = window.traits & LASTING if is_shortened else window.traits
    return rest


def _on_next_step(window: Window, start: int, size: int) -> int:
    """The first step from the next multiple of `size` messages on, which stays first while there is room."""
    kinds, seq = window.kinds, -(-(window.seqs[start] - 1) // size) * size + 1
    later = (i for i in range(start, len(kinds)) if window.seqs[i] >= seq and kinds[i] not in WITHIN_STEP)
    found = next(later, None)
    return max(start, kinds.rfind(USER)) if found is None else min(found, max(newest_step(kinds), start))


def select(window: Window, room: int, first: int, budget: int, policy: Policy, encoding: str) -> Window:
    """As much as fits, given that the newest user message and the newest step do.

    The step that doesn't fit is left out, unless a message of over half the budget is the cause:
    no later context would have room for it either, so it is shortened.
    What fits without that step stays whole.
    """
    kinds = window.kinds
    start = start_within(window.costs, kinds, room, first)
    if start and policy.drop_messages and policy.strategy == "window":
        first = start = _on_next_step(window, start, policy.drop_messages)
    leading = lead(kinds, start)
    lines = pick(window, leading)
    if max(window.costs[: start or 1]) > budget // 2 and start > max(first, kinds.find(USER)):
        before = step_start(kinds, start - 1)
        extra = [i for i in (*lead(kinds, before), *range(before, start)) if i not in leading]
        free = room - sum(window.costs[start:]) - sum(window.costs[i] for i in leading)
        if free >= _WORTH_SHOWING and any(window.costs[i] > budget // 2 for i in extra):
            lines += fit(pick(window, extra), free, encoding) or []
    return joined(lines, window, start)


def trim(window: Window, policy: Policy, encoding: str, memory: int = 0) -> Window:
    """Only what the policy's context can show beside its memory, no message larger than the context."""
    max_tokens = policy.max_tokens
    stored, talk = window.split()
    talk = paired(talk, encoding)
    kinds, cut = talk.kinds, window.cut
    kept = talk.lines()
    if start := kinds and start_within(talk.costs, kinds, max_tokens - memory, 0):
        start = step_start(kinds, start - 1)
        needed = [*lead(kinds, start), *range(start, len(kinds))]
        if len(needed) < len(kinds):
            cut = max(cut, talk.seqs[start] - 1)
        kept = pick(talk, sorted({*needed, *kept_lines(talk, policy.keep_tools)}))
    lines = [line for line in stored if line.mark != COPY or line.seq > cut]
    for seq, cost, mark, message in kept:
        if cost > max_tokens and seq:
            shorter, less = shorten(message, seq, max_tokens, encoding)
            lines.append(Line(seq, less, mark.upper(), shorter))
        elif seq:
            lines.append(Line(seq, cost, mark, message))
    return Window.of(sorted(lines, key=lambda line: line.seq), cut)
