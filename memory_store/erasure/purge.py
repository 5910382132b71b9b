"""The second half of an erasure: removing every copy of what has been journaled as erased.

Each step can be repeated, and the journal entry stays until all are done, so a worker can finish what
a caller began.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from memory_store import ranges
from memory_store.errors import Unreadable
from memory_store.names import GROUP, UserRef, sibling_key
from memory_store.notes import erase
from memory_store.notes.record import Note, Record, Source
from memory_store.session.bulk import outdate_headers
from memory_store.session.generations import purge_earlier_generations
from memory_store.session.private import FOREVER
from memory_store.session.rebuild import rebuild
from memory_store.session.tally import current_tally
from memory_store.storage.mongo.changes import (
    RecordChanges,
    UserChanges,
    record_fields,
)
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.mongo.segments import is_stale
from memory_store.storage.races import a_few_at_once
from memory_store.storage.redis.sessions import Deleted
from memory_store.storage.stores import Stores

TAKEOVER = 3_000_000
"""Microseconds after which a worker finishes an erasure."""
SECOND_LOOK = 120_000_000
"""Microseconds after which a worker looks again, for what a paused worker wrote after the erasure."""
_EVERYTHING = [(0, 2**62)]


async def finish_erasure(stores: Stores, key: str) -> None:
    await rebuild(stores, key)
    doc = await stores.sessions.get(key)
    if doc.erasure.former_owners and not doc.id:  # for its places in the queues
        await discard_deleted(stores, [doc])
    erased = ranges.merge(doc.erasure.unpurged)
    if erased:
        await current_tally(stores, doc)
    if erased and doc.is_group:  # first, since `delete_user` finds the group again only while it has the text
        speakers = await stores.note_sources.drawing_on(doc, erased)
        await a_few_at_once(speakers, lambda user: _forget_sources(stores, user, {key}, erased))
    while found := await stores.messages.having("kind", doc, erased):
        await stores.messages.tombstone(doc, [name for name, _ in found], await stores.live.stamp(key))
    rewound = [
        part
        for span in erased
        for part in ranges.subtract(span, ranges.within(doc.erasure.deleted_ranges, *span))
    ]
    while found := await stores.messages.having("idempotency_hash", doc, rewound):
        await stores.live.free({key: {idempotency_hash for _, idempotency_hash in found if idempotency_hash}})
        await stores.messages.forget_keys(doc, [name for name, _ in found])
    if erased:
        infos = await stores.segments.infos([key])
        await stores.segments.remove(
            [info for info in infos if is_stale(info, doc.generation, doc.erasure.erased)]
        )
        await stores.work.wake("index", [key])
    for scope in doc.scopes if erased else ():
        await _forget_sources(stores, scope, {key}, erased, was_read=erased[0][0] <= doc.user_memory.profiled)
    await purge_deleted(stores, [doc])


async def discard_deleted(stores: Stores, docs: Sequence[SessionDoc]) -> None:
    """Take deleted sessions out of Redis. One that has been used again since is rebuilt instead."""
    for key in await stores.live.discard(
        [Deleted(doc.key, doc.generation, doc.erasure.deleted) for doc in docs]
    ):
        await rebuild(stores, key)


async def purge_deleted(stores: Stores, docs: Sequence[SessionDoc]) -> None:
    """Remove what is left of the sessions' earlier generations, and clear their journals."""
    await _forget_groups(stores, docs)
    await purge_earlier_generations(stores, *docs)
    scopes: defaultdict[UserRef, set[str]] = defaultdict(set)
    owners: defaultdict[str, set[str]] = defaultdict(set)
    for doc in docs:
        for user in (UserRef(*each) for each in doc.erasure.former_owners if each.owner not in ("", GROUP)):
            scopes[user].add(doc.key)
            owners[user.key].add(doc.key)
        for scope in doc.erasure.former_scopes:
            scopes[scope].add(doc.key)
    await stores.refused.remove("session", [doc.key for doc in docs if doc.erasure.former_owners])
    await a_few_at_once(scopes, lambda user: _forget_sources(stores, user, scopes[user], _EVERYTHING))
    # A fork skips the messages that were read in its parent. The parent is gone, so read it from the start.
    for fork in await stores.sessions.forks_of(owners):
        await stores.sessions.unread(fork, 0)
        await stores.work.wake("profile", [fork])
    purged = [
        doc for doc in docs if doc.erasure.unpurged or doc.erasure.former_owners or doc.erasure.former_scopes
    ]
    await stores.sessions.clear_journals(purged, now() + SECOND_LOOK)
    keys = {doc.key for doc in purged}
    looked_again = [doc for doc in docs if doc.key not in keys and (doc.chore_at or now()) < now()]
    await stores.sessions.clear_journals(looked_again, None)


async def _forget_groups(stores: Stores, docs: Sequence[SessionDoc]) -> None:
    """Take the notes that came from deleted groups out of their speakers' records."""
    namespaces = {
        doc.key: each.namespace for doc in docs for each in doc.erasure.former_owners if each.owner == GROUP
    }
    if not namespaces:
        return
    generations = {doc.key: doc.generation for doc in docs if doc.key in namespaces}
    groups: defaultdict[UserRef, set[str]] = defaultdict(set)
    for user, key in await stores.note_sources.of_deleted(generations):
        groups[user].add(key)
    await a_few_at_once(groups, lambda user: _forget_sources(stores, user, groups[user], _EVERYTHING))
    await stores.note_sources.remove_deleted(generations)
    for key, namespace in namespaces.items():
        for fork in await stores.sessions.descendants(namespace, key):
            await stores.sessions.unread(fork, 0)
            await stores.work.wake("profile", [fork])


async def _forget_sources(
    stores: Stores, user: UserRef, keys: set[str], erased: Sequence[ranges.Range], *, was_read: bool = True
) -> None:
    def drawn_in(record: Record) -> list[Note]:
        return erase.drawn_from(record, lambda name: sibling_key(user.namespace, name) in keys, erased)

    def tags(record: Record) -> set[str]:
        """The pages with notes from these sessions, and with those that such notes replaced."""
        return keys | {note.id for note in drawn_in(record)}

    def decide(doc: UserDoc) -> UserChanges:
        record = doc.notes()
        drawn = drawn_in(record)
        unread = dict(doc.unread)
        for note in drawn:
            for source in note.sources:
                session = sibling_key(user.namespace, source.session_id)
                # The session's own record says where its summary is taken up again. It need only be woken.
                seq = FOREVER if note.in_account and note.origin == "llm" else source.first - 1
                unread[session] = min(unread.get(session, seq), seq)
        ids = {note.id for note in drawn}
        return {
            **removal_journal(doc, ids, was_read=was_read),
            **record_fields(erase.without(record, ids, revive=True)),
            "unread": unread,
        }

    await remove_from_sessions(stores, await stores.users.edit_some(user.key, decide, tags))
    # An agent's note may have words from a shared one.
    for key in [] if user.agent else await stores.users.of_agents(user.key):
        with suppress(Unreadable):
            await remove_from_sessions(stores, await stores.users.edit_some(key, decide, tags))
    await stores.user_stamps.announce_to_searches(user.shared.key)

    def is_erased(source: Source) -> bool:
        is_session = sibling_key(user.namespace, source.session_id) in keys
        return is_session and ranges.touch(erased, source.first, source.last)

    for key in await stores.sessions.borrowers(keys):
        with suppress(Unreadable):
            await remove_borrowed(stores, key, is_erased)


async def remove_borrowed(stores: Stores, key: str, is_erased: Callable[[Source], bool]) -> None:
    """Take out of a session's record the notes that have words from erased messages of other sessions."""

    def decide(doc: SessionDoc) -> RecordChanges | None:
        record = doc.notes()
        after = erase.without_borrowed(record, is_erased)
        return None if after is record else record_fields(after)

    await stores.sessions.edit(key, decide)
    await rebuild(stores, key)


def removal_journal(doc: UserDoc, note_ids: set[str], *, was_read: bool = True) -> UserChanges:
    """The journal entry for removing notes of a user. It also makes jobs in flight discard their work.

    A note that the record has dropped can't be traced, and sessions may still show it. So all dropped notes
    go too, unless what is erased was never read for notes.
    """
    changes: UserChanges = {"erasures": doc.erasures + 1}
    if note_ids or (was_read and doc.dropped):
        forgotten = sorted({*doc.forgotten, *doc.dropped, *note_ids})
        changes |= {"forgotten": forgotten, "dropped": None, "chore_at": now() + TAKEOVER}
    return changes


async def erase_from_user(stores: Stores, key: str, decide: Callable[[UserDoc], UserChanges | None]) -> None:
    user = await stores.users.edit(key, decide, heavy=True)
    await remove_from_sessions(stores, user)
    await stores.user_stamps.announce_to_searches(user.user or key)


async def remove_from_sessions(stores: Stores, user: UserDoc) -> None:
    """Stop the user's sessions from showing removed notes, and have the notes' other sources read again.

    The cost does not grow with the sessions: beyond the last used, a worker takes the text out of Redis.
    """
    if not user.forgotten:
        return
    await stores.users.pages.remove_unlisted(user)  # in case whoever replaced them has died
    outdated = await outdate_headers(stores, user.user or user.key)
    for key, seq in user.unread.items():
        await stores.sessions.unread(key, seq)
    await stores.work.wake("profile", list(user.unread))

    def done(doc: UserDoc) -> UserChanges | None:
        if (doc.forgotten, doc.unread) != (user.forgotten, user.unread):
            return None
        chore_at = doc.chore_at if doc.deleting else now() if outdated.has_more else None
        latest = max(doc.removed_at, outdated.stamp)
        return {"forgotten": None, "unread": None, "removed_at": latest, "chore_at": chore_at}

    await stores.users.edit_some(user.key, done)
