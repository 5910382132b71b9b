"""Cutting a range of messages into what a summarizer takes at a time."""

import asyncio
from dataclasses import dataclass, replace

from memory_store import tokens
from memory_store.context.select import step_start
from memory_store.formats import SYSTEM, WITHIN_STEP, steps_of
from memory_store.messages.stored import StoredMessage
from memory_store.session.transcript import Transcript
from memory_worker.compaction.message_text import MessageText, read
from memory_worker.compaction.voice import without_our_blocks

LINE_TOKENS = 8
"""What a prompt spends on a message beyond its own cost: its number, and at times its date."""
_PAGES_A_BATCH = 5


@dataclass(frozen=True, slots=True)
class Batch:
    shown: list[MessageText]
    finished: list[MessageText]
    """The whole messages that the summarizer has seen to their end with this batch."""
    through: int
    offset: int = 0
    between_steps: bool = True
    """False if it ends inside a message, or inside a step."""

    @property
    def last(self) -> int:
        """The last seq that it has any of."""
        return self.through + bool(self.offset)


async def next_batch(
    transcript: Transcript, through: int, offset: int, goal: int, limit: int, encoding: str
) -> Batch:
    """Whole steps after `through`, up to `limit` tokens; or, of a step that is larger, as much as fits."""
    opening = {row.json for row in await transcript.opening()}
    rows: list[StoredMessage] = []
    beyond, total = None, 0
    async for row in transcript.scan(through + 1, goal, page=_page_size(transcript, limit)):
        if row.kind == SYSTEM and row.json in opening:
            continue  # the stored instructions never leave the context
        total += row.tokens + LINE_TOKENS
        if rows and (total > limit or offset):
            beyond = row
            break
        rows.append(row)
    steps = await asyncio.to_thread(_steps_of, [*rows, beyond]) if beyond else ""
    between_steps = not steps.endswith(WITHIN_STEP)
    if not between_steps and (start := step_start(steps, len(rows))):
        beyond, rows, between_steps = rows[start], rows[:start], True

    def build() -> Batch:
        whole = shown = [without_our_blocks(said) for said in read(rows)]
        if whole and (offset or rows[0].tokens > limit):
            text = whole[0].whole
            piece = piece_of(text[offset:], limit, encoding)
            shown = [replace(whole[0], text=piece, calls=())]
            if offset + len(piece) < len(text):
                return Batch(shown, [], rows[0].seq - 1, offset + len(piece), between_steps=False)
        if beyond is None:
            return Batch(shown, whole, goal)
        return Batch(shown, whole, beyond.seq - 1, between_steps=between_steps)

    return await asyncio.to_thread(build)


def _page_size(transcript: Transcript, limit: int) -> int:
    """A fraction of a batch, since the next batch reads again what the last page had beyond this one."""
    totals = transcript.doc.tally.totals.values()
    mean = sum(cost for _, cost in totals) / max(sum(messages for messages, _ in totals), 1)
    return min(int(limit / (mean + LINE_TOKENS) / _PAGES_A_BATCH) + 2, 500)


def _steps_of(rows: list[StoredMessage]) -> str:
    return steps_of("".join(row.kind for row in rows), [row.message for row in rows])


def piece_of(text: str, limit: int, encoding: str) -> str:
    """The start of the text, ending between sentences or words where it can."""
    piece = tokens.head(text, limit, encoding)
    if len(piece) < len(text):
        for gap in ("\n", "。", ". ", " "):
            if (end := piece.rfind(gap, len(piece) * 4 // 5)) > 0:
                return piece[: end + len(gap)]
    return piece
