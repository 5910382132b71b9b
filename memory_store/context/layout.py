"""Sharing a budget among instructions, tools, pins, memory, recall and the window."""

from msgspec import Struct, field

from memory_store.context.budget import memory_cap
from memory_store.context.calibration import Calibration, Size
from memory_store.context.header import ContextHeader
from memory_store.context.kept import put_back, set_aside
from memory_store.context.pairing import paired
from memory_store.context.select import earliest, fit, lead, newest_step, select, with_held
from memory_store.context.system_message import NO_NOTES, STORED, Head, Instructions, head_of, system_message
from memory_store.context.target import Target
from memory_store.context.thinking import Basis
from memory_store.context.window import OPENING, Line, Window
from memory_store.errors import BudgetTooSmall
from memory_store.formats import (
    FORMATS,
    FRAMING,
    LASTING_FLAGS,
    READY_FOR,
    REPLY_PRIMING,
    USER,
    Converted,
    Format,
    content_text,
    convert,
    is_ready,
    split_system,
    text_message,
)
from memory_store.names import UserRef
from memory_store.policy import Policy

_NO_BASIS = Basis()


class View(Struct):
    """All that a context is built from."""

    policy: Policy
    encoding: str
    header: ContextHeader
    window: Window
    last: int | None
    """The session's highest seq, or None while seqs aren't final."""
    version: int
    basis: Basis = _NO_BASIS
    size: int = 0
    """Bytes of the window in Redis."""
    calibration: Calibration | None = None
    owner: UserRef | None = None
    quiet_since: str = ""
    """When the owner's notes, or another session of theirs, last changed. It is empty if that is unknown."""


_CHAT = Target()


class Layout(Struct):
    """A context before anything is recalled into it."""

    view: View
    target: Target
    budget: int
    head: Head
    window: Window
    stored: list[Line]
    """The opening system messages and their copies."""
    shows_stored: bool
    tool_tokens: int
    tokens: int
    is_whole: bool
    """No message of the stored window was left out or shortened for lack of room."""
    is_ready: bool
    """The window can be sent to the target as it is."""
    converted: Converted = field(default_factory=Converted)
    """The head and the window in the target's format."""
    size: Size | None = None
    """Measured only for a session that has a calibration."""


def lay_out(
    view: View,
    budget: int,
    instructions: Instructions | None,
    tool_tokens: int,
    aside: int = 0,
    target: Target = _CHAT,
) -> Layout:
    """Fill the budget, leaving up to `aside` tokens free once the newest messages have their room."""
    held = 0
    while True:
        layout = _fill(view, target, budget, instructions, tool_tokens, aside, held)
        layout.converted = converted(layout, FORMATS[target.format], layout.is_ready)
        over = layout.tokens + layout.converted.extra_tokens - budget
        if over <= 0:
            layout.tokens += layout.converted.extra_tokens
            return layout
        # What conversion adds may leave with one image, so the window loses at most half at a time.
        held = max(budget - layout.tokens, held)
        room = budget - held - layout.head.pin_tokens - tool_tokens
        held += max(min(over, sum(layout.window.costs) // 2, room // 2), 1)


def converted(layout: Layout, provider: Format, is_ready: bool = False) -> Converted:
    """The layout's messages as the provider takes them, less a system message that goes beside them."""
    view, head, window = layout.view, layout.head, layout.window
    ahead, extra = head.messages, 0
    if not provider.takes_system_messages:
        ahead = split_system(ahead)[1]
    elif provider.takes_several_openings and layout.stored and layout.shows_stored:
        openings = [line for line in layout.stored if line.kind == OPENING]
        pins = system_message([], view.header.pins, None)
        rest = head_of(pins, head.memory, view.policy.memory_role, view.encoding)
        ahead = [*(line.message for line in openings), *rest.messages]
        extra = max(sum(line.tokens for line in openings) + rest.tokens - head.tokens, 0)
    done = convert(ahead, window.messages, window.kinds, provider, view.encoding, is_ready)
    done.extra_tokens += extra
    return done


def _fill(
    view: View,
    target: Target,
    budget: int,
    instructions: Instructions | None,
    tool_tokens: int,
    aside: int,
    held: int,
) -> Layout:
    """The layout in the formats as stored, with `held` tokens kept back for what conversion adds."""
    policy, encoding, pins = view.policy, view.encoding, view.header.pins
    stored, talk = view.window.split(_text_of(pins.get(STORED) if instructions is None else instructions))
    ready = is_ready(FORMATS[target.format], talk.flags, talk.kinds, talk.messages)
    talk = talk if ready else paired(talk, encoding)
    kept, window = set_aside(talk, policy.keep_tools)
    memory = NO_NOTES if policy.strategy == "window" else view.header.memory
    head = head_of(system_message(stored, pins, instructions), memory, policy.memory_role, encoding)

    # Instructions, pins and tools are never cut.
    fixed = head.pin_tokens + tool_tokens + REPLY_PRIMING
    room = budget - fixed - held
    if room < 0 and (head.system or tool_tokens or window.seqs or held):
        raise _too_small(fixed, budget)

    # The steps of `keep_tools` get what the memory and the newest messages leave, and at least half.
    if kept:
        kept = fit(kept, max(room - head.memory_tokens - _cost(_newest(window)), room // 2), encoding) or []
        room -= _cost(kept)

    # The memory and the conversation share the rest.
    first = earliest(window, policy)
    overflows = first > 0 or head.memory_tokens + sum(window.costs) + aside > room
    if overflows:
        shared = _share(view, head, window, first, room, aside, budget)
        if shared is None:
            raise _too_small(fixed, budget)
        head, window = shared
    if kept:
        window = put_back(kept, window)
    if talk.holds and window is not talk:  # if they take it over the budget, `lay_out` makes room for them
        window = with_held(talk, window, min(room, (room + held) // 2), encoding)

    total = head.tokens + sum(window.costs) + tool_tokens
    return Layout(
        view=view,
        target=target,
        budget=budget,
        head=head,
        window=window,
        stored=stored,
        shows_stored=instructions is None and STORED not in pins,
        tool_tokens=tool_tokens,
        tokens=total + REPLY_PRIMING if total else 0,
        is_whole=not (overflows or kept),
        is_ready=ready and bool(window.flags & READY_FOR[target.format]),
    )


def _share(
    view: View, head: Head, window: Window, first: int, room: int, aside: int, budget: int
) -> tuple[Head, Window] | None:
    """Give the room to the newest messages, then to `aside`, the memory, and older steps from `first` on.

    Returns None if not even the newest user message can be made to fit.
    """
    policy, encoding = view.policy, view.encoding
    newest = _newest(window)
    memory_share = min(head.memory_tokens, memory_cap(policy, room))
    must_shorten = _cost(newest) > max(room - memory_share, 0)
    if must_shorten:
        newest = _fit_newest(newest, room, memory_share, encoding)
        if not newest and USER in window.kinds:
            return None

    left = max(room - _cost(newest) - aside, 0)
    if head.memory_tokens > left:
        head = head_of(
            head.system, head.memory.within(left - FRAMING, encoding), policy.memory_role, encoding
        )

    if must_shorten:
        window = Window.of(newest, window.cut, window.flags & LASTING_FLAGS)
    elif window.seqs:
        window = select(window, _cost(newest) + left - head.memory_tokens, first, budget, policy, encoding)
    return head, window


def _newest(window: Window) -> list[Line]:
    """The newest user message and the newest step, which every context has."""
    start = newest_step(window.steps)
    return window.pick([*lead(window.steps, start), *range(start, len(window.seqs))])


def _fit_newest(lines: list[Line], room: int, memory_share: int, encoding: str) -> list[Line]:
    """The newest user message and step: beside memory if they can be, else alone, else the user's alone."""
    user = [line for line in lines if line.kind == USER]
    return (
        fit(lines, room - memory_share, encoding)
        or fit(lines, room, encoding)
        or fit(user, room, encoding)
        or []
    )


def _cost(lines: list[Line]) -> int:
    return sum(line.tokens for line in lines)


def _text_of(instructions: Instructions | None) -> str | None:
    return (
        content_text(text_message("system", instructions)) if isinstance(instructions, list) else instructions
    )


def _too_small(fixed: int, budget: int) -> BudgetTooSmall:
    if fixed == REPLY_PRIMING:
        return BudgetTooSmall(f"a budget of {budget} tokens has no room for a message: raise max_tokens")
    return BudgetTooSmall(
        f"instructions, tools and pins take {fixed} of {budget} tokens, which leaves no room for the "
        "conversation: shorten them or raise max_tokens"
    )
