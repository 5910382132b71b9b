"""What a group may know of a speaker, and what a request to forget covers there."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from memory_store import ranges
from memory_store.codec import loads
from memory_store.errors import Unreadable
from memory_store.messages.stored import StoredMessage
from memory_store.names import UserRef, sibling_key
from memory_store.notes.blocklist import hashed_terms
from memory_store.notes.forgetting import Covered
from memory_store.notes.record import Note, Source
from memory_store.notes.speakers import as_own, in_group
from memory_store.session.groups import groups_of, said_by
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.races import a_few_at_once
from memory_store.storage.stores import Stores


async def said_here(stores: Stores, doc: SessionDoc, speaker: UserRef, *, inherited: bool) -> list[Note]:
    """The speaker's notes that rest on this group alone. No other part of their record may reach a group.

    Such a note was written by a reading of the group, which is never shown anything else of the speaker.
    With `inherited`, a fork also has those from the messages that it was copied with.
    """
    reach = {each.key: each.last for each in doc.fork.lineage if inherited} | {doc.key: doc.last_seq}

    def is_here(source: Source) -> bool:
        last = reach.get(sibling_key(doc.namespace, source.session_id), 0)
        return source.last <= last and not ranges.touch(doc.erasure.erased, source.first, source.last)

    found: dict[str, Note] = {}
    for scope in speaker.visible:
        record = (await stores.users.resident(scope.key, lambda _: reach)).notes()
        # One that was only said again, perhaps elsewhere, is still true.
        repeated = (note for note in record.history if note.status == "replaced" and not note.until)
        notes = [
            n for n in (*repeated, *record.notes) if n.speaker and n.sources and all(map(is_here, n.sources))
        ]
        ended = {note.id for note in record.history if note.until}
        found |= {note.text: note for note in notes if note.replaced_by not in ended}
    current = {"status": "current", "ended": None, "replaced_by": None}
    return [in_group(note).model_copy(update=current) for note in found.values()]


async def readable_groups(stores: Stores, user: UserRef) -> list[SessionDoc]:
    """The groups that the user has spoken in, with their ended notes, less any that is unreadable."""

    async def group(key: str) -> SessionDoc | None:
        with suppress(Unreadable):
            (doc := await stores.sessions.get(key, history=True)).notes()
            return doc
        return None

    found = await a_few_at_once(await groups_of(stores, user), group)
    return [doc for doc in found.values() if doc and doc.is_group]


def notes_on(doc: SessionDoc, user: UserRef) -> list[Note]:
    """Those of a group's notes that are this speaker's, as their own record would have them."""
    return [as_own(note) for note in doc.notes().all_notes if note.speaker_id == loads(user.id)]


async def covered_in(stores: Stores, doc: SessionDoc, user: UserRef, covered: Covered) -> Covered | None:
    """A user's request to forget, narrowed to their own messages in a group. None if it covers nothing.

    What another speaker has said on the same subject stays.
    """

    def saying_it(rows: list[StoredMessage]) -> list[int]:
        return [
            row.seq
            for row in rows
            if covered.subject.withholds(row.said, row.seq, row.content.role, hashed_terms(row.content.whole))
        ]

    seqs: list[int] = []
    async for rows in said_by(stores, doc, user):
        seqs += await asyncio.to_thread(saying_it, rows)
    ids = covered.ids & {note.id for note in doc.notes().all_notes}
    if not (seqs or ids):
        return None
    subject = replace(covered.subject, only=frozenset(seqs))

    def is_meant(note: Note) -> bool:
        return note.id not in covered.spared and subject.covers(as_own(note))

    return Covered(subject, is_meant, ids, spared=covered.spared)
