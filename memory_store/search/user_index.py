"""The index of all of a user's sessions, kept up to date at a cost that doesn't grow with their number.

Listing the sessions reads a document for each. After that, only those are read that have changed or have
unarchived messages. An erasure has them all listed again, since a deleted session no longer names its owner.
"""

import asyncio

from memory_store.names import UserRef
from memory_store.search.loaded import Listing, LoadedIndex, SessionIndex
from memory_store.search.notes import NoteSearch
from memory_store.search.searcher import Searcher
from memory_store.search.session_index import assemble, load_indexes
from memory_store.search.withheld import blocklist_in
from memory_store.session.open import is_searched, open_unarchived, transcripts_of
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.documents import UserDoc
from memory_store.storage.mongo.versioned import DATE_LAG
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores


async def user_index(
    searcher: Searcher, owner: UserRef, here: Transcript | None, needed: int | None, encoding: str
) -> tuple[LoadedIndex, Listing]:
    """Of the asking session, `here`, messages after the seq `needed` may be missing.

    So a chat's own appends, which its window shows anyway, leave the index as it is.
    """
    stores, cached = searcher.stores, searcher.cache.get(owner.key)
    before = cached.listing if cached else None
    own = {here.doc.key: here} if here else {}
    wanted = {key: each.last if needed is None else needed for key, each in own.items()}
    # Both come before the sessions, so that what changes meanwhile is found by the next query.
    clock, records = await asyncio.gather(stores.mongo.clock(), _records(stores, owner, before))

    if cached and before and _erasures(before.records) == _erasures(records):
        changes = await _changes(stores, owner, cached, before, set(own))
        changes |= {key: each for key, each in own.items() if not _serves(cached, each, wanted[key])}
        loaded, transcripts, unsettled = cached, before.transcripts, before.unsettled
        if changes:
            transcripts = {key: each for key, each in {**transcripts, **changes}.items() if each}
            kept = {
                key: index
                for key, index in cached.indexes.items()
                if key not in changes or ((each := changes[key]) and _has_all(index, each))
            }
            loaded = await assemble(searcher, owner.key, cached, kept, transcripts, wanted, encoding)
            loaded.blocklist = cached.blocklist
        unsettled = (unsettled & transcripts.keys()) | (changes.keys() & transcripts.keys())
    else:
        transcripts = await transcripts_of(stores, owner) | own
        async with searcher.cache.lock(owner.key):
            loaded = await load_indexes(searcher, owner.key, transcripts, wanted, encoding)
            searcher.cache.put(owner.key, loaded)
        unsettled = set(transcripts)

    unsettled = {key for key in unsettled if not _has_all(loaded.indexes[key], transcripts[key])} | {*own}
    notes = before.notes if before and before.records is records else await NoteSearch.of(stores, records)
    listing = Listing(transcripts, unsettled, clock, records, notes)
    loaded = loaded.forgetting(blocklist_in([*(each.doc for each in own.values()), *records]))
    loaded.listing = listing
    searcher.cache.put(owner.key, loaded)
    return loaded, listing


async def _records(stores: Stores, owner: UserRef, before: Listing | None) -> list[UserDoc]:
    """The documents of the user's notes. If they are unchanged, the listing's own, which are parsed."""
    docs = [await stores.users.resident(scope.key) for scope in owner.visible]
    is_same = before and [doc.revision for doc in before.records] == [doc.revision for doc in docs]
    return before.records if before and is_same else docs


def _erasures(records: list[UserDoc]) -> list[int]:
    return [doc.erasures for doc in records]


def _has_all(index: SessionIndex, transcript: Transcript) -> bool:
    return index.version == transcript.doc.version and transcript.last <= index.complete


def _serves(loaded: LoadedIndex, here: Transcript, needed: int) -> bool:
    """Whether the index has all that the asking session needs of its own messages."""
    if index := loaded.indexes.get(here.doc.key):
        is_whole = not (index.lacks_vectors or index.left_out)
        return is_whole and index.version == here.doc.version and needed <= index.complete
    return not (needed or here.doc.fork.lineage)


async def _changes(
    stores: Stores, owner: UserRef, loaded: LoadedIndex, listing: Listing, skipped: set[str]
) -> dict[str, Transcript | None]:
    """The sessions that must be loaded again, by key. None stands for one that is no longer searched."""
    known, unsettled = listing.transcripts, listing.unsettled - skipped
    # Redis is asked first: an append that leaves it meanwhile is in MongoDB by then.
    unarchived = [
        key for key in await stores.live.unarchived(owner.namespace, owner.id) if key not in skipped
    ]
    since = listing.clock - DATE_LAG
    found: dict[str, Transcript | None] = dict.fromkeys(unsettled)
    for doc in await stores.sessions.of_user(owner.shared.key, changed_since=since, or_among=unsettled):
        found[doc.key] = Transcript(stores, doc, doc.last_seq)
    for key, state in zip(unarchived, await stores.live.states(unarchived, skip_newer=True), strict=True):
        if state and key in known and _is_as_listed(state, known[key]):
            found[key] = known[key]
        elif state and (transcript := await open_unarchived(stores, owner, key, state)):
            found[key] = transcript

    changes: dict[str, Transcript | None] = {}
    for key in found.keys() - skipped:
        if (new := found[key]) and is_searched(new.doc, owner.agent):
            if key not in known or _differs(new, known[key]) or loaded.indexes[key].complete < new.archived:
                changes[key] = new
        elif key in known:
            changes[key] = None
    return changes


def _is_as_listed(state: SessionState, listed: Transcript) -> bool:
    """Whether a session with unarchived messages has had no append and no change since it was opened."""
    newest = listed.pending[-1].received if listed.pending else 0
    return (int(state.last_append), state.revision) == (newest, listed.doc.revision)


def _differs(new: Transcript, old: Transcript) -> bool:
    def progress(each: Transcript) -> tuple[int, ...]:
        return each.doc.created, each.doc.revision, each.archived

    return new is not old and (progress(new) != progress(old) or bool(new.pending or old.pending))
