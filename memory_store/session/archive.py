"""Moving appends from Redis to MongoDB, for many sessions at once."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from memory_store.errors import Unreadable
from memory_store.messages.stored import StoredMessage
from memory_store.session.generations import purge_earlier_generations
from memory_store.session.phases import phase_of
from memory_store.session.private import numbered, private_changes
from memory_store.session.rebuild import SESSION_TTL, rebuild
from memory_store.session.reconcile import activity, identity
from memory_store.session.tally import with_rows
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.sessions import Advance
from memory_store.storage.mongo.usage import DAY
from memory_store.storage.races import Race
from memory_store.storage.redis.batch import rows_of
from memory_store.storage.redis.sessions import Pending
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores

_BYTES_AT_ONCE = 8 << 20
_SESSIONS_AT_ONCE = 250


@dataclass(slots=True)
class Archived:
    done: list[tuple[SessionDoc, SessionState, int]] = field(default_factory=list)
    """Each session as it was before, and how many of its messages have now left Redis."""
    out_of_sync: list[str] = field(default_factory=list)
    """Sessions on which the two stores disagree. `repair` them, then archive them again."""


async def archive(stores: Stores, keys: Sequence[str], ttl: float | None = None) -> Archived:
    """Archive the oldest appends of each session. Safe beside any other archiver, however late it is.

    `ttl` is a worker's setting. Without it, a session with nothing to archive keeps its time to expire, since
    no worker is due to correct that.
    """
    result = Archived()
    docs: dict[str, SessionDoc] = {}
    ready: list[Pending] = []
    if oldest := await stores.live.read_pending(keys, _BYTES_AT_ONCE):
        docs = await stores.sessions.for_archiving([pending.key for pending in oldest])
    for pending in oldest:
        state, doc = pending.state, docs[pending.key]
        doc.namespace = state.namespace  # a speaker's key is made from it, and a new document lacks it
        were_evicted = state.archived < state.last and not state.oldest_pending
        # Giving a stored session an agent takes a compare-and-set, which a rebuild has.
        has_new_agent = doc.stored and state.agent != doc.agent
        if not phase_of(state, doc).can_archive or has_new_agent or were_evicted:
            result.out_of_sync.append(pending.key)
        elif ttl or state.oldest_pending:
            ready.append(pending)

    rows = {p.key: rows_of(p.batches, p.state.archived) for p in ready}
    failed = (
        await stores.messages.insert([(docs[key], rows[key]) for key in rows])
        if any(rows.values())
        else set()
    )
    if advances := [
        _advance(p, docs[p.key], rows[p.key]) for p in ready if p.batches and p.key not in failed
    ]:
        failed |= await stores.sessions.advance(advances)
    ready = [pending for pending in ready if pending.key not in failed]
    for pending, dropped in zip(
        ready, await stores.live.acknowledge(ready, ttl or SESSION_TTL) if ready else [], strict=True
    ):
        if dropped:
            result.done.append((docs[pending.key], pending.state, len(rows[pending.key])))
        else:
            failed.add(pending.key)
    result.out_of_sync += failed
    return result


def _advance(pending: Pending, doc: SessionDoc, rows: Sequence[StoredMessage]) -> Advance:
    state, first, last = pending.state, pending.batches[0].dated, pending.batches[-1].received
    changes = identity(state, doc, state.owner, state.agent) | activity(
        doc, state.policy, state.encoding, first, last
    )
    changes |= private_changes(
        doc, numbered(pending.batches, state.archived), state.policy, state.switched_at
    )
    if state.calibration not in ("", doc.compaction.calibration):
        changes["calibration"] = state.calibration
    if doc.tally.through == state.archived:
        changes["tally"] = with_rows(doc.tally, rows)
    # An earlier release, a fork or `add_note` may have left older things here without saying how old.
    is_known = doc.oldest or not (doc.created or doc.last_seq)
    oldest = min(batch.dated for batch in pending.batches) if is_known else 1
    return Advance(doc, rows[-1].seq, last, oldest, Counter(row.received // DAY for row in rows), changes)


async def repair(stores: Stores, key: str) -> None:
    """Bring a session that is out of sync to where it can be archived."""
    await rebuild(stores, key, repair=True)
    # The session may have been deleted while its messages were on their way to MongoDB.
    await purge_earlier_generations(stores, await stores.sessions.get(key))


async def drain(stores: Stores, key: str) -> None:
    """Archive a session's appends so far, without a worker."""
    state = await stores.live.state(key)
    until = state.last_append if state else ""
    race = Race()
    while state and state.oldest_pending and state.oldest_pending <= until:
        if (await archive(stores, [key])).out_of_sync:
            await repair(stores, key)
            await race.lost()
        state = await stores.live.state(key)


async def drain_all(stores: Stores, keys: Sequence[str]) -> list[str]:
    """`drain` many sessions, in batches. Returns the keys of those that are damaged or of a newer release."""
    unreadable = []
    for start in range(0, len(keys), _SESSIONS_AT_ONCE):
        some = keys[start : start + _SESSIONS_AT_ONCE]
        with suppress(Unreadable):  # then each goes by itself
            await archive(stores, some)
        for key, state in zip(some, await stores.live.states(some, skip_newer=True), strict=True):
            try:
                if state is None:
                    await stores.live.pending(key)
                elif state.oldest_pending:
                    await drain(stores, key)
            except Unreadable:
                unreadable.append(key)
    return unreadable
