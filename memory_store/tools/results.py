"""What the agent's tools answer, within a number of tokens."""

import asyncio

from memory_store import ranges, tokens
from memory_store.codec import dumps
from memory_store.errors import InvalidInput
from memory_store.language.secrets import masked
from memory_store.search.note_lines import note_lines
from memory_store.search.notes import NoteSearch
from memory_store.search.passages import (
    CLOSE,
    EXPAND_TOOL,
    OPEN,
    handle,
    heading,
    line,
    searchable,
    secrets_of,
    speaker_of,
)
from memory_store.search.query import open_scope, open_searched, present, score
from memory_store.search.query_text import Query
from memory_store.search.quotes import Quoter, candidates
from memory_store.search.withheld import blocklist_of, is_withheld
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.tokens import load_tokenizer
from memory_store.tools.scope import ToolScope

_NOTES = 30
_WITHHELD = "[withheld: the user has asked for this to be forgotten]"
_NOTHING = "Nothing matches. Try other words, or a name or identifier as it was written."
_PARTIAL = "\nOlder messages are still being indexed, and were not searched. Search again later for those."


async def search_for_model(scope: ToolScope, query: str) -> str:
    searcher, room = scope.searcher, scope.max_tokens
    here = _here(scope)
    loaded, transcripts = await open_searched(searcher, scope.target, scope.whole_user, scope.policy.encoding)
    encoding = await _encoding(scope, transcripts.get(here))
    asked = Query.of(query)
    now = await present(transcripts, here, asked)
    scores = (await score(searcher, loaded, asked, now, [], here=here)).total
    if isinstance(scope.target, Caller):
        doc = transcripts[here].doc
        note_search = await NoteSearch.open(searcher.stores, doc.readable_scope, doc.notes().notes)
    else:
        note_search = await NoteSearch.open(searcher.stores, scope.target)
    notes = await note_search.answering(asked.text, _NOTES)
    notice = _PARTIAL if loaded.is_partial else ""
    room -= tokens.count(notice, encoding)
    free = room - tokens.count(OPEN + CLOSE, encoding)
    noted = note_lines(notes, free // 3 if scores.any() else free, encoding)
    room -= tokens.count(noted, encoding)
    quoter = Quoter(loaded.corpus, encoding, loaded.keys, here)
    chosen = quoter.choose(candidates(scores, room), query, room)
    return (quoter.render(chosen, noted) if len(chosen) or noted else _NOTHING) + notice


async def expand_for_model(scope: ToolScope, first: int, last: int, offset: int, session: str) -> str:
    """Messages from `offset` in the first on, and if they don't all fit, the call that continues."""
    here = _here(scope)
    transcripts = await open_scope(scope.searcher.stores, scope.target, scope.whole_user and bool(session))
    encoding = await _encoding(scope, transcripts.get(here))
    key = next((key for key in transcripts if handle(key) == session), "") if session else here
    if not key:
        advice = "leave it out, or copy it" if here else "copy `session`"
        raise InvalidInput(f"there is no such session: {advice} from a search result's heading")
    transcript = transcripts[key]
    last = min(last, transcript.last)

    def onward(seq: int, start: int) -> str:
        arguments = {"first": seq, "last": last, "offset": start} | ({"session": session} if session else {})
        return f"\nFor more, call {EXPAND_TOOL} with {dumps(arguments)}"

    left = scope.max_tokens - tokens.count(OPEN + CLOSE + onward(last, 10**8), encoding)
    pieces: list[str] = []
    above = ""
    reply = await transcript.reply_before(first)
    question = reply.content.text if reply else ""
    subjects = (await blocklist_of(scope.searcher.stores, [transcript])).subjects
    async for row in transcript.scan(first, last, page=20):
        if key != here and ranges.touch(transcript.doc.user_memory.private, row.seq, row.seq):
            continue
        content = row.content
        question = content.text if content.role == "assistant" else question
        secrets = await asyncio.to_thread(secrets_of, content, question)
        text, start = searchable(content) or "[nothing to show]", offset if row.seq == first else 0
        if bool(subjects) and await asyncio.to_thread(is_withheld, row, subjects):
            text, start, secrets = _WITHHELD, 0, []
        if start >= len(text):
            raise InvalidInput(f"offset must be less than {len(text)}, the length of message {row.seq}")
        day = heading(row.said.date().isoformat(), session)
        ahead, above = "" if day == above else day, day
        size = len(tokens.head(text[start:], left, encoding))
        while True:
            part = start if start or size < len(text) else None
            shown = masked(text, secrets, start, start + size)
            piece = ahead + line(row.seq, speaker_of(content), shown, part)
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


def _here(scope: ToolScope) -> str:
    """The key of the tools' own session, or empty if they have none."""
    if isinstance(scope.target, Caller):
        return scope.target.ref.key
    if scope.policy.user_memory == "off":
        raise InvalidInput("the user's memory can't be read here")
    return ""


async def _encoding(scope: ToolScope, here: Transcript | None) -> str:
    encoding = (here and here.doc.encoding) or scope.policy.encoding
    await load_tokenizer(encoding)
    return encoding
