"""Adding to a group's context what the speaker who is being answered has said there."""

from memory_store.context.calibrated_layout import spare_tokens
from memory_store.context.layout import Layout
from memory_store.context.result import Context, Recalled
from memory_store.errors import Unavailable
from memory_store.formats import FRAMING, REPLY_PRIMING
from memory_store.notes.core import by_importance, with_sequels
from memory_store.notes.record import Note
from memory_store.search.passages import CLOSE, OPEN, inert
from memory_store.search.searcher import Searcher
from memory_store.session.read import MONGO_UNAVAILABLE
from memory_store.session.rules import Caller
from memory_store.text import escape_tags
from memory_store.tokens import count
from memory_store.user_memory.groups import said_here

_SHARE = 0.1
"""The most of the budget that the notes take."""


async def with_speaker_notes(searcher: Searcher, caller: Caller, context: Context) -> Context:
    """The notes stand where recalled messages do, and take only free room.

    So all that is ahead of the newest user message is the same for every speaker.
    """
    layout, recalled = context._layout, context._recalled or Recalled(OPEN + CLOSE, 0, ())
    view, stores = layout.view, searcher.stores
    shows_everything = layout.is_whole and not view.window.cut
    if shows_everything or view.policy.strategy == "window" or view.policy.user_memory == "off":
        return context
    try:
        with searcher.mongo_breaker.attempt():
            doc = await stores.sessions.get(caller.ref.key)
            notes = await said_here(stores, doc, doc.user_ref(caller.speaker), inherited=True)
    except Unavailable:
        context.degraded = [*dict.fromkeys([*context.degraded, MONGO_UNAVAILABLE])]
        return context

    notes, shown = [note for note in notes if not _is_shown(note, layout)], context
    chosen = _best(notes, int(layout.budget * _SHARE), view.encoding)
    while chosen and shown is context:
        # A statement may have been taken back by a later one, which must then come with it.
        lines = map(_line, sorted(with_sequels(chosen, notes), key=Note.order))
        text = "".join([OPEN, *lines, recalled.text.removeprefix(OPEN)])
        tokens = count(text, view.encoding) + FRAMING + (0 if layout.tokens else REPLY_PRIMING)
        if spare_tokens(layout, text, tokens) >= 0:
            shown = Context(layout, context.degraded, Recalled(text, tokens, recalled.seqs))
        chosen = chosen[: len(chosen) * 3 // 4]
    return shown


def _is_shown(note: Note, layout: Layout) -> bool:
    window = layout.window
    in_window = note.last in window.seqs and note.last not in window.shortened
    return in_window or escape_tags(" ".join(note.text.split())) in layout.head.memory.text


def _best(notes: list[Note], room: int, encoding: str) -> list[Note]:
    chosen = []
    for note in by_importance(notes):
        if (room := room - count(_line(note), encoding)) < 0:
            break
        chosen.append(note)
    return chosen


def _line(note: Note) -> str:
    return f"[{note.at.date()}, note] {inert(' '.join(note.text.split()))}\n"
