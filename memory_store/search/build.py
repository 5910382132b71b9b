"""Turning a range of a transcript into segments."""

import asyncio
from collections.abc import AsyncIterator, Sequence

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

ALLOWANCE = 100_000
"""Tokens that one query indexes itself, of what no worker has indexed."""
_SEGMENT_TOKENS = 250
"""What a segment costs beside its text, so that many short sessions use up the allowance too."""


class Allowance:
    """What one query may still index. A segment that has been begun is finished, so no message is cut."""

    def __init__(self) -> None:
        self._left = ALLOWANCE

    async def index(
        self, transcript: Transcript, gaps: Sequence[ranges.Range], encoding: str
    ) -> list[Segment]:
        """Segments for the newest messages of these seq ranges, as far as the allowance goes."""
        segments: list[Segment] = []
        for gap in reversed(gaps):
            if self._left <= 0:
                break
            async for segment in build(transcript, gap, encoding, reverse=True):
                segments.append(segment)
                # One huge tool result must not keep all that came before it from being found.
                self._left -= min(_SEGMENT_TOKENS + int(segment.passages["tokens"].sum()), ALLOWANCE // 2)
                if self._left <= 0:
                    break
        return segments


async def build(
    transcript: Transcript, span: ranges.Range, encoding: str, *, reverse: bool = False
) -> AsyncIterator[Segment]:
    """Segments that cover a seq range, the oldest first. With `reverse`, the newest first."""
    await load_tokenizer(encoding)
    first, last = span
    rows: list[StoredMessage] = []
    size = 0

    async def segment(start: int, end: int) -> Segment:
        if reverse:
            rows.reverse()
        opening = await transcript.opening() if any(row.kind == SYSTEM for row in rows) else []
        reply = await transcript.reply_before(rows[0].seq) if rows and rows[0].kind != ASSISTANT else None
        question = reply.content.text if reply else ""
        given = transcript.doc, (start, end), rows, {row.json for row in opening}, encoding, question
        return Segment.build(*given) if size <= _QUICK else await asyncio.to_thread(Segment.build, *given)

    async for row in transcript.scan(first, last, reverse=reverse):
        if rows and (len(rows) == FULL or size + len(row.json) > _CHARACTERS):
            yield await (segment(row.seq + 1, last) if reverse else segment(first, row.seq - 1))
            first, last = (first, row.seq) if reverse else (row.seq, last)
            rows, size = [], 0
        rows.append(row)
        size += len(row.json)
    yield await segment(first, last)
