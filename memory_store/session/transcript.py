"""Reading a session's messages, wherever they are now."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter

from memory_store import ranges
from memory_store.context.select import trim
from memory_store.context.timestamps import PAUSE, marked
from memory_store.context.window import COPY, OPENING, Line, Window
from memory_store.formats.openai_chat import ASSISTANT, CALL, RESULT, SYSTEM, USER, sendable
from memory_store.messages.cost import cost_of
from memory_store.messages.shorten import STUB_ABOVE, stub
from memory_store.messages.stored import StoredMessage
from memory_store.policy import Policy
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.stores import Stores

_SMALL = 16_384
"""Bytes of JSON up to which building a window is quicker than handing it to a thread."""


@dataclass(slots=True)
class Transcript:
    """A session's messages: in MongoDB up to `archived`, and after that in Redis."""

    stores: Stores
    doc: SessionDoc
    archived: int
    pending: Sequence[StoredMessage] = ()

    @property
    def last(self) -> int:
        return self.archived + len(self.pending)

    async def scan(
        self, first: int, last: int, *, reverse: bool = False, kind: str | None = None, page: int = 200
    ) -> AsyncIterator[StoredMessage]:
        """The messages of a seq range that are not erased, fetched a page at a time as they are needed."""
        unarchived = self.pending[max(first - self.archived - 1, 0) : max(last - self.archived, 0)]
        unarchived = [row for row in unarchived if kind in (None, row.kind)]
        for row in reversed(unarchived) if reverse else ():
            yield row
        last = min(last, self.archived)
        while live := ranges.subtract((first, last), self.doc.erased):
            first, last = live[0][0], live[-1][1]
            rows = await self.stores.messages.page(self.doc, first, last, page, reverse=reverse, kind=kind)
            for row in rows:
                yield row
            if len(rows) < page:
                break
            first, last = (first, rows[-1].seq - 1) if reverse else (rows[-1].seq + 1, last)
        for row in () if reverse else unarchived:
            yield row

    async def opening(self) -> list[StoredMessage]:
        """The system messages that open the session."""
        rows = []
        async for row in self.scan(1, self.last, page=3):
            if row.kind != SYSTEM:
                break
            rows.append(row)
        return rows

    async def window(self, through: int, stubbed: int, policy: Policy, encoding: str) -> Window:
        """The window after a record's `through`. What is read depends on the budget, not on the history.

        Its `cut` is past `through` if more is unfolded than the budget holds.
        """
        opening, max_tokens = await self.opening(), policy.max_tokens
        instructions = {row.json for row in opening}
        first = max(through, opening[-1].seq if opening else 0) + 1
        rows: list[StoredMessage] = []
        cut, total, results = through, 0, 0
        async for row in self.scan(first, self.last, reverse=True, page=min(max(max_tokens // 40, 32), 1000)):
            rows.append(row)
            if row.kind == RESULT:
                # Results count once their call turns up, since one without a call is never shown.
                results += min(row.tokens, 12) if _is_stub(row, stubbed) else row.tokens
                continue
            if total > max_tokens:
                cut = row.seq - 1 if row.seq > first else cut
                break
            total += results * (row.kind == CALL) + row.tokens * (row.json not in instructions)
            results = 0
        if cut and (not rows or rows[-1].kind != USER):
            async for row in self.scan(1, cut, reverse=True, kind=USER, page=1):
                rows.append(row)
                break

        pauses = await self._pauses(rows[::-1]) if policy.timestamps else {}

        def build() -> Window:
            lines: list[Line] = [Line(r.seq, r.tokens, OPENING, sendable(r.message)) for r in opening]
            lines += [
                _line(row, stubbed, instructions, pauses.get(row.seq), encoding) for row in reversed(rows)
            ]
            return trim(Window.of(lines, cut), max_tokens, encoding)

        return build() if sum(len(row.json) for row in rows) <= _SMALL else await asyncio.to_thread(build)

    async def said_before(self, seq: int, *, but_not: int = 0) -> datetime | None:
        """When the last message ahead of this seq was said, passing over those received at `but_not`."""
        async for row in self.scan(1, seq - 1, reverse=True, page=8):
            if row.received != but_not:
                return row.said
        return None

    async def _pauses(self, rows: list[StoredMessage]) -> dict[int, timedelta]:
        """By seq: the pause ahead of each append that follows one, for the message that bears its mark."""
        pauses = {}
        before: StoredMessage | None = None
        for _, group in groupby(rows, attrgetter("received")):
            first, *_ = appended = list(group)
            follows = before and before.seq == first.seq - 1
            last_said = (
                before.said
                if before and follows
                else await self.said_before(first.seq, but_not=first.received)
            )
            bearer = next((row for row in appended if row.kind in (USER, ASSISTANT)), None)
            if bearer and last_said and first.said - last_said >= PAUSE:
                pauses[bearer.seq] = first.said - last_said
            before = appended[-1]
        return pauses


def _is_stub(row: StoredMessage, stubbed: int) -> bool:
    return row.kind == RESULT and row.seq <= stubbed and row.tokens > STUB_ABOVE


def _line(
    row: StoredMessage, stubbed: int, instructions: set[str], pause: timedelta | None, encoding: str
) -> Line:
    if row.json in instructions:
        return Line(row.seq, 0, COPY, {})
    message = sendable(row.message)
    if _is_stub(row, stubbed):
        message = stub(message, row.seq)
        return Line(row.seq, cost_of(message, encoding), RESULT.upper(), message)
    if pause:
        message = marked(message, row.said, pause)
        return Line(row.seq, cost_of(message, encoding), row.kind, message)
    return Line(row.seq, row.tokens, row.kind, message)
