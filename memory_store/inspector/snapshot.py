"""One context of a session, with the messages, notes and matches that are marked by it."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from memory_store.codec import loads
from memory_store.context.result import Context
from memory_store.context.target import Target
from memory_store.errors import BudgetTooSmall, MemoryStoreError
from memory_store.formats import newest_format
from memory_store.formats.describe import describe, readable_json
from memory_store.inspector.conditions import written
from memory_store.inspector.cuts import cut_by_recall, cut_by_shortening
from memory_store.inspector.searchable import Searchable
from memory_store.inspector.sent import Sent, source_of, sources_of
from memory_store.messages.stored import StoredMessage
from memory_store.notes.record import Note
from memory_store.search.passages import handle
from memory_store.search.searcher import Hit, Searcher
from memory_store.session import browse
from memory_store.session.open import open_transcript, transcripts_of
from memory_store.session.read import MONGO_UNAVAILABLE, Reader, fill
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import shown_notes, visible_record
from memory_store.storage.stores import Stores
from memory_store.text import unescaped

_MATCHES = 20


class Look(NamedTuple):
    """What the page asks about."""

    query: str
    whole_user: bool
    value: str
    around: int | None
    earlier: int
    later: int


@dataclass(slots=True)
class _Stored:
    """What a snapshot needs beyond the context. It stays empty while MongoDB is down."""

    ids: dict[str, str]
    rows: list[StoredMessage] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    user_notes: list[Note] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    with_value: list[Hit | StoredMessage] = field(default_factory=list)
    """Messages that may hold the value."""
    is_searched: bool = False
    facts: dict[str, Any] = field(default_factory=dict)


async def snapshot(
    stores: Stores, reader: Reader, searcher: Searcher, caller: Caller, look: Look, problem: str | None
) -> dict[str, Any]:
    """`problem` is why MongoDB can't be read, if that is known already."""
    problems = [problem] if problem else []
    transcript = None
    if not problem:
        with _noting(problems):
            transcript = await open_transcript(stores, caller)
    # Read after the transcript, so that the context accounts for every message that is listed.
    context, overflow = await _context(reader, searcher, caller, look)
    stored = _Stored({"": loads(caller.ref.id)})
    if transcript:
        with _noting(problems):
            await _read(stored, transcript, caller, look, context)
            await _search(stored, searcher, transcript, caller, look)
            stored.is_searched = True
    return await asyncio.to_thread(_marked, context, stored, look, overflow) | {
        "problems": problems,
        "is_whole": not (problems or MONGO_UNAVAILABLE in context.degraded),
    }


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except MemoryStoreError as error:
        problems.append(str(error))


async def _context(
    reader: Reader, searcher: Searcher, caller: Caller, look: Look
) -> tuple[Context, str | None]:
    """In the format of the newest messages. If the budget has no room: one with no limit, and why."""
    view, degraded = await reader.view(caller)
    target = Target(newest_format([message for message in view.window.messages if message]))
    lay_out = partial(fill, view, view.policy.max_tokens, None, target)
    try:
        if not look.query:
            return Context(await lay_out(), degraded), None
        await searcher.ready()
        from memory_store.search.recall import Ask, recall

        return await recall(searcher, caller, Ask(look.query, None, look.whole_user), lay_out, degraded), None
    except BudgetTooSmall as error:
        context = Context(await fill(view, 2**53, None, target), degraded)
        context.budget = view.policy.max_tokens
        return context, str(error)


async def _read(
    stored: _Stored, transcript: Transcript, caller: Caller, look: Look, context: Context
) -> None:
    stores, doc, owner = transcript.stores, transcript.doc, transcript.doc.readable_scope
    around = min(look.around or transcript.last + 1, transcript.last + 1)
    before = transcript.scan(1, around - 1, reverse=True, page=look.earlier + 1)
    earlier, has_earlier = await _take(before, look.earlier)
    later, has_later = await _take(transcript.scan(around, transcript.last, page=look.later + 1), look.later)
    stored.rows = [*reversed(earlier), *later]
    record = (await stores.sessions.get(doc.key, history=True)).notes()
    stored.notes = [*record.notes, *record.history]
    if owner:
        notes = (*await shown_notes(stores, doc), *(await visible_record(stores, owner)).notes)
        stored.user_notes = list({note.id: note for note in notes}.values())
    if owner and look.query and look.whole_user:
        others = await transcripts_of(stores, owner)
        stored.ids |= {handle(key): loads(each.doc.id) for key, each in others.items() if each.doc.id}
    stored.facts = {
        "stats": await browse.stats(stores, caller, transcript, context.tokens_by_part),
        "metadata": [written(*pair) for pair in loads(doc.metadata).items()],
        "hand_overs": [
            {"agent_id": loads(agent or None), "last": last}
            for agent, last in doc.user_memory.hand_overs
            if last
        ],
        "has_earlier": has_earlier,
        "has_later": has_later,
        "unread_from": doc.user_memory.profiled + 1
        if doc.writable_scope and doc.user_memory.profiled < transcript.last
        else None,
    }


async def _take(rows: AsyncIterator[StoredMessage], limit: int) -> tuple[list[StoredMessage], bool]:
    """The first rows, and whether more follow."""
    taken: list[StoredMessage] = []
    size = 0
    async for row in rows:
        if len(taken) == limit or (size := size + row.size) > browse.MAX_PAGE_BYTES:
            return taken, True
        taken.append(row)
    return taken, False


async def _search(
    stored: _Stored, searcher: Searcher, transcript: Transcript, caller: Caller, look: Look
) -> None:
    if not (look.query or look.value):
        return
    await searcher.ready()
    from memory_store.search.query import search

    if look.query:
        stored.hits = await search(searcher, caller, look.query, _MATCHES, look.whole_user)
    if look.value:
        # The scan finds any text, secrets too. The index also finds words that are stored as escapes.
        stored.with_value += (await _take(_holding(transcript, Searchable(look.value)), _MATCHES))[0]
        stored.with_value += await search(searcher, caller, look.value[:2000], _MATCHES)


async def _holding(transcript: Transcript, value: Searchable) -> AsyncIterator[StoredMessage]:
    async for row in transcript.scan(1, transcript.last, matching=value.stored_pattern()):
        if await asyncio.to_thread(_excerpt, row, value):
            yield row


def _excerpt(found: Hit | StoredMessage, value: Searchable) -> tuple[str, str, str] | None:
    return Searchable(describe(found.message).text).excerpt(value)


def _marked(context: Context, stored: _Stored, look: Look, overflow: str | None) -> dict[str, Any]:
    here, sent = stored.ids[""], Sent(context, stored.ids)
    pins = [row for row in sent.rows if row.place == "pins"]
    budget = {"tokens": context.tokens, "limit": context.budget, "parts": context.tokens_by_part}
    found = {
        **stored.facts,
        "budget": budget,
        "pins": pins,
        "degraded": context.degraded,
        "overflow": overflow,
    }
    if overflow:  # the model gets nothing, so nothing is marked
        return found | {
            "entries": [_entry(row) for row in stored.rows],
            "notes": [note_fields(note, here) for note in stored.notes],
            "user_notes": [note_fields(note, here) for note in stored.user_notes],
        }

    def placed(notes: list[Note]) -> list[dict[str, Any]]:
        return [note_fields(note, here) | {"place": sent.place_of_note(note)} for note in notes]

    return found | {
        "coverage": context.coverage,
        "format": context.format,
        "sent": sent.rows,
        "request": readable_json(context.request, indent=2),
        "entries": [_entry(row) | _as_sent(row, here, sent) for row in stored.rows],
        "notes": placed(stored.notes),
        "user_notes": placed(stored.user_notes),
        "recall": _recall(stored, sent) if look.query else None,
        "value": _value(Searchable(look.value), stored, sent) if look.value else None,
    }


def _entry(row: StoredMessage) -> dict[str, Any]:
    return {
        "id": row.id,
        "seq": row.seq,
        "at": row.said,
        "message": describe(row.message),
        "speaker_id": loads(row.speaker or None),
        "metadata": row.metadata,
    }


def _as_sent(row: StoredMessage, here: str, sent: Sent) -> dict[str, Any]:
    """What the model gets of a message, unless that is all of it or nothing."""
    found: dict[str, Any] = {}
    if (shown := sent.window.get(row.seq)) and shown.is_shortened:
        cut = cut_by_shortening(describe(row.message), shown.message)
        found["shortened"] = {"message": shown.message, "cut": cut}
    if passages := sent.recalled.get((here, row.seq)):
        texts = [unescaped(each.text) for each in passages]
        found["recalled"] = {"passages": texts, "cut": cut_by_recall(row.content, passages)}
    return found


def note_fields(note: Note, here: str = "") -> dict[str, Any]:
    return {
        "id": note.id,
        "text": unescaped(note.text),
        "quote": unescaped(note.quote),
        "key": note.key,
        "at": note.at,
        "until": note.until,
        "replaced_by": note.replaced_by,
        "section": "account" if note.in_account else note.section,
        "status": note.status,
        "origin": "agent" if note.by_agent else note.origin,
        "sources": sources_of(note, here),
    }


def _recall(stored: _Stored, sent: Sent) -> dict[str, Any]:
    recalled = [
        {"source": source_of(*message), "text": unescaped(" … ".join(each.text for each in passages))}
        for message, passages in sent.recalled.items()
    ]
    matches = [
        {
            "source": source_of(hit.session_id, hit.seq),
            "text": unescaped(hit.excerpt),
            "place": sent.place_of_match(hit.session_id, hit.seq, hit.excerpt),
        }
        for hit in stored.hits
    ]
    return {"recalled": recalled, "matches": matches, "is_searched": stored.is_searched}


def _value(value: Searchable, stored: _Stored, sent: Sent) -> dict[str, Any]:
    current = [note for note in stored.notes if note.status == "current"]
    excerpts = {each.seq: _excerpt(each, value) for each in stored.with_value}
    holding = {seq: excerpt for seq, excerpt in sorted(excerpts.items()) if excerpt}
    return {
        "is_searched": stored.is_searched,
        "places": sent.find(value, [*current, *stored.user_notes], list(holding)),
        "stored": [
            {"sources": [source_of(stored.ids[""], seq)], "excerpt": excerpt}
            for seq, excerpt in holding.items()
        ],
    }
