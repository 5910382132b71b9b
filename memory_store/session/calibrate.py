"""Finding the request that a reply's `prompt_tokens` is about, and learning from the two."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from memory_store.context.calibrated_layout import conversation_size, fixed_size, size_of
from memory_store.context.calibration import Size, is_plausible, learn
from memory_store.context.layout import View
from memory_store.context.result import Context
from memory_store.context.target import Target
from memory_store.errors import BudgetTooSmall
from memory_store.formats import ASSISTANT, CALL, Message, cost_of, kind_of, sendable
from memory_store.session.read import fill, held_view
from memory_store.session.rules import Caller, budget_for
from memory_store.storage.stores import Stores

_REMEMBERED = 20_000
_REPLIES = (ASSISTANT, CALL)


class _Sent(NamedTuple):
    last: int | None
    """The session's highest seq at the time."""
    tokens: int
    fixed: Size | None
    """Of the instructions, pins and tools, if the call had any of its own."""
    whole: Size | None
    """Known only if the session had a calibration already."""


class Calibrator:
    """Knows the size of the last context that its client handed out for each session.

    For a context that another process handed out, it lays out the session again. Instructions and tools that
    it never saw then count as the tokenizer's doing.
    """

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._sent: dict[str, _Sent] = {}

    def handed_out(self, context: Context) -> Context:
        layout = context._layout
        if len(self._sent) >= _REMEMBERED:
            self._sent = dict(list(self._sent.items())[_REMEMBERED // 2 :])
        fixed = fixed_size(layout) if layout.target.varies else None
        whole, recalled = layout.size, context._recalled
        if whole and context.tokens > layout.tokens:  # it also has recalled messages, or thinking
            whole = whole.plus(Size.of(context.tokens - layout.tokens, [recalled.text] if recalled else []))
        self._sent.pop(layout.target.session, None)
        self._sent[layout.target.session] = _Sent(layout.view.last, context.tokens, fixed, whole)
        return context

    async def learn(self, caller: Caller, appended: Sequence[Message], counted: int) -> str:
        """The calibration to store with these messages, or an empty string if the session's stays."""
        view = await held_view(self._stores, caller)
        budget = budget_for(view.policy, caller, None)
        size, is_sure = await self._context_size(caller.ref.key, view, budget)
        # Messages ahead of the reply were in the request too, though no context had them.
        if kind_of(appended[0]) not in _REPLIES:
            size = size.plus(await asyncio.to_thread(_size_ahead_of_reply, appended, view.encoding))
        learned = is_plausible(size, counted, budget) and learn(
            view.calibration, size, counted, is_sure=is_sure
        )
        return learned.encode() if learned else ""

    async def _context_size(self, key: str, view: View, budget: int) -> tuple[Size, bool]:
        """The size, and whether the context is sure to have been that large."""
        sent = self._sent.get(key)
        answered = sent if sent and sent.last == view.last else None
        if answered and answered.whole:
            return answered.whole, True
        fixed = sent.fixed if sent else None
        room = budget - int(fixed.tokens) if fixed else budget
        try:
            layout = await fill(view, room, "" if fixed else None, Target())
        except BudgetTooSmall:
            return Size(0), False
        fixed, rest = fixed or fixed_size(layout), conversation_size(layout)
        if answered:  # a compaction may have come in between, so only the mix is taken from the new layout
            return fixed.plus(rest.resized(answered.tokens - fixed.tokens)), True
        return fixed.plus(rest), layout.is_whole


def _size_ahead_of_reply(appended: Sequence[Message], encoding: str) -> Size:
    reply = next((index for index, each in enumerate(appended) if kind_of(each) in _REPLIES), 0)
    messages = [sendable(message) for message in appended[:reply]]
    return size_of(messages, sum(cost_of(message, encoding) for message in messages))
