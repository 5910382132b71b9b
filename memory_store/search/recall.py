"""Bringing old messages back into a context."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from memory_store.context.calibrated_layout import spare_tokens
from memory_store.context.layout import Layout
from memory_store.context.result import Context, Recalled
from memory_store.formats import ASSISTANT, FRAMING, REPLY_PRIMING, text_of
from memory_store.notes.record import Note
from memory_store.search.corpus import Corpus, Indexes
from memory_store.search.note_lines import note_lines
from memory_store.search.passages import inert
from memory_store.search.query import score
from memory_store.search.query_text import Query
from memory_store.search.quotes import Quoter, candidates, words_of
from memory_store.search.rank import Scores
from memory_store.search.ration import Ration
from memory_store.search.recall_index import open_index
from memory_store.search.searcher import Searcher
from memory_store.search.traits import ROLES
from memory_store.search.withheld import without_removed
from memory_store.session.rules import Caller
from memory_store.tokens import count

_HEADING = 16
"""About the most tokens of the line that stands above a passage."""
_WORTH_GIVING_BACK = 50
"""If recall leaves this many of its tokens unused, the window is laid out again to use them."""


class Ask(NamedTuple):
    query: str
    tokens: int | None
    whole_user: bool
    ration: Ration | None = None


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


def _without_known_facts(corpus: Corpus, scores: Scores, indexes: Indexes, layout: Layout) -> Indexes:
    """Less the facts that would come back without matching the query, though the memory has them."""
    if memory := layout.head.memory.text:
        unmatched = indexes[(scores.own[indexes] == 0) & (corpus.facts[indexes] > 0)]
        texts = (words_of(line.decode()).rstrip(".!。！") for line in corpus.lines(unmatched))
        known = {index for index, text in zip(unmatched.tolist(), texts, strict=True) if text in memory}
        return indexes[[index not in known for index in indexes.tolist()]] if known else indexes
    return indexes


def _not_quoted(notes: Sequence[Note], corpus: Corpus, ranked: Indexes, room: int) -> Sequence[Note]:
    """Less the notes whose very words are in the passages that fill this room, which are sure to be quoted.

    A note with an end or a key says more than its message does.
    """
    if not notes:
        return notes
    sure = ranked[(corpus.tokens[ranked].astype(int) + _HEADING).cumsum() <= room]
    quoted = b"".join(corpus.lines(sure[corpus.roles[sure] == ROLES.index("user")])).decode()
    return [
        note
        for note in notes
        if note.status != "current" or note.until or note.key or note.text not in quoted
    ]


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
    free = max(spare_tokens(plain), 0)
    budget = view.calibration.own_tokens(budget) if view.calibration else budget
    wanted = min(max(free, budget // 10), budget // 4) if ask.tokens is None else ask.tokens
    whole_user = ask.whole_user and bool(view.owner) and view.policy.user_memory != "off"
    hidden = _last_hidden(plain)
    if view.last is None or not wanted or not (hidden or whole_user):
        return Context(plain, degraded)
    if (query := Query.of(ask.query)).is_small_talk:
        return Context(plain, degraded)
    if ask.ration and not (wanted := min(wanted, ask.ration.limit(query, plain))):
        return Context(plain, degraded)
    layout = plain
    if wanted > free:
        layout = await lay_out(wanted)
        hidden = _last_hidden(layout)

    opened = await open_index(searcher, caller, whole_user, query, layout, hidden, degraded)
    if opened is None:
        return Context(plain, degraded)
    loaded = opened.loaded
    corpus, here = loaded.corpus, loaded.places.get(key, -1)
    reply = plain.window.kinds.rfind(ASSISTANT) if searcher.embedder else -1
    asked = text_of(plain.window.messages[reply]) if reply >= 0 else ""
    scores = await score(searcher, loaded, query, opened.now, degraded, here=key, needed=hidden, asked=asked)
    room = min(wanted, max(spare_tokens(layout), 0), scores.allowance(query, bool(opened.notes)))
    if not (scores.own.any() or opened.notes):  # with no match, no message of the window gives way
        room = min(room, free)
    overhead = FRAMING + (0 if layout.tokens else REPLY_PRIMING)
    ranked = _unseen(corpus, here, candidates(scores.total, room), layout)
    ranked = without_removed(corpus, ranked, loaded.blocklist, ask.query)
    ranked = _without_known_facts(corpus, scores, ranked, layout)
    # Notes come ahead of messages, and may take half of the room.
    notes = _not_quoted(opened.notes, corpus, ranked, (room - overhead) // 2 - _HEADING)
    noted = note_lines(notes, (room - overhead) // 2, view.encoding, may_cut=False)
    overhead += count(noted, view.encoding)
    quoter = Quoter(corpus, view.encoding, loaded.keys, key)
    chosen = quoter.choose(ranked, ask.query, room - overhead)
    # Text of another kind than the provider has counted so far may cost it several times as much.
    while view.calibration and len(chosen):
        if spare_tokens(layout, quoter.render(chosen, noted), quoter.cost(chosen) + overhead) >= 0:
            break
        chosen = chosen[: len(chosen) * 3 // 4]

    def beside(other: Layout) -> Context | None:
        """This layout, with what it doesn't show of the chosen passages, if they fit."""
        rest = chosen if other is layout else _unseen(corpus, here, chosen, other)
        if not (len(rest) or noted):
            return Context(other, degraded)
        text, tokens = quoter.render(rest, noted), quoter.cost(rest) + overhead
        if spare_tokens(other, text, tokens) < 0:
            return None
        seqs = corpus.seqs[rest[corpus.session[rest] == here]].tolist()
        return Context(other, degraded, Recalled(text, tokens, seqs))

    # The plain layout comes first: it keeps the prefix that providers have cached.
    context = beside(plain)
    if context is None and wanted - (used := quoter.cost(chosen) + overhead) >= _WORTH_GIVING_BACK:
        context = beside(await lay_out(used))
    return context or beside(layout) or Context(plain, degraded)
