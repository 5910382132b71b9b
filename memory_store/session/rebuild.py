"""Bringing a session in Redis up to date with MongoDB.

This one step restores an expired session, shows a new summary or pin, applies an erasure, and mends
a Redis that came back older. It reads both stores and commits to Redis by compare-and-set.
"""

from memory_store import ranges
from memory_store.codec import loads
from memory_store.errors import Unavailable
from memory_store.names import owner_ref
from memory_store.policy import stored_policy
from memory_store.session.prebuild import notes_to_copy, prebuild
from memory_store.session.reconcile import (
    Reconciled,
    activity,
    identity,
    reconcile,
    same_generation,
)
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.redis.batch import rows_of
from memory_store.storage.redis.sessions import EMPTY_TTL, Pending, Publication
from memory_store.storage.redis.state import State, trim_point
from memory_store.storage.stores import Stores
from memory_store.tokens import load_tokenizer

SESSION_TTL = 86_400.0
"""Seconds for which an idle session stays in Redis, until a worker applies its own setting."""
_TRIES = 50


def is_ready(state: State, caller: Caller) -> bool:
    """Whether the caller can use this state without asking MongoDB."""
    return state["checked"] and (state["adopted"] if state["owner"] else not caller.user)


async def rebuild_for(stores: Stores, caller: Caller) -> State:
    """Publish a session whether or not Redis holds it."""
    encoding = (caller.policy or stored_policy(None)).encoding
    for _ in range(_TRIES):
        held = await stores.live.hold(caller.ref, encoding, caller.user)
        state = await _attempt(stores, caller.ref.key, held, caller, repair=False, wake=True)
        # A rival publish began with the same state and so is no older than this call.
        state = state or await _rival(stores, caller.ref.key, held)
        if state and is_ready(state, caller):
            return state
    raise _contended()


async def rebuild(stores: Stores, key: str, *, repair: bool = False, wake: bool = True) -> State | None:
    """Publish a session if Redis holds it. With `wake`, a worker then looks at what is due for it."""
    for _ in range(_TRIES):
        held = await stores.live.state(key)
        if held is None:
            return None
        if state := await _attempt(stores, key, held, None, repair=repair, wake=wake):
            return state
    raise _contended()


async def _rival(stores: Stores, key: str, held: State) -> State | None:
    state = await stores.live.state(key)
    return state if state and state["born"] == held["born"] and state["build"] > held["build"] else None


def _contended() -> Unavailable:
    return Unavailable("too many concurrent changes to one session: try again")


async def _attempt(
    stores: Stores, key: str, held: State, caller: Caller | None, *, repair: bool, wake: bool
) -> State | None:
    doc = await stores.sessions.get(key)
    top = await stores.messages.last_seq(doc)
    # Read after `top`, so that MongoDB is ahead of this only if Redis has lost something.
    pending = await stores.live.pending(key)
    if pending is None or (pending.state["born"], pending.state["build"]) != (held["born"], held["build"]):
        return None
    state = pending.state
    ids = [row.id for row in rows_of(pending.batches, 0)]
    known = await stores.messages.places(doc, ids) if ids and top else {}
    await load_tokenizer(doc.encoding or state["encoding"])
    found = reconcile(state, pending.batches, doc, top, known, repair=repair)

    misled = {"owner": found.owner} if state["owner"] not in ("", found.owner) else {}
    misled |= {"encoding": found.encoding} if found.encoding != state["encoding"] else {}
    if misled:
        # First stop appends that rest on the wrong owner or encoding, or they could outrun every publish.
        await stores.live.amend(key, {"born": state["born"], "build": state["build"]}, misled)
        return None

    lost = (top + 1, held["archived"] if same_generation(held, doc) else 0)
    saved = await _record(stores, doc, pending, found, lost)
    if saved is None:
        return None
    return await _commit(stores, saved, pending, found, caller, wake)


async def _record(
    stores: Stores, doc: SessionDoc, pending: Pending, found: Reconciled, lost: ranges.Range
) -> SessionDoc | None:
    """Write what MongoDB must know before Redis changes. None if the document changed meanwhile."""
    state = pending.state
    for batch in found.refused:
        user = owner_ref(state["namespace"], batch.user).key
        await stores.refused.add(doc.key, state["id"], user, rows_of([batch], 0))
    if found.reborn:
        await stores.messages.remove_tombstones(doc, found.reborn)

    changes: dict[str, object] = {}
    if found.owner and doc.copies is None:
        user_doc = await stores.users.get(owner_ref(state["namespace"], found.owner).key)
        # Recorded before their text is read, so that an erasure of one of them finds this session.
        changes["copies"] = notes_to_copy(user_doc, loads(state["id"]))
    if lost[0] <= lost[1]:  # MongoDB is the one that came back older
        changes |= {"erased": ranges.merge([*doc.erased, lost]), "last_seq": lost[1]}
    kept = sum(len(batch.messages) for batch in (*found.batches, *found.deleted, *found.refused))
    if (found.archived > doc.last_seq and found.renumbered) or kept < state["last"] - state["archived"]:
        # Messages that another writer stored are about to leave Redis. A read can see them before they
        # are journaled; they are once this later write is.
        active = max(int(state["active"]), doc.active, 1)
        changes |= activity(doc, found.policy, found.encoding, active, active)
        changes |= {"last_seq": found.archived, "active": active}
    if not changes:
        return doc
    return await stores.sessions.save(doc, changes | identity(state, doc, found.owner))


async def _commit(
    stores: Stores, doc: SessionDoc, pending: Pending, found: Reconciled, caller: Caller | None, wake: bool
) -> State | None:
    state = pending.state
    transcript = Transcript(stores, doc, found.archived, rows_of(found.batches, found.archived))
    stand_in = caller and not found.policy and not transcript.last and caller.policy
    policy = stand_in or stored_policy(found.policy)
    built = await prebuild(transcript, policy, found.encoding)
    load = built.load
    folded = [state["tokens"] - load.tokens, state["rounds"] - load.rounds, transcript.last - load.messages]
    plan = Publication(
        key=doc.key,
        expect={"born": state["born"], "build": state["build"], "owner": state["owner"]},
        set={
            "owner": found.owner,
            "policy": found.policy,
            "fixed": bool(doc.fixed_policy),
            "checked": True,
            "adopted": bool(found.owner),
            "stale": False,
            "life": doc.generation,
            "revision": doc.revision,
            "version": doc.version,
            "build": state["build"] + 1,
            "trim_at": trim_point(state["tokens"], sum(built.window.costs), policy.max_tokens),
            "marks": [load.pinned, load.memory, *folded],
        },
        seen_policy=state["policy"],
        upto=state["last"],
        cut=built.window.cut,
        ttl=int((SESSION_TTL if transcript.last else EMPTY_TTL) * 1000),
        wake=wake and transcript.last > 0,
        drop=caller is None and not same_generation(state, doc) and not doc.id,
    )
    plan.expect["encoding"] = found.encoding
    batches = []
    if found.renumbered:
        batches = [batch.encode() for batch in found.batches]
        plan.expect["archived"] = state["archived"]
        plan.set |= {"archived": found.archived, "numbering": state["numbering"] + 1}
        plan.shift = transcript.last - state["last"]
        plan.replaced = len(pending.batches)
        plan.messages = len(transcript.pending) - (state["last"] - state["archived"])
        plan.bytes = sum(map(len, batches)) - pending.bytes
    freed = [batch.idempotency_hash for batch in (*found.deleted, *found.refused) if batch.idempotency_hash]
    return await stores.live.publish(
        plan, built.header.encode(found.encoding), built.window.encode(), batches, freed
    )
