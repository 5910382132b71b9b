"""Forking: a new session that starts as a copy of another.

The copy's document is written first, with its owner and its last seq. So its messages never stand without an
owner, an append to it is numbered after them, and a worker can finish the copying if the caller dies.
"""

from dataclasses import replace

from memory_store import ranges
from memory_store.codec import loads, printable
from memory_store.erasure.erase import delete_session, erase_messages
from memory_store.errors import Conflict, InvalidInput
from memory_store.messages.stored import StoredMessage
from memory_store.notes.erase import roll_back
from memory_store.session.archive import drain
from memory_store.session.generations import purge_earlier_generations
from memory_store.session.metadata import metadata_changes
from memory_store.session.open import open_session
from memory_store.session.private import private_in_fork
from memory_store.session.rebuild import rebuild, rebuild_for
from memory_store.session.reconcile import expiry
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.changes import (
    SessionChanges,
    record_fields,
)
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_parts import (
    Ancestor,
)
from memory_store.storage.stores import Stores

_TAKEOVER = 30_000_000
"""Microseconds after which a worker finishes the copying."""
_ROWS, _BYTES = 1000, 8 << 20
"""The most in one write."""


async def fork(stores: Stores, caller: Caller, target: Caller, before: str | None) -> None:
    key = target.ref.key
    if key == caller.ref.key:
        raise InvalidInput("new_session_id must differ from session_id")
    await open_session(stores, caller)
    await drain(stores, caller.ref.key)
    source = await stores.sessions.get(caller.ref.key, history=True)
    caller.check(source)
    if not source.created:
        raise InvalidInput("there is no such session to fork")
    last = source.last_seq
    if before is not None:
        if not (place := (await stores.messages.places(source, [printable(before)])).get(before)):
            raise InvalidInput(f"the session has no message with id {before!a}; nothing was copied")
        last = min(place.seq - 1, last)
    lineage = [each._replace(last=min(each.last, last)) for each in source.fork.lineage]
    lineage.append(Ancestor(source.key, source.generation, last))
    hand_overs = [each._replace(last=min(each.last, last)) for each in source.user_memory.hand_overs]
    _, state = await open_session(stores, Caller(target.ref))
    started = await stores.live.stamp(key)  # retention counts from it, so it comes from the stores' clock

    def decide(doc: SessionDoc) -> SessionChanges | None:
        if doc.fork.lineage == lineage and state.last <= last:  # the same call again
            return None
        if (
            state.last
            or doc.created
            or doc.owner not in ("", source.owner)
            or doc.agent not in ("", source.agent)
        ):
            raise Conflict("a session with the id new_session_id exists; nothing was copied")
        copy: SessionChanges = {
            "owner": source.owner or None,
            "user": source.user,
            "agent": source.agent or None,
            "policy": source.policy or None,
            "fixed_policy": source.fixed_policy or None,
            "encoding": source.encoding or None,
            "calibration": source.compaction.calibration or None,
            "pins": source.pins or None,
            "namespace": target.ref.namespace,
            "id": target.ref.id,
            "created": started,
            "active": started,
            "expires": expiry(source.policy_after(), started),
            "oldest": None,
            "last_seq": last,
            "erased": [(first, min(end, last)) for first, end in source.erasure.erased if first <= last],
            "profiled": last,  # the source is read for the owner's notes, and once is enough
            "private": private_in_fork(source, last),
            "hand_overs": hand_overs or None,
            "borrowed_from": source.user_memory.borrowed_from or None,
            "lineage": lineage,
            "copying": True,
            "chore_at": now() + _TAKEOVER,
        }
        copy |= metadata_changes(source.namespace, doc.metadata, loads(source.metadata))
        return {**copy, **record_fields(roll_back(source.notes(), [(last + 1, 2**62)]))}

    await stores.sessions.edit(key, decide)
    await finish_fork(stores, key)
    if not (await stores.sessions.get(key)).fork.lineage:
        raise Conflict("the session was deleted while it was being forked; nothing was copied")
    await rebuild_for(stores, target)


async def finish_fork(stores: Stores, key: str) -> None:
    """Copy the messages, if that is still to be done. It is safe beside another caller of this."""
    doc = await stores.sessions.get(key)
    if not doc.fork.copying:
        return
    source_key, generation, last = doc.fork.lineage[-1]
    source = await stores.sessions.get(source_key)
    copied: list[int] = []
    rows: list[StoredMessage] = []
    size = 0
    async for row in Transcript(stores, source, last if source.generation == generation else 0).scan(1, last):
        rows.append(replace(row, idempotency_hash=None))
        copied.append(row.seq)
        if (size := size + len(row.json)) > _BYTES or len(rows) == _ROWS:
            await _store(stores, doc, rows)
            rows, size = [], 0
    await _store(stores, doc, rows)

    source = await stores.sessions.get(source_key)
    if source.generation != generation or source.erasure.pending_delete:
        if (latest := await stores.sessions.get(key)).fork.copying and latest.generation == doc.generation:
            await delete_session(stores, key)  # or an erasure of the user could miss it
        return
    if doc.is_group:  # the erasure of a speaker may have looked for their groups before these were copied
        own = Transcript(stores, doc, last)
        spans = ranges.within(source.erasure.erased, 1, last)
        if ids := [row.id for span in spans async for row in own.scan(*span)]:
            await erase_messages(stores, Caller(doc.ref), ids, and_later=False)

    def decide(now: SessionDoc) -> SessionChanges | None:
        if now.generation != doc.generation or not now.fork.copying:
            return None
        done: SessionChanges = {"copying": None, "chore_at": now.chore_at if now.erasure.unpurged else None}
        # Messages that were erased from the source before they were copied.
        if missing := ranges.subtract((1, last), [*ranges.of(copied), *now.erasure.erased]):
            return {
                **done,
                "erased": ranges.merge([*now.erasure.erased, *missing]),
                **record_fields(roll_back(now.notes(), missing)),
            }
        return done

    await purge_earlier_generations(stores, await stores.sessions.edit(key, decide))
    # A segment that was built meanwhile would lack messages.
    await stores.segments.remove(await stores.segments.infos([key]))
    await rebuild(stores, key)
    await stores.work.wake("index", [key])
    await stores.work.wake("compact", [key])


async def _store(stores: Stores, doc: SessionDoc, rows: list[StoredMessage]) -> None:
    while rows and await stores.messages.insert([(doc, rows)]):
        # Someone else is copying too, or began to and died.
        stored = await stores.messages.places(doc, [row.id for row in rows])
        rest = [row for row in rows if row.id not in stored]
        if len(rest) == len(rows):
            raise Conflict("another message has taken a seq of the fork")
        rows = rest
