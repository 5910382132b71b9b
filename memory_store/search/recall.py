"""Bringing old messages back into a context."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import NamedTuple

from memory_store.context.layout import Layout
from memory_store.context.result import Context, Recalled
from memory_store.errors import Unavailable
from memory_store.formats import ASSISTANT, FRAMING, REPLY_PRIMING, text_of
from memory_store.notes.record import Note
from memory_store.search.corpus import Corpus, Indexes
from memory_store.search.intent import Intent, intent_of
from memory_store.search.loaded import LoadedIndex
from memory_store.search.note_lines import note_lines, notes_to_recall
from memory_store.search.passages import handle, inert
from memory_store.search.query import open_scope, present, score
from memory_store.search.quotes import Quoter, candidates, words_of
from memory_store.search.searcher import Searcher
from memory_store.search.session_index import load
from memory_store.search.strength import strength
from memory_store.session.read import MONGO_UNAVAILABLE
from memory_store.session.rules import Caller
from memory_store.tokens import count

_WORTH_GIVING_BACK = 50
"""If recall leaves this many of its tokens unused, the window is laid out again to use them."""
_FEW_PASSAGES, _FEW_TOKENS = 3, 150
"""The most that a weak match brings back."""
_SOME_TOKENS = 500
"""What bare keywords may recall."""


class Ask(NamedTuple):
    query: str
    tokens: int | None
    whole_user: bool


def _last_hidden(layout: Layout) -> int:
    """The highest seq that the layout doesn't show in full, or 0."""
    window = layout.window
    shown = {*window.seqs, *(line.seq for line in layout.stored)} - window.shortened
    seq = layout.view.last or 0
    while seq and seq in shown:
        seq -= 1
    return seq


def _unseen(corpus: Corpus, here: int, indexes: Indexes, layout: Layout) -> Indexes:
    """The passages that the layout's window doesn't show. `here` is its session in the corpus."""
    window, seqs = layout.window, corpus.seqs[indexes]
    if not window.seqs:
        return indexes
    seen = (seqs >= min(filter(None, window.seqs))) & (corpus.session[indexes] == here)
    if not seen.any():
        return indexes
    lines = {line.seq: line for line in window.lines()}
    shortened = {seq: inert(text_of(line.message)) for seq, line in lines.items() if line.is_shortened}
    for place, seq in zip(seen.nonzero()[0].tolist(), seqs[seen].tolist(), strict=True):
        if seq in shortened:
            seen[place] = words_of(corpus.line(indexes[place])) in shortened[seq]
        elif seq not in lines:
            seen[place] = False
    return indexes.compress(~seen)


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
    hidden = _last_hidden(plain)
    if view.last is None or not wanted or not (hidden or ask.whole_user):
        return Context(plain, degraded)
    if (intent := intent_of(ask.query)).kind == "small talk":
        return Context(plain, degraded)
    layout = plain
    if wanted > budget - plain.tokens:
        layout = await lay_out(wanted)
        hidden = _last_hidden(layout)

    loaded, now, notes = await _index(searcher, caller, ask.whole_user, intent, layout, hidden, degraded)
    if loaded is None:
        return Context(plain, degraded)
    corpus, here = loaded.corpus, list(loaded.indexes).index(key)
    start, end = corpus.bounds[here : here + 2].tolist()
    shown = range(start + int(corpus.seqs[start:end].searchsorted(hidden, "right")), end)
    reply = plain.window.kinds.rfind(ASSISTANT) if searcher.embedder else -1
    asked = text_of(plain.window.messages[reply]) if reply >= 0 else ""
    scores = await score(searcher, loaded, intent, now, degraded, shown, caller.ref.key, asked)
    overhead = FRAMING + (0 if layout.tokens else REPLY_PRIMING)
    room = min(wanted, budget - layout.tokens) - overhead
    quoter = Quoter(
        corpus, view.encoding, ["" if other == key else handle(other) for other in loaded.indexes]
    )
    match = strength(corpus, intent, scores.own, shown, by_meaning=bool(searcher.embedder))
    # Notes come ahead of messages, and may take half of the room.
    noted = note_lines(notes, room // 2, view.encoding, may_cut=False)
    if match == "none" and not noted:
        return Context(plain, degraded)
    note_tokens = count(noted, view.encoding)
    overhead, room = overhead + note_tokens, room - note_tokens
    ranked = _unseen(corpus, here, candidates(scores.total, room), layout)
    if match == "none":
        ranked = ranked[:0]
    elif match == "weak":
        ranked, room = ranked[:_FEW_PASSAGES], min(room, _FEW_TOKENS)
    elif match == "fair":
        room = min(room, _SOME_TOKENS)
    chosen = quoter.choose(ranked, ask.query, room)

    def beside(other: Layout) -> Context | None:
        """This layout, with what it doesn't show of the chosen passages, if they fit."""
        rest = chosen if other is layout else _unseen(corpus, here, chosen, other)
        if not (len(rest) or noted):
            return Context(other, degraded)
        tokens = quoter.cost(rest) + overhead
        if other.tokens + tokens > budget:
            return None
        seqs = corpus.seqs[rest[corpus.session[rest] == here]].tolist()
        return Context(other, degraded, Recalled(quoter.render(rest, noted), tokens, seqs))

    # The plain layout comes first: it keeps the prefix that providers have cached.
    context = beside(plain)
    if context is None and wanted - (used := quoter.cost(chosen) + overhead) >= _WORTH_GIVING_BACK:
        context = beside(await lay_out(used))
    return context or beside(layout) or Context(plain, degraded)


async def _index(
    searcher: Searcher,
    caller: Caller,
    whole_user: bool,
    intent: Intent,
    layout: Layout,
    needed: int,
    degraded: list[str],
) -> tuple[LoadedIndex | None, datetime | None, list[Note]]:
    """The index, the moment that the query's relative date counts from, and the owner's notes that match."""
    key, view = caller.ref.key, layout.view
    cached = None if whole_user else searcher.cache.get(key)
    if cached and not cached.indexes[key].serves(view.version, needed):
        cached = None
    if cached and not (intent.when and intent.when.is_relative):
        return cached, None, []
    try:
        with searcher.mongo_breaker.attempt():
            scope, transcripts = await open_scope(searcher.stores, caller, whole_user)
            loaded = await load(searcher, scope, transcripts, {key: needed}, view.encoding)
            doc, notes = transcripts[key].doc, []
            if whole_user and doc.readable_scope and view.policy.strategy != "window":
                notes = await notes_to_recall(searcher.stores, doc.readable_scope, key, intent.text, layout)
            return loaded, await present(transcripts, key, intent), notes
    except Unavailable:
        if MONGO_UNAVAILABLE not in degraded:
            degraded.append(MONGO_UNAVAILABLE)
        return cached, None, []
