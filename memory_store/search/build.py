"""Turning a range of a transcript into segments."""

import asyncio
from collections.abc import AsyncIterator

from memory_store import ranges
from memory_store.formats import ASSISTANT, SYSTEM
from memory_store.messages.stored import StoredMessage
from memory_store.search.segment import Segment
from memory_store.search.segment_plan import FULL
from memory_store.session.transcript import Transcript
from memory_store.tokens import load_tokenizer

_CHARACTERS = 120_000
"""The most characters of JSON in one segment, unless it is a single message."""

_QUICK = 4000
"""Characters up to which indexing is quicker than handing it to a thread."""


async def build(transcript: Transcript, span: ranges.Range, encoding: str) -> AsyncIterator[Segment]:
    """Segments that cover a seq range."""
    await load_tokenizer(encoding)
    first, last = span
    rows: list[StoredMessage] = []
    size = 0

    async def segment(end: int) -> Segment:
        opening = await transcript.opening() if any(row.kind == SYSTEM for row in rows) else []
        question = await transcript.reply_before(rows[0].seq) if rows and rows[0].kind != ASSISTANT else ""
        given = transcript.doc, (first, end), rows, {row.json for row in opening}, encoding, question
        return Segment.build(*given) if size <= _QUICK else await asyncio.to_thread(Segment.build, *given)

    async for row in transcript.scan(first, last):
        if rows and (len(rows) == FULL or size + len(row.json) > _CHARACTERS):
            yield await segment(row.seq - 1)
            first, rows, size = row.seq, [], 0
        rows.append(row)
        size += len(row.json)
    yield await segment(last)
