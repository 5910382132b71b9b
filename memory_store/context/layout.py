"""Sharing a budget among instructions, tools, pins, memory, recall and the window."""

from msgspec import Struct

from memory_store.context.budget import memory_cap
from memory_store.context.header import ContextHeader
from memory_store.context.kept import put_back, set_aside
from memory_store.context.pairing import paired
from memory_store.context.select import earliest, fit, lead, newest_step, pick, select
from memory_store.context.system_message import (
    NO_NOTES,
    STORED,
    Instructions,
    RenderedNotes,
    leading_messages,
    system_message,
)
from memory_store.context.target import Target
from memory_store.context.thinking import Basis
from memory_store.context.window import OPENING, Line, Window
from memory_store.errors import BudgetTooSmall
from memory_store.formats import USER, Message, content_text
from memory_store.formats.chat import split_system, text_message
from memory_store.formats.convert import Converted, convert
from memory_store.formats.traits import LASTING, TRAIT_OF
from memory_store.messages.cost import FRAMING, REPLY_PRIMING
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


_CHAT = Target()


class Layout(Struct):
    """A context before anything is recalled into it."""

    view: View
    budget: int
    head: list[Message]
    system: Message | None
    memory: RenderedNotes
    """With `system`: what `head` is made of."""
    window: Window
    stored: list[Line]
    """The opening system messages and their copies."""
    shows_stored: bool
    tool_tokens: int
    pin_tokens: int
    head_tokens: int
    tokens: int
    is_whole: bool
    """No message of the stored window was left out or shortened for lack of room."""
    target: Target = _CHAT
    converted: Converted | None = None
    """The messages in the target's format, unless they are plain chat messages that need no look."""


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
        layout = _fill(view, budget, instructions, tool_tokens, aside, held)
        layout.target = target
        if target.format == "openai" and layout.window.is_plain_chat:
            return layout
        layout.converted = _convert(layout)
        over = layout.tokens + layout.converted.extra_tokens - budget
        if over <= 0:
            layout.tokens += layout.converted.extra_tokens
            return layout
        # What conversion adds may leave with one image, so the window loses at most half at a time.
        held = max(budget - layout.tokens, held) + max(min(over, sum(layout.window.costs) // 2), 1)


def _convert(layout: Layout) -> Converted:
    view, name, window = layout.view, layout.target.format, layout.window
    ahead, extra = layout.head, 0
    if name in ("anthropic", "gemini"):
        ahead = split_system(ahead)[1]
    elif name == "responses" and (openings := _openings(layout)):  # they come back as stored, with roles
        pins = system_message([], view.header.pins, None)
        rest, cost = leading_messages(pins, layout.memory, view.policy.memory_role, view.encoding)
        ahead = [*(line.message for line in openings), *rest]
        extra = max(cost + sum(line.tokens for line in openings) - layout.head_tokens, 0)
    as_is = bool(window.traits & TRAIT_OF[name])
    converted = convert(ahead, window.messages, window.kinds, name, view.encoding, as_is=as_is)
    converted.extra_tokens += extra
    return converted


def _openings(layout: Layout) -> list[Line]:
    return [line for line in layout.stored if line.mark == OPENING] if layout.shows_stored else []


def _fill(
    view: View, budget: int, instructions: Instructions | None, tool_tokens: int, aside: int, held: int
) -> Layout:
    """The layout in the formats as stored, with `held` tokens kept back for what conversion adds."""
    policy, encoding, header = view.policy, view.encoding, view.header
    given = header.pins.get(STORED) if instructions is None else instructions
    stored, talk = view.window.split(
        content_text(text_message("system", given)) if isinstance(given, list) else given
    )
    kept, window = set_aside(paired(talk, encoding), policy.keep_tools)
    system = system_message(stored, header.pins, instructions)
    memory = header.memory if policy.strategy != "window" else NO_NOTES
    ahead, pinned = leading_messages(system, NO_NOTES, policy.memory_role, encoding)
    fixed = pinned + tool_tokens + REPLY_PRIMING
    room = budget - fixed - held
    if room < 0 and (system or tool_tokens or window.seqs or held):
        raise _too_small(fixed, budget)
    cost = pinned
    if memory.text:
        ahead, cost = leading_messages(system, memory, policy.memory_role, encoding)
    kinds = window.kinds
    if kept:
        kept = fit(kept, max(room - (cost - pinned) - _newest(window)[1], room // 2), encoding) or []
        room -= sum(line.tokens for line in kept)
    first = earliest(window, kinds, policy)
    talk_cost = sum(window.costs)

    overflows = bool(first) or cost - pinned + talk_cost + aside > room
    if overflows:
        needed, least = _newest(window)
        shortened = None
        if least > room - (cost - pinned):
            share = min(cost - pinned, memory_cap(policy, room))
            if least > max(room - share, 0):
                shortened = _fit_newest(pick(window, needed), room, share, encoding)
                if not shortened and USER in kinds:
                    raise _too_small(fixed, budget)
                least = sum(line.tokens for line in shortened)
        left = max(room - least - aside, 0)
        if cost - pinned > left:
            memory = memory.within(left - FRAMING, encoding)
            ahead, cost = leading_messages(system, memory, policy.memory_role, encoding)
        if shortened is not None:
            window = Window.of(shortened, window.cut, window.traits & LASTING)
        elif kinds:
            window = select(window, least + left - (cost - pinned), first, budget, policy, encoding)
        talk_cost = sum(window.costs)
    if kept:
        window = put_back(kept, window)
        talk_cost = sum(window.costs)

    total = cost + talk_cost + tool_tokens
    is_whole = not (overflows or kept)
    shows_stored = instructions is None and STORED not in header.pins
    tokens = total + REPLY_PRIMING if total else 0
    parts = (ahead, system, memory, window, stored, shows_stored)
    return Layout(view, budget, *parts, tool_tokens, pinned, cost, tokens, is_whole)


def _newest(window: Window) -> tuple[list[int], int]:
    """The lines of the newest user message and the newest step, and their cost."""
    kinds = window.kinds
    newest = newest_step(kinds)
    needed = [*lead(kinds, newest), *range(newest, len(kinds))]
    return needed, sum(map(window.costs.__getitem__, needed))


def _fit_newest(lines: list[Line], room: int, memory_share: int, encoding: str) -> list[Line]:
    """The newest user message and step: beside memory if they can be, else alone, else the user's alone."""
    user = [line for line in lines if line.kind == USER]
    return (
        fit(lines, room - memory_share, encoding)
        or fit(lines, room, encoding)
        or fit(user, room, encoding)
        or []
    )


def _too_small(fixed: int, budget: int) -> BudgetTooSmall:
    if fixed == REPLY_PRIMING:
        return BudgetTooSmall(f"a budget of {budget} tokens has no room for a message: raise max_tokens")
    return BudgetTooSmall(
        f"instructions, tools and pins take {fixed} of {budget} tokens, which leaves no room for the "
        "conversation: shorten them or raise max_tokens"
    )
