"""Bounding the window in bytes. Tokens don't: an image of 4 MiB may cost as little as a paragraph."""

from memory_store.context.select import lead, newest_step
from memory_store.context.window import COPY, OPENING, Line, Window
from memory_store.formats import USER, WITHIN_STEP, cost_of, without_media

MAX_WINDOW_BYTES = 30_000_000
"""Anthropic takes requests of up to 32 MB. The rest is for instructions, tools and memory."""
_TRIMMED_BYTES = MAX_WINDOW_BYTES * 3 // 4
"""What a trim leaves, so that the next appends need none and keep the prompt's prefix."""


def within_bytes(window: Window, encoding: str) -> Window:
    """The window with placeholders for its older media; and less its oldest steps, if that is not enough."""
    lines = window.lines()
    sizes = [_size(line) for line in lines]
    total = sum(sizes)
    if total <= MAX_WINDOW_BYTES:
        return window
    newest_round = max(window.kinds.rfind(USER), 0)
    for index, line in enumerate(lines):
        if total <= (_TRIMMED_BYTES if index < newest_round else MAX_WINDOW_BYTES):
            break
        if line.kind not in (OPENING, COPY) and (message := without_media(line.message, line.seq)):
            lines[index] = Line(line.seq, cost_of(message, encoding), line.kind, message, is_shortened=True)
            total -= sizes[index]
            sizes[index] = _size(lines[index])
            total += sizes[index]
    lighter = Window.of(lines, window.cut)
    return lighter if total <= MAX_WINDOW_BYTES else _newest_steps(lighter, sizes)


def _newest_steps(window: Window, sizes: list[int]) -> Window:
    """For bulk that has no placeholder, such as encrypted reasoning."""
    steps, lines = window.steps, window.lines()
    opening = len(steps) - len(steps.lstrip(OPENING + COPY))
    start, newest, total = opening, newest_step(steps), sum(sizes)
    while start < newest and (total > _TRIMMED_BYTES or steps[start] == WITHIN_STEP):
        total -= sizes[start]
        start += 1
    kept = [*range(opening), *lead(steps, start), *range(start, len(lines))]
    if len(kept) == len(lines):
        return window
    return Window.of((lines[index] for index in kept), max(window.cut, lines[start].seq - 1))


def _size(line: Line) -> int:
    return len(line.encode())
