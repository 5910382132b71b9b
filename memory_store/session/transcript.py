"""Reading a session's messages, wherever they are now."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter

from memory_store import ranges
from memory_store.codec import dumps
from memory_store.context.bulk import MAX_WINDOW_BYTES, within_bytes
from memory_store.context.kept import newest_results
from memory_store.context.pairing import paired
from memory_store.context.select import trim
from memory_store.context.timestamps import PAUSE, marked
from memory_store.context.window import COPY, OPENING, Line, Window
from memory_store.formats import (
    ASSISTANT,
    CALL,
    RESULT,
    STUB_ABOVE,
    SYSTEM,
    USER,
    Message,
    cost_of,
    is_piece,
    is_reasoning,
    sendable,
    stub,
    takes_prefix,
    without_media,
    without_reasoning,
)
from memory_store.messages.stored import StoredMessage
from memory_store.policy import Policy
from memory_store.session.held_rows import STEP, held_rows
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_parts import (
    Searched,
)
from memory_store.storage.stores import Stores

_SMALL = 16_384
"""Bytes of JSON up to which building a window is quicker than handing it to a thread."""
_BYTES_A_CHARACTER = 4
REPLY_REACH = 200
"""How many messages back the assistant's question is looked for."""


@dataclass(slots=True)
class Transcript:
    """A session's messages: in MongoDB up to `archived`, and after that in Redis."""

    stores: Stores
    doc: SessionDoc
    archived: int
    pending: Sequence[StoredMessage] = ()
    _lacking: dict[str, ranges.Range] = field(init=False)
    _opening: list[StoredMessage] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self._lacking = {
            sought: (first, last)
            for generation, sought, first, last in self.doc.compaction.searched
            if generation == self.doc.generation
        }

    @property
    def searched(self) -> list[Searched]:
        """The document's field of that name, with what `newest` has learned since."""
        return [Searched(self.doc.generation, sought, *span) for sought, span in self._lacking.items()]

    @property
    def last(self) -> int:
        return self.archived + len(self.pending)

    async def scan(
        self,
        first: int,
        last: int,
        *,
        reverse: bool = False,
        kind: str | None = None,
        matching: str = "",
        page: int = 200,
    ) -> AsyncIterator[StoredMessage]:
        """The messages of a seq range that are not erased, fetched a page at a time as they are needed.

        `matching` is a regular expression that must be found in a message's JSON.
        """
        unarchived = self.pending[max(first - self.archived - 1, 0) : max(last - self.archived, 0)]
        unarchived = [row for row in unarchived if kind in (None, row.kind) and re.search(matching, row.json)]
        for row in reversed(unarchived) if reverse else ():
            yield row
        first, last = max(first, 1), min(last, self.archived)
        while live := ranges.narrow(first, last, self.doc.erasure.erased):
            first, last = live
            rows = await self.stores.messages.page(
                self.doc, first, last, page, reverse=reverse, kind=kind, matching=matching
            )
            for row in rows:
                yield row
            if not rows:
                break
            first, last = (first, rows[-1].seq - 1) if reverse else (rows[-1].seq + 1, last)
        for row in () if reverse else unarchived:
            yield row

    async def newest(
        self,
        last: int,
        *,
        first: int = 1,
        kind: str | None = None,
        containing: Sequence[str] = (),
        page: int = 1,
    ) -> AsyncIterator[StoredMessage]:
        """Like a scan backwards, for messages that may be far back: it skips what was searched before.

        A message's JSON must contain one of the texts, if any are given.
        """
        sought = f"{kind or ''}:{'|'.join(containing)}"
        matching = "|".join(map(re.escape, containing))
        start, end = self._lacking.get(sought, (1, 0))
        final = 0 if self.doc.fork.copying else min(last, self.archived)
        for oldest, upto in ((max(end + 1, first), last), (first, min(start - 1, last))):
            async for row in self.scan(oldest, upto, reverse=True, kind=kind, matching=matching, page=page):
                if final > max(end, row.seq):
                    self._lacking[sought] = (row.seq + 1, final)
                final = 0
                yield row
        if final > end:
            self._lacking[sought] = (first, final)

    async def reply_before(self, seq: int, reach: int = REPLY_REACH) -> StoredMessage | None:
        """The assistant's last message among the `reach` before a seq, which that message may answer."""
        async for row in self.scan(seq - reach, seq - 1, reverse=True, kind=ASSISTANT, page=1):
            return row
        return None

    async def opening(self) -> list[StoredMessage]:
        """The system messages that open the session."""
        if self._opening is None:
            rows = []
            async for row in self.scan(1, self.last, page=3):
                if row.kind != SYSTEM:
                    break
                rows.append(row)
            self._opening = rows
        return self._opening

    async def window(self, through: int, stubbed: int, policy: Policy, encoding: str) -> Window:
        """The window after a record's `through`. What is read depends on the budget, not on the history.

        Its `cut` is past `through` if more is unfolded than the budget holds.
        """
        opening, max_tokens = await self.opening(), policy.max_tokens
        instructions = {row.json for row in opening}
        first = max(through, opening[-1].seq if opening else 0) + 1
        kept, unstubbed = await self._kept_steps(policy.keep_tools, encoding)

        held: dict[int, StoredMessage] = {}

        def is_stub(row: StoredMessage) -> bool:
            return (
                row.kind == RESULT
                and (row.seq <= stubbed or (row.seq <= through and row.seq in held))
                and row.tokens > STUB_ABOVE
                and row.seq not in unstubbed
            )

        rows: list[StoredMessage] = []
        lightened: set[int] = set()
        cut, total, results, size = through, 0, 0, 0
        async for row in self.scan(first, self.last, reverse=True, page=min(max(max_tokens // 40, 32), 1000)):
            # Media that can't be in the window go now, so that they are never all in memory together.
            if size + len(row.json) > MAX_WINDOW_BYTES and (lighter := await _without_media(row)):
                row = lighter  # noqa: PLW2901
                lightened.add(row.seq)
            if (total > max_tokens or size > 2 * MAX_WINDOW_BYTES) and row.kind != RESULT:
                rows += await self._reply(row, first) if await _is_piece(row) else [row]
                cut = rows[-1].seq - 1 if rows[-1].seq > first else cut
                break
            rows.append(row)
            size += len(row.json) * (row.json not in instructions)
            if row.kind == RESULT:
                # Results count once their call turns up, since one without a call is never shown.
                results += min(row.tokens, 12) if is_stub(row) else row.tokens
                continue
            total += results * (row.kind == CALL) + row.tokens * (row.json not in instructions)
            results = 0
        if cut and (not rows or rows[-1].kind != USER):
            async for row in self.newest(cut, kind=USER):
                rows.append(row)
                break
        if cut:
            held = {row.seq: row for row in await held_rows(self, cut, [*kept, *rows], encoding)}
        rows = sorted(
            {row.seq: row for row in (*kept, *held.values(), *rows)}.values(), key=attrgetter("seq")
        )
        broken = await self._broken_replies(rows)
        pauses = await self._pauses(rows) if policy.timestamps else {}

        def build() -> Window:
            lines: list[Line] = [Line(r.seq, r.tokens, OPENING, sendable(r.message)) for r in opening]
            for row in rows:
                if row.json in instructions:
                    lines.append(Line(row.seq, 0, COPY, {}))
                elif line := _line(row, is_stub(row), row.seq in broken, pauses.get(row.seq), encoding):
                    if row.seq in lightened:
                        line = line._replace(tokens=cost_of(line.message, encoding), is_shortened=True)
                    lines.append(line)
            window = trim(Window.of(lines, cut), policy, encoding)
            return within_bytes(window, encoding) if _BYTES_A_CHARACTER * size > MAX_WINDOW_BYTES else window

        size = sum(len(row.json) for row in (*opening, *rows))
        return build() if size <= _SMALL else await asyncio.to_thread(build)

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
            pause = first.said - last_said if last_said else timedelta()
            for row in appended if pause >= PAUSE else ():
                if await _holds(takes_prefix, row):
                    pauses[row.seq] = pause
                    break
            before = appended[-1]
        return pauses

    async def _reply(self, last: StoredMessage, first: int) -> list[StoredMessage]:
        """A piece of a reply and the pieces before it, newest first."""
        rows = [last]
        async for row in self.scan(max(first, last.seq - STEP), last.seq - 1, reverse=True, page=8):
            if not await _is_piece(row):
                break
            rows.append(row)
        return rows

    async def _broken_replies(self, rows: list[StoredMessage]) -> set[int]:
        """Seqs of the pieces of replies whose reasoning may have been erased or folded without them."""
        broken: set[int] = set()
        before = 0
        for row in rows:
            if await _is_piece(row) and not await _holds(is_reasoning, row):
                if row.seq - 1 != before:
                    missing = [other async for other in self.scan(row.seq - 1, row.seq - 1)]
                    is_broken = not missing or await _is_piece(missing[0])
                else:
                    is_broken = before in broken
                if is_broken:
                    broken.add(row.seq)
            before = row.seq
        return broken

    async def _kept_steps(self, tools: Sequence[str], encoding: str) -> tuple[list[StoredMessage], set[int]]:
        """The step with each tool's newest result, and the seqs of those results."""
        rows: list[StoredMessage] = []
        results = set()
        for tool in tools:
            async for call in self.newest(self.last, containing=[f'"name":{dumps(tool)}'], page=4):
                if call.kind != CALL:
                    continue
                near = {row.seq: row async for row in self.scan(max(call.seq - STEP, 1), call.seq + STEP)}
                lines = (Line(row.seq, 0, row.kind, sendable(row.message)) for row in near.values())
                window = paired(Window.of(lines, 0), encoding)
                if found := next(newest_results(window, [tool]), None):
                    rows += [near[seq] for i in found[0] if (seq := window.seqs[i])]
                    results.add(found[1])
                    break
        return rows, results


async def _without_media(row: StoredMessage) -> StoredMessage | None:
    """The row with placeholders, and still its old cost: that is what bounds the reading."""

    def lighten() -> StoredMessage | None:
        message = without_media(sendable(row.message), row.seq)
        return replace(row, json=dumps(message)) if message else None

    return lighten() if len(row.json) <= _SMALL else await asyncio.to_thread(lighten)


async def _is_piece(row: StoredMessage) -> bool:
    return row.kind in (ASSISTANT, CALL) and await _holds(is_piece, row)


async def _holds(test: Callable[[Message], bool], row: StoredMessage) -> bool:
    """Whether the test is true of the row's message. A large one is parsed in a thread."""
    return (
        test(row.message) if len(row.json) <= _SMALL else await asyncio.to_thread(lambda: test(row.message))
    )


def _line(
    row: StoredMessage, is_stub: bool, is_broken: bool, pause: timedelta | None, encoding: str
) -> Line | None:
    message = row.sent
    if is_stub:
        message = stub(message, row.seq)
        return Line(row.seq, cost_of(message, encoding), row.kind, message, is_shortened=True)
    if is_broken:
        if (item := without_reasoning(message)) is None:
            return None
        message = item
    if pause:
        message = marked(message, row.said, pause)
        return Line(row.seq, cost_of(message, encoding), row.kind, message)
    return Line(row.seq, row.tokens, row.kind, message)
