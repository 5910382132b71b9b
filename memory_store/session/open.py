"""Opening sessions for a call that needs MongoDB as well as Redis."""

from contextlib import suppress

from memory_store.errors import Forbidden, Unreadable
from memory_store.names import Ref, UserRef
from memory_store.policy import policy_text, with_sticky
from memory_store.session.phases import is_ready, phase_of
from memory_store.session.private import numbered, private_after
from memory_store.session.rebuild import rebuild_for, with_claim
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import chosen_notes
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.races import Race
from memory_store.storage.redis.batch import Batch, rows_of
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores


async def open_session(
    stores: Stores, caller: Caller, *, history: bool = False, claim: bool = True
) -> tuple[SessionDoc, SessionState]:
    """The session in both stores, in agreement, if the caller may see it.

    With `claim`, a session that has no owner or no agent takes the caller's, and MongoDB records that.
    Browsing passes False.
    """
    key, claimant = caller.ref.key, caller if claim else caller.anonymous
    doc = await stores.sessions.get(key, history=history)
    caller.check(doc)
    state = await stores.live.state(key)
    if (
        state is None
        or not is_ready(state, claimant.user, claimant.agent)
        or phase_of(state, doc).needs_rebuild
        or (state.unsaved is not None and not doc.id and (claim or state.last))
    ):
        state = await rebuild_for(stores, claimant, saves_claim=claim)
        doc = await stores.sessions.get(key, history=history)
    if state.unsaved is not None and not doc.id:
        with_claim(doc, state)
    doc.user_memory.shown_notes = chosen_notes(doc, state)
    caller.check(state)
    # MongoDB learns of a policy only when an append that brought it is archived.
    standing_in = policy_text(caller.policy) if caller.policy and not state.last else ""
    doc.policy = with_sticky(state.policy or standing_in, doc.policy)
    return doc, state


def view_as(doc: SessionDoc, caller: Caller) -> None:
    """Fill in the owner and the agent that the session lacks with the caller's, in this copy only.

    A search from a session that nobody has claimed yet then still reaches the caller's own memory.
    """
    doc.namespace = caller.ref.namespace
    doc.owner, doc.agent = doc.owner or caller.user, doc.agent or caller.agent


async def open_transcript(stores: Stores, caller: Caller) -> Transcript:
    """The session's messages, archived or not. This claims nothing."""
    race = Race()
    while True:
        doc, seen = await open_session(stores, caller, claim=False)
        if not seen.oldest_pending:
            await _update_private(stores, doc, seen, [])
            return Transcript(stores, doc, seen.archived)
        pending = await stores.live.pending(caller.ref.key)
        # Since it was opened, the session may have left Redis, or an erasure may have taken messages.
        if pending and (pending.state.cached_at, pending.state.version) == (seen.cached_at, doc.version):
            archived = pending.state.archived
            await _update_private(stores, doc, pending.state, pending.batches)
            transcript = Transcript(stores, doc, archived, rows_of(pending.batches, archived))
            if not await _repeats_messages(transcript):
                return transcript
            await rebuild_for(stores, caller.anonymous)
        await race.lost()


async def _update_private(stores: Stores, doc: SessionDoc, state: SessionState, batches: list[Batch]) -> None:
    """Have the private ranges cover the unarchived appends, and those archived since `doc` was read."""
    latest = doc if state.archived <= doc.last_seq else await stores.sessions.get(doc.key)
    private = private_after(latest, numbered(batches, state.archived), state.policy, state.switched_at)
    doc.user_memory.private = private


async def _repeats_messages(transcript: Transcript) -> bool:
    """Whether Redis may have taken a retry of a deleted message for a new append, having lost its key."""
    doc = transcript.doc
    keyed = (
        {row.id: row.seq for row in transcript.pending if row.idempotency_hash}
        if doc.erasure.deleted_ranges
        else {}
    )
    places = await transcript.stores.messages.places(doc, list(keyed))
    return any(place.seq != keyed[name] for name, place in places.items())


async def transcripts_of(stores: Stores, user: UserRef) -> dict[str, Transcript]:
    """The sessions that the agent may search, by key. Of one that Redis can't read, what MongoDB has."""
    unarchived = await stores.live.unarchived(user.namespace, user.id)
    found = {
        doc.key: Transcript(stores, doc, doc.last_seq)
        for doc in await stores.sessions.of_user(user.shared.key)
    }
    for key, state in zip(unarchived, await stores.live.states(unarchived, skip_newer=True), strict=True):
        if state and (transcript := await open_unarchived(stores, user, key, state)):
            found[key] = transcript
    return {key: each for key, each in found.items() if is_searched(each.doc, user.agent)}


async def open_unarchived(stores: Stores, user: UserRef, key: str, state: SessionState) -> Transcript | None:
    """A session that Redis lists among the user's unarchived ones, if it is theirs and can be read."""
    # Redis takes an append to an expired session without knowing its owner.
    with suppress(Forbidden, Unreadable):
        if state.owner == user.id:
            transcript = await open_transcript(stores, Caller(Ref(key, user.namespace, state.id)))
            return transcript if transcript.doc.owner == user.id else None
    return None


def is_searched(doc: SessionDoc, agent: str) -> bool:
    with suppress(Unreadable):
        return doc.agent in ("", agent) and doc.current_policy.user_memory == "read_write"
    return False
