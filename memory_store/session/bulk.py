"""Reading and changing many sessions of one user, with a few commands for every few hundred of them."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from memory_store import ranges
from memory_store.errors import Unreadable
from memory_store.messages.stored import StoredMessage
from memory_store.notes.record import Record
from memory_store.session.rebuild import REBUILT_AHEAD, rebuild
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.changes import record_fields
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.races import a_few_at_once
from memory_store.storage.stores import Stores

_SESSIONS = 250
_MESSAGES = 2000
"""With `_SESSIONS`: the most that one command reads or writes."""
_PAGE = 200

_Span = tuple[SessionDoc, int, int]


async def documents(stores: Stores, keys: Sequence[str]) -> list[SessionDoc]:
    """Those of the sessions that exist and can be read, with their ended notes."""
    found: list[SessionDoc] = []
    for start in range(0, len(keys), _SESSIONS):
        found += await stores.sessions.whole(keys[start : start + _SESSIONS])

    def is_readable(doc: SessionDoc) -> bool:
        with suppress(Unreadable):
            doc.notes()
            return bool(doc.id)
        return False

    return await asyncio.to_thread(list, filter(is_readable, found))


async def pages(
    stores: Stores, docs: Sequence[SessionDoc]
) -> AsyncIterator[tuple[SessionDoc, list[StoredMessage]]]:
    """The archived messages of each session in turn, a page at a time."""
    spans = [
        (doc, first, min(first + _PAGE - 1, doc.last_seq))
        for doc in docs
        for first in range(1, doc.last_seq + 1, _PAGE)
    ]
    for batch in _batches(spans):
        for (doc, first, last), rows in zip(batch, await _rows(stores, batch), strict=True):
            scan = Transcript(stores, doc, doc.last_seq).scan(first, last)
            yield doc, [row async for row in scan] if rows is None else rows


async def last_said(stores: Stores, docs: Sequence[SessionDoc]) -> list[datetime]:
    """When the newest archived message of each session was said, if it has one that can be read."""
    times = []
    for batch in _batches([(doc, doc.last_seq, doc.last_seq) for doc in docs if doc.last_seq]):
        for (doc, _, last), rows in zip(batch, await _rows(stores, batch), strict=True):
            with suppress(Unreadable):
                transcript = Transcript(stores, doc, last)
                if said := rows[0].said if rows else await transcript.said_before(last + 1):
                    times.append(said)
    return times


def _batches(spans: Sequence[_Span]) -> Iterator[list[_Span]]:
    batch: list[_Span] = []
    messages = 0
    for doc, first, last in spans:
        if len(batch) == _SESSIONS or messages >= _MESSAGES:
            yield batch
            batch, messages = [], 0
        batch.append((doc, first, last))
        messages += last - first + 1
    if batch:
        yield batch


async def _rows(stores: Stores, spans: Sequence[_Span]) -> list[list[StoredMessage] | None]:
    """The messages of each span. None for one that must be read by itself, as when the reply was full."""
    found: dict[tuple[str, int], StoredMessage] = {}
    with suppress(Unreadable):
        found = await stores.messages.of_sessions(spans)

    def rows_in(doc: SessionDoc, first: int, last: int) -> list[StoredMessage] | None:
        kept = ranges.subtract((first, last), doc.erasure.erased)
        places = [(doc.key, seq) for start, end in kept for seq in range(start, end + 1)]
        return [found[place] for place in places] if all(place in found for place in places) else None

    return [rows_in(*span) for span in spans]


async def save_records(stores: Stores, user: str, records: Sequence[tuple[SessionDoc, Record]]) -> list[str]:
    """Give sessions of the user with this key new records, after which no read shows the former notes.

    Returns the keys of the sessions that had changed meanwhile. Those are left as they are.
    """
    missed = []
    for start in range(0, len(records), _SESSIONS):
        docs, some = zip(*records[start : start + _SESSIONS], strict=True)
        changes = await asyncio.to_thread(list, map(record_fields, some))
        if await stores.sessions.save_all(list(zip(docs, changes, strict=True))) < len(docs):
            saved = {doc.key: doc.record for doc in await stores.sessions.whole([doc.key for doc in docs])}
            missed += [
                d.key for d, new in zip(docs, changes, strict=True) if saved.get(d.key) != new["record"]
            ]
    if records:
        await outdate_headers(stores, user)
    return missed


class Outdated(NamedTuple):
    stamp: int
    """The user's `removed` stamp is at least this now."""
    has_more: bool
    """Redis may still hold outdated text of the sessions that were used least lately. No read shows it."""


async def outdate_headers(stores: Stores, user: str) -> Outdated:
    """Stop all sessions of the user with this key from showing the notes that they were last built with."""
    stamp = await stores.live.stamp()
    held = await stores.user_stamps.announce(user, "removed", least=stamp)

    async def refresh(key: str) -> None:
        with suppress(Unreadable):
            await rebuild(stores, key, wake=False)

    await a_few_at_once(held.recent[:REBUILT_AHEAD], refresh)
    await stores.user_stamps.strip_notes(user, held.recent)
    return Outdated(stamp, held.has_more)
