"""The second half of an erasure: removing every copy of what has been journaled as erased.

Each step can be repeated, and the journal entry stays until all are done, so a worker can finish what
a caller began.
"""

from collections.abc import Callable, Sequence

from memory_store import ranges
from memory_store.flows.publish import publish
from memory_store.mongo_store.connection import now
from memory_store.mongo_store.documents import SessionDoc, UserDoc, record_fields
from memory_store.mongo_store.versioned import Changes
from memory_store.names import Ref, owner_ref, sibling_key
from memory_store.notes import forget
from memory_store.search.tiling import is_stale
from memory_store.stores import Stores

TAKEOVER = 3_000_000
"""Microseconds after which a worker finishes an erasure."""
SECOND_LOOK = 120_000_000
"""Microseconds after which a worker looks again, for what a dying worker wrote late."""
_EVERYTHING = [(0, 2**62)]


async def finish_erasure(stores: Stores, key: str) -> None:
    await publish(stores, key)
    doc = await stores.sessions.get(key)
    erased = ranges.merge(doc.unpurged)
    await purge_earlier_lives(stores, doc)
    for first, last in erased:
        while found := await stores.messages.having("kind", doc, first, last):
            await stores.messages.entomb(doc, [name for name, _ in found], await stores.live.stamp())
    rewound = [part for span in erased for part in ranges.subtract(span, doc.struck)]
    for first, last in rewound:
        while found := await stores.messages.having("once", doc, first, last):
            await stores.live.free(key, sorted({once for _, once in found if once}))
            await stores.messages.forget_keys(doc, [name for name, _ in found])
    if erased:
        heads = await stores.segments.heads([key])
        await stores.segments.remove([head for head in heads if is_stale(head, doc.life, doc.erased)])
        await stores.work.wake("index", [key])
    if erased and doc.owner_ref:
        await _forget_sources(stores, doc.owner_ref, key, erased)
    for namespace, owner in doc.former_owners:
        await stores.refused.remove("session", key)
        if owner:
            await _forget_sources(stores, owner_ref(namespace, owner), key, _EVERYTHING)
    again = now() + SECOND_LOOK if erased or doc.former_owners else None
    # A newer erasure has a newer version, and its own caller clears the journal for both.
    done: Changes = {"unpurged": [], "former_owners": [], "chore_at": again}
    if erased or doc.former_owners or (doc.chore_at or now()) < now():
        await stores.sessions.mark(key, {"version": doc.version}, done)


async def purge_earlier_lives(stores: Stores, doc: SessionDoc) -> None:
    if doc.life:
        await stores.segments.remove_earlier_lives(doc.key, doc.life)
    while doc.life and (found := await stores.messages.of_earlier_lives(doc)):
        await stores.live.free(doc.key, sorted({once for _, once in found if once}))
        await stores.messages.remove(doc, [name for name, _ in found])


async def _forget_sources(stores: Stores, user: Ref, key: str, erased: Sequence[ranges.Range]) -> None:
    def decide(doc: UserDoc) -> Changes:
        record = doc.notes()
        drawn = forget.drawn_from(record, lambda name: sibling_key(user.namespace, name) == key, erased)
        unread = dict(doc.unread)
        for source in (source for note in drawn for source in note.sources):
            session = sibling_key(user.namespace, source.session_id)
            unread[session] = min(unread.get(session, source.first), source.first - 1)
        ids = {note.id for note in drawn}
        return (
            forgetting(doc, ids)
            | record_fields(forget.without(record, ids, revive=True))
            | {"unread": unread}
        )

    await erase_from_user(stores, user.key, decide)


def forgetting(doc: UserDoc, note_ids: set[str]) -> dict[str, object]:
    """The journal entry for removing notes of a user. It also voids what jobs in flight have read."""
    changes: dict[str, object] = {"erasures": doc.erasures + 1}
    if note_ids:
        changes |= {"forgotten": sorted({*doc.forgotten, *note_ids}), "chore_at": now() + TAKEOVER}
    return changes


async def erase_from_user(stores: Stores, key: str, decide: Callable[[UserDoc], Changes | None]) -> None:
    await remove_copies(stores, await stores.users.edit(key, decide))


async def remove_copies(stores: Stores, user: UserDoc) -> None:
    """Take removed notes out of the user's sessions, and have their other sources read again."""
    if not user.forgotten:
        return
    for key in await stores.sessions.outdate_copies(user.key, user.forgotten):
        await publish(stores, key)
    for key, seq in user.unread.items():
        await stores.sessions.unread(key, seq)
    await stores.work.wake("profile", list(user.unread))

    def done(doc: UserDoc) -> Changes | None:
        if (doc.forgotten, doc.unread) != (user.forgotten, user.unread):
            return None
        return {"forgotten": None, "unread": None} | ({} if doc.deleting else {"chore_at": None})

    await stores.users.edit(user.key, done)
