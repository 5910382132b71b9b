"""Deciding how what Redis holds of a session continues what MongoDB holds. No I/O.

Redis can't tell a new session from an expired one, nor know that it was restored from an older copy.
So unarchived messages are matched by id, never by seq, and those that remain are numbered anew.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from memory_store import ranges
from memory_store.codec import loads
from memory_store.formats import cost_of
from memory_store.messages.speakers import as_sent
from memory_store.names import GROUP, UserRef
from memory_store.policy import stored_policy
from memory_store.session.phases import Phase, phase_of
from memory_store.session.rules import parties_of
from memory_store.storage.mongo.changes import (
    SessionChanges,
)
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.messages import Place
from memory_store.storage.redis.batch import Batch, message_id, rows_of
from memory_store.storage.redis.state import SessionState


@dataclass(slots=True)
class Reconciled:
    owner: str
    agent: str
    policy: str
    encoding: str
    archived: int
    batches: list[Batch]
    """The appends that are still to be archived."""
    renumbered: bool
    """Whether they differ from those in Redis, or follow another seq."""
    deleted: list[Batch]
    """Appends from before the session was deleted."""
    refused: list[Batch]
    """Appends by another user than the owner, or for another agent."""
    appended_again: list[str]
    """Ids of erased messages that were appended again, under a freed idempotency key."""
    stored: list[tuple[int, Batch]]
    """Appends that leave Redis because MongoDB has them already, each with its first seq there."""


def reconcile(
    state: SessionState,
    batches: list[Batch],
    doc: SessionDoc,
    top: int,
    known: Mapping[str, Place],
    *,
    repair: bool,
) -> Reconciled:
    """`top` is MongoDB's highest seq, and `known` the pending messages that it already has.

    Without `repair`, known messages that sit at their expected seqs are left to the worker that is
    just archiving them.
    """
    same = phase_of(state, doc) is not Phase.DELETED
    deleted = [] if same else [batch for batch in batches if batch.received <= doc.erasure.deleted]
    alive = batches[len(deleted) :]
    owner, agent = parties_of(state, doc)
    is_handed_over = follows_hand_over(state, doc)

    def is_theirs(batch: Batch) -> bool:
        return batch.user in ("", owner) and (is_handed_over or batch.agent in ("", agent))

    if not same or not all(map(is_theirs, alive)):
        # Redis may have taken them from an append that doesn't stay.
        owner, agent = _first_claims(doc, alive)
    refused = [batch for batch in alive if not is_theirs(batch)]
    alive = [batch for batch in alive if is_theirs(batch)]
    # The policy in Redis counts only if it came with appends that stay.
    policy = doc.policy_after(state.policy if (same or alive) and not (refused or state.policy_fixed) else "")
    encoding = doc.encoding or state.encoding

    rows = rows_of(alive, state.archived)
    found = [(row, known[row.id]) for row in rows if row.id in known]
    appended_again = {
        row.id
        for row, (seq, erased) in found
        if row.idempotency_hash
        and 0 < erased < row.received
        and not ranges.touch(doc.erasure.deleted_ranges, seq, seq)
    }
    highest = max((place.seq for _, place in found), default=0)
    in_order = (
        same
        and not (repair or refused)
        and all(batch.encoding == encoding for batch in alive)
        and all(p.seq == row.seq and not ranges.touch(doc.erasure.erased, p.seq, p.seq) for row, p in found)
        and top <= max(state.archived, highest)
    )
    if in_order:
        return Reconciled(owner, agent, policy, encoding, state.archived, alive, False, [], [], [], [])
    stored = {row.id for row, _ in found} - appended_again
    rest = [_counted(batch.without(stored), encoding) for batch in alive]
    archived = max(top, highest, state.archived if same else 0)
    rest = [batch for batch in rest if batch.messages]
    firsts = ((message_id(batch.id, batch.messages[0][0]), batch) for batch in alive if batch.messages)
    placed = [(known[name].seq, batch) for name, batch in firsts if name in stored]
    return Reconciled(
        owner, agent, policy, encoding, archived, rest, True, deleted, refused, sorted(appended_again), placed
    )


def follows_hand_over(state: SessionState, doc: SessionDoc) -> bool:
    """Whether Redis, if it has another agent than MongoDB, has a former one.

    The appends that it took for that agent came before it learned of the hand-over, and so they stay.
    """
    return state.verified and state.generation == doc.generation and bool(doc.user_memory.hand_overs)


def _first_claims(doc: SessionDoc, batches: list[Batch]) -> tuple[str, str]:
    owner, agent = doc.owner, doc.agent
    for batch in batches:
        if batch.user in ("", owner or batch.user) and batch.agent in ("", agent or batch.agent):
            owner, agent = owner or batch.user, agent or batch.agent
    return owner, agent


def _counted(batch: Batch, encoding: str) -> Batch:
    if batch.encoding == encoding:
        return batch
    messages = [
        (i, kind, cost_of(as_sent(loads(text), batch.speaker), encoding), text)
        for i, kind, _, text in batch.messages
    ]
    return replace(batch, encoding=encoding, messages=messages)


def identity(state: SessionState, doc: SessionDoc, owner: str, agent: str) -> SessionChanges:
    """The names that the document still lacks."""
    changes: SessionChanges = {} if doc.id else {"namespace": state.namespace, "id": state.id}
    if owner and not doc.owner:
        changes |= {"owner": owner, "user": None if owner == GROUP else UserRef(state.namespace, owner).key}
    if agent and not doc.agent:
        changes |= {"agent": agent}
        if doc.owner_ref and doc.last_seq:  # what all agents have learned from it becomes this agent's alone
            changes |= {
                "former_scopes": [*doc.erasure.former_scopes, UserRef(state.namespace, doc.owner)],
                "chore_at": 1,
            }
    return changes


def activity(doc: SessionDoc, policy: str, encoding: str, first: int, active: int) -> SessionChanges:
    """What the document learns from appends with stamps from `first` to `active`."""
    changes: SessionChanges = {} if doc.last_seq else {"created": doc.created or first, "encoding": encoding}
    policy = doc.policy_after(policy)
    if policy != doc.policy and not doc.fixed_policy:
        changes["policy"] = policy
    expires = expiry(policy, active)
    return changes if expires == doc.expires else changes | {"expires": expires}


def expiry(policy: str, active: int) -> int | None:
    retention = stored_policy(policy).retention
    return None if retention is None else active + int(retention.total_seconds() * 1e6)
