"""Laying out a context so that it also fits the budget by the provider's count."""

from collections.abc import Callable, Sequence

from memory_store.context.calibration import Calibration, Size
from memory_store.context.layout import Layout
from memory_store.errors import BudgetTooSmall
from memory_store.formats import Message, text_of

_REMEMBERED = 1000
_sizes: dict[tuple[int, int, int], Size] = {}


def fixed_size(layout: Layout) -> Size:
    """Of the instructions, pins and tools. These come with every request, so a hash of them is remembered."""
    head = layout.head
    system, tools = text_of(head.system) if head.system else "", layout.target.tools
    key = (head.pin_tokens + layout.tool_tokens, hash(system), hash(tools))
    if (size := _sizes.get(key)) is None:
        if len(_sizes) >= _REMEMBERED:
            _sizes.clear()
        size = _sizes[key] = Size.of(key[0], (system, tools))
    return size


def conversation_size(layout: Layout) -> Size:
    """Of the memory and the window."""
    tokens = layout.tokens - layout.head.pin_tokens - layout.tool_tokens
    return size_of(layout.window.messages, tokens).plus(Size.of(0, [layout.head.memory.text]))


def size_of(messages: Sequence[Message], tokens: int) -> Size:
    return Size.of(tokens, map(text_of, messages), len(messages))


def spare_tokens(layout: Layout, recalled: str = "", recalled_tokens: int = 0) -> int:
    """How many more of our tokens fit by both counts, after any recalled text. It may be negative."""
    spare = layout.budget - layout.tokens - recalled_tokens
    if not ((calibration := layout.view.calibration) and (size := layout.size)):
        return spare
    if recalled:
        size = size.plus(Size.of(recalled_tokens, [recalled], 1))
    return min(spare, calibration.own_tokens(layout.budget - calibration.estimate(size)))


def fit_both(calibration: Calibration, budget: int, lay_out: Callable[[int], Layout]) -> Layout:
    """The fullest layout whose estimate is within the budget. `lay_out` takes a budget in our own tokens.

    If there is none, it is a small one that fits by our own count. A wrong calibration must not stop the
    session, since only another reply can correct it.
    """
    limit = calibration.own_tokens(budget)
    layout = _at_least(limit, budget, lay_out)
    while True:
        layout.size = fixed_size(layout).plus(conversation_size(layout))
        estimate = calibration.estimate(layout.size)
        if estimate <= budget or layout.budget > limit:
            layout.budget = budget
            return layout
        limit = int(layout.tokens * min(budget / estimate, 0.98))
        layout = _at_least(limit, layout.budget, lay_out)


def _at_least(limit: int, most: int, lay_out: Callable[[int], Layout]) -> Layout:
    while limit < most:
        try:
            return lay_out(limit)
        except BudgetTooSmall:
            limit += limit // 8 + 64
    return lay_out(most)
