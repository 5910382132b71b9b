"""The index that a context recalls from. While Redis shows that it still serves, MongoDB is not asked."""

import time
from contextlib import nullcontext
from datetime import datetime
from typing import NamedTuple

from memory_store.context.layout import Layout, View
from memory_store.errors import Unavailable
from memory_store.names import UserRef
from memory_store.notes.record import Note
from memory_store.search.loaded import TRUSTED, Listing, LoadedIndex, Visit
from memory_store.search.note_lines import notes_to_recall
from memory_store.search.query import present
from memory_store.search.query_text import Query
from memory_store.search.searcher import Searcher
from memory_store.search.session_index import load
from memory_store.search.user_index import user_index
from memory_store.session.open import open_transcript, view_as
from memory_store.session.read import MONGO_UNAVAILABLE
from memory_store.session.rules import Caller


class Opened(NamedTuple):
    loaded: LoadedIndex
    now: datetime | None
    """The moment that the query's relative date counts from."""
    notes: list[Note]
    """The owner's notes that match."""


async def open_index(
    searcher: Searcher,
    caller: Caller,
    whole_user: bool,
    query: Query,
    layout: Layout,
    needed: int,
    degraded: list[str],
) -> Opened | None:
    """None if it takes MongoDB, and that is down.

    Of the caller's own session, messages after the seq `needed` may be missing.
    """
    key, view = caller.ref.key, layout.view
    owner = view.owner if whole_user else None
    cached = (
        _of_user(searcher, owner, key, view, needed) if owner else _of_session(searcher, key, view, needed)
    )
    try:
        if cached and not query.has_relative_date:
            if not (owner and cached.listing):
                return Opened(cached, None, [])
            with searcher.mongo_breaker.attempt() if cached.listing.notes.has_pages else nullcontext():
                return Opened(cached, None, await _notes(cached.listing, owner, key, query, layout))
        with searcher.mongo_breaker.attempt():
            return await _load(searcher, caller, whole_user, query, layout, needed)
    except Unavailable:
        if MONGO_UNAVAILABLE not in degraded:
            degraded.append(MONGO_UNAVAILABLE)
        return Opened(cached, None, []) if cached else None


def _of_session(searcher: Searcher, key: str, view: View, needed: int) -> LoadedIndex | None:
    cached = searcher.cache.get(key)
    is_current = cached and cached.forgotten == view.header.forgotten
    return cached if cached and is_current and cached.indexes[key].serves(view.version, needed) else None


def _of_user(searcher: Searcher, owner: UserRef, key: str, view: View, needed: int) -> LoadedIndex | None:
    """The cached index, if this session has checked it, and only this session has changed since."""
    cached = searcher.cache.get(owner.key)
    if not (
        cached and (listing := cached.listing) and view.quiet_since and listing.visit == _visit(key, view)
    ):
        return None
    complete = index.complete if (index := cached.indexes.get(key)) else 0
    return cached if needed <= complete and time.monotonic() - listing.checked < TRUSTED else None


def _visit(key: str, view: View) -> Visit:
    return Visit(key, view.version, view.header.forgotten, view.quiet_since)


async def _load(
    searcher: Searcher, caller: Caller, whole_user: bool, query: Query, layout: Layout, needed: int
) -> Opened:
    key, view = caller.ref.key, layout.view
    here = await open_transcript(searcher.stores, caller)
    view_as(here.doc, caller)
    if not (whole_user and (owner := here.doc.readable_scope)):
        loaded = await load(searcher, key, {key: here}, {key: needed}, view.encoding)
        loaded.forgotten = view.header.forgotten
        return Opened(loaded, await present({key: here}, key, query), [])

    loaded, listing = await user_index(searcher, owner, here, needed, view.encoding)
    # Redis does not show it when workers add to the index.
    others = listing.unsettled - {key}
    awaits_workers = any(
        loaded.indexes[each].complete < listing.transcripts[each].archived for each in others
    )
    if not (awaits_workers or loaded.lacks_vectors or loaded.is_partial):
        listing.visit = _visit(key, view)
    now = await present(listing.transcripts | {key: here}, key, query)
    return Opened(loaded, now, await _notes(listing, owner, key, query, layout))


async def _notes(listing: Listing, owner: UserRef, key: str, query: Query, layout: Layout) -> list[Note]:
    if layout.view.policy.strategy == "window":
        return []
    return await notes_to_recall(listing.notes, owner, key, query.text, layout)
