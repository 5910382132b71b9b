"""The index that a context recalls from, with as few reads as its freshness allows.

Listing a user's sessions reads a document for each. So a listing is used again while no other session of
theirs has an unarchived append or a changed document. A deleted session no longer has an owner, and that
check can't see it. So the sessions that are about to be quoted are also read, one document each.
"""

import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from memory_store.context.layout import Layout
from memory_store.names import UserRef
from memory_store.notes.record import Note
from memory_store.search.loaded import Listing, LoadedIndex
from memory_store.search.note_lines import notes_to_recall
from memory_store.search.query import present
from memory_store.search.query_text import Query
from memory_store.search.searcher import Searcher
from memory_store.search.session_index import load
from memory_store.search.withheld import blocklist_of
from memory_store.session.open import open_transcript, transcripts_of, view_as
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.sessions import Stamp
from memory_store.storage.mongo.versioned import DATE_LAG


class Opened(NamedTuple):
    loaded: LoadedIndex
    now: datetime | None
    """The moment that the query's relative date counts from."""
    notes: list[Note]
    """The owner's notes that match."""
    unconfirmed: Listing | None = None
    """The earlier listing that the index rests on, if any. See `is_unchanged`."""


def cached_index(searcher: Searcher, key: str, layout: Layout, needed: int) -> Opened | None:
    """One session's index, if Redis shows that it still serves up to the seq `needed`."""
    cached = searcher.cache.get(key)
    view = layout.view
    if (
        cached
        and cached.forgotten == view.header.forgotten
        and cached.indexes[key].serves(view.version, needed)
    ):
        return Opened(cached, None, [])
    return None


async def open_index(
    searcher: Searcher, caller: Caller, whole_user: bool, query: Query, layout: Layout, needed: int
) -> Opened:
    """Of the caller's own session, messages after the seq `needed` may be missing."""
    stores, key, encoding = searcher.stores, caller.ref.key, layout.view.encoding
    here = await open_transcript(stores, caller)
    view_as(here.doc, caller)
    if not (whole_user and (owner := here.doc.readable_scope)):
        loaded = await load(searcher, key, {key: here}, {key: needed}, encoding)
        loaded.forgotten = layout.view.header.forgotten
        return Opened(loaded, await present({key: here}, key, query), [])

    cached = searcher.cache.get(owner.key)
    listing = cached.listing if cached and _serves(cached, here, needed) else None
    if cached and listing and await _is_quiet(searcher, owner, listing, key):
        transcripts = {each.doc.key: each for each in listing.newest} | {key: here}
        loaded = cached.forgetting(await blocklist_of(stores, transcripts.values()))
    else:
        clock, started = await stores.mongo.clock(), time.monotonic()
        transcripts = await transcripts_of(stores, owner) | {key: here}
        loaded = await load(searcher, owner.key, transcripts, {key: needed}, encoding)
        loaded.listing, listing = _listing(loaded, transcripts, key, clock, started), None
    notes = []
    if layout.view.policy.strategy != "window":
        notes = await notes_to_recall(stores, owner, key, query.text, layout)
    return Opened(loaded, await present(transcripts, key, query), notes, listing)


async def is_unchanged(searcher: Searcher, opened: Opened, sessions: Iterable[str]) -> bool:
    """Whether these other sessions are as they were listed. If not, the next query lists all again."""
    if not (opened.unconfirmed and (keys := list(sessions))):
        return True
    listed = {key: opened.unconfirmed.stamps.get(key) for key in keys}
    if await searcher.stores.sessions.stamps(keys) == listed:
        return True
    opened.unconfirmed.is_outdated = True
    return False


def _listing(
    loaded: LoadedIndex, transcripts: dict[str, Transcript], here: str, clock: datetime, started: float
) -> Listing | None:
    """None while another session has unarchived messages or lacks vectors: its index will change unseen."""
    others = [each for key, each in transcripts.items() if key != here]
    if any(loaded.indexes[each.doc.key].complete < each.last for each in others):
        return None
    stamps = {each.doc.key: Stamp.of(each.doc) for each in others}
    newest = sorted(others, key=lambda each: each.doc.active)[-1:]
    return Listing(stamps, here if transcripts[here].last else "", newest, clock, started)


def _serves(loaded: LoadedIndex, here: Transcript, needed: int) -> bool:
    doc, listing = here.doc, loaded.listing
    if not listing or listing.is_outdated or listing.made_in not in ("", doc.key):
        return False
    if index := loaded.indexes.get(doc.key):
        return index.version == doc.version and needed <= index.complete
    return not (needed or doc.fork.lineage)


async def _is_quiet(searcher: Searcher, owner: UserRef, listing: Listing, here: str) -> bool:
    """Whether none of the user's sessions but `here` has changed since it was listed."""
    stores, started = searcher.stores, time.monotonic()
    # Redis is asked first: an append that leaves it meanwhile is in MongoDB by then.
    if set(await stores.live.unarchived(owner.namespace, owner.id)) - {here}:
        return False
    changed = await stores.sessions.stamps_since(owner.shared.key, listing.clock - DATE_LAG)
    if any(stamp != listing.stamps.get(key) for key, stamp in changed.items() if key != here):
        return False
    if here in changed and changed[here] != listing.stamps.get(here):
        listing.made_in = here
    listing.clock += timedelta(seconds=started - listing.checked)
    listing.checked = started
    return True
