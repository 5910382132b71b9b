"""Sharing a budget among instructions, tools, pins, memory, recall and the window."""

from dataclasses import dataclass

from memory_store.context.budget import memory_cap
from memory_store.context.header import ContextHeader
from memory_store.context.select import earliest, fit, lead, newest_step, pick, select
from memory_store.context.system_message import STORED, RenderedNotes, leading_messages, system_message
from memory_store.context.window import Line, Window
from memory_store.errors import BudgetTooSmall
from memory_store.formats import Message
from memory_store.formats.openai_chat import USER
from memory_store.messages.cost import FRAMING, REPLY_PRIMING
from memory_store.policy import Policy


@dataclass(slots=True)
class View:
    """All that a context is built from."""

    policy: Policy
    encoding: str
    header: ContextHeader
    window: Window
    last: int | None
    """The session's highest seq, or None while seqs aren't final."""
    version: int


@dataclass(slots=True)
class Layout:
    """A context before anything is recalled into it."""

    view: View
    budget: int
    head: list[Message]
    memory: RenderedNotes
    window: Window
    stored: list[Line]
    """The opening system messages and their copies."""
    shows_stored: bool
    tool_tokens: int
    pin_tokens: int
    head_tokens: int
    tokens: int


def lay_out(view: View, budget: int, instructions: str | None, tool_tokens: int, aside: int = 0) -> Layout:
    """Fill the budget, leaving up to `aside` tokens free once the newest messages have their room."""
    policy, encoding, header = view.policy, view.encoding, view.header
    stored, talk = view.window.split(header.pins.get(STORED) if instructions is None else instructions)
    window = talk.paired(encoding)
    system = system_message(stored, header.pins, instructions)
    memory = header.memory if policy.strategy != "window" else RenderedNotes()
    ahead, pinned = leading_messages(system, RenderedNotes(), policy.memory_role, encoding)
    fixed = pinned + tool_tokens + REPLY_PRIMING
    room = budget - fixed
    if room < 0 and (system or tool_tokens or window.seqs):
        raise _too_small(fixed, budget)
    cost = pinned
    if memory.text:
        ahead, cost = leading_messages(system, memory, policy.memory_role, encoding)
    kinds = window.kinds
    first = earliest(window, kinds, policy)
    talk_cost = sum(window.costs)

    if first or cost - pinned + talk_cost + aside > room:
        newest = newest_step(kinds)
        needed = [*lead(kinds, newest), *range(newest, len(kinds))]
        least = sum(map(window.costs.__getitem__, needed))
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
            window = Window.of(shortened, window.cut)
        elif kinds:
            window = select(window, kinds, least + left - (cost - pinned), first, budget, encoding)
        talk_cost = sum(window.costs)

    total = cost + talk_cost + tool_tokens
    shows_stored = instructions is None and STORED not in header.pins
    tokens = total + REPLY_PRIMING if total else 0
    return Layout(
        view, budget, ahead, memory, window, stored, shows_stored, tool_tokens, pinned, cost, tokens
    )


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
