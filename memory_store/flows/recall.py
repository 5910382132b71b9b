"""Bringing old messages back into a context."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import numpy as np

from memory_store.context.fence import defuse
from memory_store.context.layout import Layout
from memory_store.context.result import Context, Recalled
from memory_store.errors import Unavailable
from memory_store.flows.publish import Caller
from memory_store.flows.read import MONGO_UNAVAILABLE
from memory_store.flows.search import open_scope, score
from memory_store.flows.shelves import Loaded, load
from memory_store.messages.cost import FRAMING, REPLY_PRIMING
from memory_store.messages.text import text_of
from memory_store.search.passages import handle
from memory_store.search.quotes import Quote, choose, render, words_of
from memory_store.search.searcher import Searcher

_WORTH_GIVING_BACK = 50
"""Tokens that recall has left unused, from which the window gets them again."""


class Ask(NamedTuple):
    query: str
    tokens: int | None
    whole_user: bool


class _Shown:
    """What a layout already shows of its session."""

    def __init__(self, layout: Layout) -> None:
        window = layout.window
        self.seqs = {*window.seqs, *(line[0] for line in layout.stored)}
        self._shortened: dict[int, str] = {}
        if not window.marks.islower():
            self._shortened = {
                seq: defuse(text_of(message)) for seq, _, mark, message in window.lines() if mark.isupper()
            }
            self.seqs -= self._shortened.keys()
        self.last_hidden = layout.view.last or 0
        while self.last_hidden and self.last_hidden in self.seqs:
            self.last_hidden -= 1

    def has(self, quote: Quote) -> bool:
        shortened = self._shortened.get(quote.seq)
        return quote.seq in self.seqs if shortened is None else words_of(quote) in shortened


async def recall(
    searcher: Searcher,
    caller: Caller,
    ask: Ask,
    lay_out: Callable[[int], Awaitable[Layout]],
    degraded: list[str],
) -> Context:
    """`lay_out` builds the context with a number of tokens set aside."""
    plain = await lay_out(0)
    view, budget, key = plain.view, plain.budget, caller.ref.key
    wanted = max(budget - plain.tokens, budget // 10) if ask.tokens is None else ask.tokens
    shown = _Shown(plain)
    if view.last is None or not wanted or not (shown.last_hidden or ask.whole_user):
        return Context(plain, degraded)
    layout = plain
    if wanted > budget - plain.tokens:
        layout = await lay_out(wanted)
        shown = _Shown(layout)

    loaded = await _index(searcher, caller, ask, layout, shown.last_hidden, degraded)
    if loaded is None:
        return Context(plain, degraded)
    corpus, here = loaded.corpus, list(loaded.shelves).index(key)
    scores = (await score(searcher, loaded, ask.query, degraded)).total
    start, end = corpus.bounds[here : here + 2]
    start += np.searchsorted(corpus.seqs[start:end], shown.last_hidden, "right")
    scores[start:end] = 0
    overhead = FRAMING + (0 if layout.tokens else REPLY_PRIMING)
    room = min(wanted, budget - layout.tokens) - overhead
    handles = ["" if other == key else handle(other) for other in loaded.shelves]
    quotes = choose(
        corpus, scores, ask.query, room, view.encoding, handles, lambda q: q.session == here and shown.has(q)
    )

    def beside(other: Layout) -> Recalled | None:
        """The quotes that this layout doesn't show, as a message."""
        there = shown if other is layout else _Shown(other)
        rest = [quote for quote in quotes if quote.session != here or not there.has(quote)]
        if not rest:
            return None
        text, tokens = render(rest, view.encoding)
        seqs = [quote.seq for quote in rest if quote.session == here]
        return Recalled({"role": "user", "content": text}, tokens + overhead, seqs)

    # The plain layout comes first: it keeps the prefix that providers have cached.
    recalled = beside(plain)
    if recalled is None or plain.tokens + recalled.tokens <= budget:
        return Context(plain, degraded, recalled)
    recalled = beside(layout)
    if recalled and wanted - recalled.tokens >= _WORTH_GIVING_BACK:
        roomier = await lay_out(recalled.tokens)
        fewer = beside(roomier)
        if fewer and roomier.tokens + fewer.tokens <= budget:
            return Context(roomier, degraded, fewer)
    return Context(layout, degraded, recalled)


async def _index(
    searcher: Searcher, caller: Caller, ask: Ask, layout: Layout, needed: int, degraded: list[str]
) -> Loaded | None:
    key, view = caller.ref.key, layout.view
    loaded = None if ask.whole_user else searcher.cache.get(key)
    if loaded and loaded.shelves[key].serves(view.version, needed):
        return loaded
    try:
        with searcher.mongo_breaker.attempt():
            scope, transcripts = await open_scope(searcher.stores, caller, ask.whole_user)
            return await load(searcher, scope, transcripts, {key: needed}, view.encoding)
    except Unavailable:
        if MONGO_UNAVAILABLE not in degraded:
            degraded.append(MONGO_UNAVAILABLE)
        return None
