"""Bringing a session in Redis up to date with MongoDB.

This one step brings back an expired or damaged session, shows a new summary or pin, applies an erasure, and
corrects a store that came back older. It reads both stores and commits to Redis by compare-and-set.
"""

import asyncio
from collections import Counter

from memory_store import ranges
from memory_store.context.calibration import calibrated
from memory_store.context.window import LARGE_WINDOW
from memory_store.json_size import is_small
from memory_store.messages.stored import microseconds
from memory_store.names import UserRef, user_key
from memory_store.session.phases import Phase, is_ready, phase_of
from memory_store.session.prebuild import prebuild
from memory_store.session.private import private_changes
from memory_store.session.reconcile import Reconciled, activity, follows_hand_over, identity, reconcile
from memory_store.session.rules import Caller, policy_for
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import chosen_notes, notes_to_show, showing
from memory_store.storage.mongo.changes import (
    SessionChanges,
)
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.messages import Place
from memory_store.storage.mongo.usage import DAY
from memory_store.storage.races import Race
from memory_store.storage.redis.batch import rows_of
from memory_store.storage.redis.rebuild import Rebuild
from memory_store.storage.redis.sessions import EMPTY_TTL, Pending
from memory_store.storage.redis.state import Seen, SessionState, stored_fields, trim_point
from memory_store.storage.stores import Stores
from memory_store.tokens import load_tokenizer

SESSION_TTL = 86_400.0
"""Seconds for which an idle session stays in Redis, until a worker applies its own setting."""
REBUILT_AHEAD = 8
"""Sessions that a change to their owner's notes rebuilds at once. Others are rebuilt by their next read."""


async def rebuild_for(stores: Stores, caller: Caller, *, saves_claim: bool = False) -> SessionState:
    """Rebuild a session that a caller wants, whether or not Redis holds it.

    An empty session gets a document only with `saves_claim`. Otherwise its owner and agent expire with it.
    """
    key = caller.ref.key
    await load_tokenizer(caller.default_policy.encoding)  # no state may get an encoding that can't be loaded
    with Race(stores, "rebuild", key) as race:
        while True:
            seen = await stores.live.ensure_state(
                caller.ref, caller.default_policy.encoding, caller.user, caller.agent
            )
            state = await _attempt(
                stores, key, seen, caller, repair=False, wake=True, saves_claim=saves_claim
            )
            if state is None:
                # A rebuild that won the race began with the same state, and so is no older than this call.
                other = await stores.live.state(key)
                state = (
                    other
                    if other and other.cached_at == seen.cached_at and other.build > seen.build
                    else None
                )
            is_saved = state and (state.unsaved is None or not saves_claim)
            if state and is_saved and is_ready(state, caller.user, caller.agent):
                return state
            await race.lost()


async def rebuild(
    stores: Stores, key: str, *, repair: bool = False, wake: bool = True, newest_notes: bool = False
) -> SessionState | None:
    """Rebuild a session if Redis holds it. With `wake`, a worker then looks at what is due for it.

    It takes up its owner's newest notes if it showed none yet, or with `newest_notes`.
    """
    first = seen = await stores.live.state(key)
    wanted: SessionDoc | None = None
    with Race(stores, "rebuild", key) as race:
        while seen and first:
            # Of many callers at once, one rebuilds for all.
            if wanted and not seen.same_build(first) and _shows(seen, wanted):
                if wake and seen.last:
                    await stores.work.wake("archive", [key])
                return seen
            if state := await _attempt(
                stores, key, seen, None, repair=repair, wake=wake, newest_notes=newest_notes
            ):
                return state
            await race.lost()
            if not (wanted or repair):
                doc = await stores.sessions.get(key)
                user = doc.owner_ref if newest_notes else None
                if not user or await notes_to_show(stores, user, doc) == doc.user_memory.shown_notes:
                    wanted = doc
            seen = await stores.live.state(key)
    return None


async def show_change(stores: Stores, doc: SessionDoc) -> None:
    """Call this after saving a change to a session that bears on who may search it."""
    if not await rebuild(stores, doc.key) and doc.user:  # it has left Redis meanwhile
        await stores.user_stamps.announce_to_searches(doc.user)


def _shows(state: SessionState, doc: SessionDoc) -> bool:
    """Whether the state was built from this revision of the document, or a later one."""
    return is_ready(state, "") and not state.policy_changed and not phase_of(state, doc).needs_rebuild


async def _attempt(
    stores: Stores,
    key: str,
    seen: SessionState,
    caller: Caller | None,
    *,
    repair: bool,
    wake: bool,
    newest_notes: bool = False,
    saves_claim: bool = False,
) -> SessionState | None:
    """The new state, or None if either store changed meanwhile."""
    # The stamps are read before MongoDB, so that a removal which this attempt misses has a later stamp.
    doc = None if seen.owner else await stores.sessions.get(key)
    user = user_key(seen.namespace, doc.owner if doc else seen.owner)
    stamps = await stores.user_stamps.stamps(user, key) if user else None
    doc = doc if doc and not user else await stores.sessions.get(key)
    top = await stores.messages.last_seq(doc)
    # Read after `top`, so that MongoDB is ahead of this only if Redis has lost something.
    pending = await stores.live.pending(key)
    if pending is None or not pending.state.same_build(seen):
        return None
    state = pending.state
    if top and not doc.stored:
        # A worker died before it stored the document, whose format would tell if the messages are older.
        await stores.sessions.migrator.run_hooks({"_id": key, "format": 1, "encoding": state.encoding})
    ids = [row.id for row in rows_of(pending.batches, 0)]
    known = await _places(stores, doc, ids) if top else {}
    await load_tokenizer(doc.encoding or state.encoding)
    found = reconcile(state, pending.batches, doc, top, known, repair=repair)

    is_other_owner = state.owner not in ("", found.owner) or user != user_key(state.namespace, found.owner)
    corrections = {"owner": found.owner} if is_other_owner else {}
    # After a hand-over the agent changes together with the header, which has the former one's notes.
    if state.agent not in ("", found.agent) and not follows_hand_over(state, doc):
        corrections["agent"] = found.agent
    corrections |= {"encoding": found.encoding} if found.encoding != state.encoding else {}
    if corrections:
        # First stop appends that rest on the wrong owner, agent or encoding: they could outrun rebuilds.
        await stores.live.amend(key, state, **corrections)
        return None

    # Seqs that Redis saw archived, and that a MongoDB restored from a backup no longer has.
    lost = (top + 1, 0 if phase_of(seen, doc) is Phase.DELETED else seen.archived)
    newest_notes = newest_notes or not state.has_user_notes or state.agent != found.agent
    shown, stamps_seen = chosen_notes(doc, state), None
    if stamps:
        stamps_seen = Seen(stamps.removed, stamps.added, stamps.learned)
        if newest_notes or shown is None or state.wants_newest_notes(stamps):
            shown = await notes_to_show(stores, UserRef(state.namespace, found.owner, found.agent), doc)
        elif state.seen:
            stamps_seen = state.seen._replace(removed=stamps.removed)
    users_fields = stored_fields(user=user or None, seen=stamps_seen and list(stamps_seen), unsaved=None)
    if (found.owner or found.agent) and not (saves_claim or doc.id or state.last or found.archived):
        saved: SessionDoc | None = with_claim(doc, state)
        doc.user_memory.shown_notes, users_fields["unsaved"] = shown, " ".join(shown or ())
    else:
        saved = await _write_to_mongo(stores, doc, state, found, lost, shown if stamps else None)
    return await _write_to_redis(stores, saved, pending, found, caller, wake, users_fields) if saved else None


async def _places(stores: Stores, doc: SessionDoc, ids: list[str]) -> dict[str, Place]:
    """Where MongoDB has these pending messages, which are in order.

    Beside an insert, a lookup may find a message and miss an earlier one, which would then be numbered after
    it. Inserts keep the order, so a second lookup finds those.
    """
    known = await stores.messages.places(doc, ids)
    last = max((index for index, name in enumerate(ids) if name in known), default=0)
    return known | await stores.messages.places(doc, [name for name in ids[:last] if name not in known])


def with_claim(doc: SessionDoc, state: SessionState) -> SessionDoc:
    """Fill in the names of a session that only Redis knows, in this copy of its document."""
    doc.namespace, doc.id, doc.owner, doc.agent = state.namespace, state.id, state.owner, state.agent
    doc.user = user_key(state.namespace, state.owner) or None
    return doc


async def _write_to_mongo(
    stores: Stores,
    doc: SessionDoc,
    state: SessionState,
    found: Reconciled,
    lost: ranges.Range,
    shown_notes: list[str] | None,
) -> SessionDoc | None:
    """Write what MongoDB must know before Redis changes. None if the document changed meanwhile."""
    for batch in found.refused:
        user = UserRef(state.namespace, batch.speaker or batch.user or found.owner).key
        await stores.refused.add(doc.key, state.id, user, rows_of([batch], 0))
    if found.appended_again:
        await stores.messages.remove_tombstones(doc, found.appended_again)

    changes: SessionChanges = {}
    if any(batch.dated < batch.received for batch in found.refused):
        changes["oldest"] = 1  # `max_age` may be due for them sooner than for the rest
    used: Counter[int] = Counter()
    if shown_notes is not None:
        changes |= showing(doc, shown_notes)
    if lost[0] <= lost[1]:
        changes |= {"erased": ranges.merge([*doc.erasure.erased, lost]), "last_seq": lost[1]}
    kept = sum(len(batch.messages) for batch in (*found.batches, *found.deleted, *found.refused))
    if (found.archived > doc.last_seq and found.renumbered) or kept < state.last - state.archived:
        # Messages that another writer stored are about to leave Redis. A read can see them before they
        # are journaled; they are once this later write is.
        active = max(int(state.last_append), doc.active, 1)
        changes |= activity(doc, found.policy, found.encoding, active, active)
        changes |= {"last_seq": found.archived, "active": active, "oldest": 1}
        if found.archived > doc.last_seq and lost[0] > lost[1]:  # in the place of that writer's `advance`
            days = {r.seq: r.received // DAY for seq, each in found.stored for r in rows_of([each], seq - 1)}
            used.update(days.get(seq, active // DAY) for seq in range(doc.last_seq + 1, found.archived + 1))
        changes |= private_changes(doc, found.stored, found.policy, state.switched_at)
    if not changes and found.agent == doc.agent:
        return doc
    changes |= identity(state, doc, found.owner, found.agent)
    return await stores.sessions.save_used(doc, changes, state.namespace, used)


async def _write_to_redis(
    stores: Stores,
    doc: SessionDoc,
    pending: Pending,
    found: Reconciled,
    caller: Caller | None,
    wake: bool,
    users_fields: dict[str, object],
) -> SessionState | None:
    state = pending.state
    transcript = Transcript(stores, doc, found.archived, rows_of(found.batches, found.archived))
    policy = policy_for(found.policy, transcript.last, caller)
    calibration = (
        "" if phase_of(state, doc) is Phase.DELETED else state.calibration
    ) or doc.compaction.calibration
    built = await prebuild(transcript, calibrated(policy, calibration), found.encoding)
    load = built.load
    folded = [state.tokens - load.tokens, state.rounds - load.rounds, transcript.last - load.messages]
    plan = Rebuild(
        key=doc.key,
        expect=stored_fields(
            cached_at=state.cached_at,
            build=state.build,
            owner=state.owner,
            agent=state.agent,
            encoding=found.encoding,
        ),
        set=stored_fields(
            owner=found.owner,
            agent=found.agent,
            hides_user_notes=policy.user_memory == "off",
            policy=found.policy,
            policy_fixed=bool(doc.fixed_policy),
            policy_changed=False,
            verified=True,
            has_user_notes=bool(found.owner),
            generation=doc.generation,
            revision=doc.revision,
            version=doc.version,
            build=state.build + 1,
            trim_at=trim_point(state.tokens, sum(built.window.costs), policy.max_tokens),
            baseline=[load.pinned, load.memory, *folded],
        )
        | users_fields,
        seen_policy=state.policy,
        seen_append=state.last_append,
        seen_calibration=state.calibration,
        calibration=calibration,
        upto=state.last,
        cut=built.window.cut,
        ttl=int((SESSION_TTL if transcript.last else EMPTY_TTL) * 1000),
        wake=wake and transcript.last > 0,
        drop=caller is None and phase_of(state, doc) is Phase.DELETED and not doc.id,
    )
    if policy.timestamps and (said := await transcript.said_before(transcript.last + 1)):
        plan.said = str(microseconds(said))
    if state.listed_version != doc.version:
        plan.set |= stored_fields(listed_version=doc.version)
        plan.deleted = await stores.messages.deleted_with_keys(doc)
    batches = []
    if found.renumbered:
        batches = [batch.encode() for batch in found.batches]
        plan.expect |= stored_fields(archived=state.archived)
        plan.set |= stored_fields(archived=found.archived, numbering=state.numbering + 1)
        plan.shift = transcript.last - state.last
        plan.replaced = len(pending.batches)
        plan.messages = len(transcript.pending) - (state.last - state.archived)
        plan.bytes = sum(map(len, batches)) - state.pending_bytes
    freed = [batch.idempotency_hash for batch in (*found.deleted, *found.refused) if batch.idempotency_hash]
    header = built.header.encode(found.encoding)
    encode = built.window.encode
    lines = encode() if is_small(built.window.messages, LARGE_WINDOW) else await asyncio.to_thread(encode)
    return await stores.live.rebuild(plan, header, lines, batches, freed)
