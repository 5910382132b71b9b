"""What the agent's tools answer, within a number of tokens."""

import asyncio

from memory_store import tokens
from memory_store.codec import dumps
from memory_store.errors import InvalidInput
from memory_store.policy import stored_policy
from memory_store.search.intent import intent_of
from memory_store.search.notes import matching, note_lines, notes_of
from memory_store.search.passages import (
    CLOSE,
    EXPAND_TOOL,
    OPEN,
    handle,
    heading,
    line,
    searchable,
    speaker_of,
)
from memory_store.search.query import open_scope, present, score
from memory_store.search.quotes import Quoter, candidates
from memory_store.search.searcher import Searcher
from memory_store.search.session_index import load
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.tokens import load_tokenizer

_NOTHING = "Nothing matches. Try other words, or a name or identifier as it was written."


async def search_for_model(
    searcher: Searcher, caller: Caller, whole_user: bool, room: int, query: str
) -> str:
    scope, transcripts = await open_scope(searcher.stores, caller, whole_user)
    encoding = await _encoding(caller, transcripts[caller.ref.key])
    loaded = await load(searcher, scope, transcripts, {}, encoding)
    intent = intent_of(query)
    now = await present(transcripts, caller.ref.key, intent)
    scores = (await score(searcher, loaded, intent, now, [], here=caller.ref.key)).total
    notes = await notes_of(searcher.stores, transcripts[caller.ref.key])
    notes = await asyncio.to_thread(matching, notes, intent.text) if notes else []
    free = room - tokens.count(OPEN + CLOSE, encoding)
    noted = note_lines(notes, free // 3 if scores.any() else free, encoding)
    room -= tokens.count(noted, encoding)
    handles = ["" if key == caller.ref.key else handle(key) for key in loaded.indexes]
    quoter = Quoter(loaded.corpus, encoding, handles)
    chosen = quoter.choose(candidates(scores, room), query, room)
    return quoter.render(chosen, noted) if len(chosen) or noted else _NOTHING


async def expand_for_model(
    searcher: Searcher,
    caller: Caller,
    whole_user: bool,
    room: int,
    first: int,
    last: int,
    offset: int,
    session: str,
) -> str:
    """Messages from `offset` in the first on, and if they don't all fit, the call that continues."""
    _, transcripts = await open_scope(searcher.stores, caller, whole_user and bool(session))
    encoding = await _encoding(caller, transcripts[caller.ref.key])
    key = next((key for key in transcripts if handle(key) == session), None) if session else caller.ref.key
    if key is None:
        raise InvalidInput(
            "there is no such session: leave it out, or copy it from a search result's heading"
        )
    transcript = transcripts[key]
    last = min(last, transcript.last)

    def onward(seq: int, start: int) -> str:
        arguments = {"first": seq, "last": last, "offset": start} | ({"session": session} if session else {})
        return f"\nFor more, call {EXPAND_TOOL} with {dumps(arguments)}"

    left = room - tokens.count(OPEN + CLOSE + onward(last, 10**8), encoding)
    pieces: list[str] = []
    above = ""
    async for row in transcript.scan(first, last, page=20):
        content = row.content
        text, start = searchable(content) or "[nothing to show]", offset if row.seq == first else 0
        if start >= len(text):
            raise InvalidInput(f"offset must be less than {len(text)}, the length of message {row.seq}")
        day = heading(row.said.date().isoformat(), session)
        ahead, above = "" if day == above else day, day
        size = len(tokens.head(text[start:], left, encoding))
        while True:
            part = start if start or size < len(text) else None
            piece = ahead + line(row.seq, speaker_of(content), text[start : start + size], part)
            over = tokens.count(piece, encoding) - left
            if over <= 0 or size <= 1:
                break
            size = max(min(size - 1, size * left // (left + over)), 1)
        is_cut = start + size < len(text)
        if pieces and (is_cut or over > 0):
            return "".join([OPEN, *pieces, CLOSE, onward(row.seq, 0)])
        if is_cut:
            return "".join([OPEN, piece, CLOSE, onward(row.seq, start + size)])
        pieces.append(piece)
        left = -over
    if not pieces:
        raise InvalidInput(
            f"there is no such message: it was erased, or is past the newest, #{transcript.last}"
        )
    return "".join([OPEN, *pieces, CLOSE])


async def _encoding(caller: Caller, transcript: Transcript) -> str:
    encoding = transcript.doc.encoding or (caller.policy or stored_policy(None)).encoding
    await load_tokenizer(encoding)
    return encoding
