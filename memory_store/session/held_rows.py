"""Finding the open calls and lasting settings that a rebuilt window has moved past."""

import asyncio
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from memory_store import ranges
from memory_store.codec import dumps
from memory_store.context.held import REACH, held_seqs
from memory_store.context.pairing import paired
from memory_store.context.window import Line, Window
from memory_store.formats import LASTING_MARKS, sendable
from memory_store.messages.stored import StoredMessage

if TYPE_CHECKING:
    from memory_store.session.transcript import Transcript

STEP = 40
"""How far from a call the rest of its step is looked for, in messages."""
_IDS_AT_ONCE = 100


async def held_rows(
    transcript: "Transcript", cut: int, shown: list[StoredMessage], encoding: str
) -> list[StoredMessage]:
    """The messages up to `cut` that must be sent with those that are `shown`. It usually takes one query."""
    rows = await marked_rows(transcript, cut)
    if not rows:
        return []

    async def add(start: int, end: int, matching: str = "") -> None:
        rows.update({row.seq: row async for row in transcript.scan(start, min(end, cut), matching=matching)})

    # First the calls and their results, which tell what is still open; then the whole steps of those.
    ids, start = await asyncio.to_thread(_call_ids, list(rows.values())), min(rows) - STEP
    for at in range(0, len(ids), _IDS_AT_ONCE):
        await add(start, cut, "|".join(re.escape(dumps(each)) for each in ids[at : at + _IDS_AT_ONCE]))
    held = await asyncio.to_thread(_held, rows, shown, encoding)
    for start, end in ranges.merge([(seq - STEP, seq + STEP) for seq in held]):
        await add(start, end)
    return [rows[seq] for seq in await asyncio.to_thread(_held, rows, shown, encoding)]


async def marked_rows(transcript: "Transcript", cut: int) -> dict[int, StoredMessage]:
    """By seq, the messages up to `cut` that may leave a call open, or that may last."""
    first = max(transcript.last - REACH, 0) + 1
    marked = transcript.newest(cut, first=first, containing=LASTING_MARKS, page=100)
    return {row.seq: row async for row in marked}


def _call_ids(rows: Iterable[StoredMessage]) -> list[str]:
    contents = [row.content for row in rows]
    return sorted({each for said in contents for each in (*said.result_ids, *(c.id for c in said.calls))})


def _held(older: dict[int, StoredMessage], shown: list[StoredMessage], encoding: str) -> set[int]:
    rows = older | {row.seq: row for row in shown}
    lines = (Line(seq, 0, rows[seq].kind, sendable(rows[seq].message)) for seq in sorted(rows))
    return held_seqs(paired(Window.of(lines, 0), encoding), [row.seq for row in shown])
