"""Handing a session over to another agent.

The transcript goes with the session, and what the former agent knows of the user stays with that agent. The
session's `hand_overs` say to whom each message was said, and so in whose record its notes belong.
"""

from functools import partial

from memory_store import ranges
from memory_store.names import UserRef, sibling_key
from memory_store.notes.erase import roll_back, without
from memory_store.notes.record import Record
from memory_store.session.private import FOREVER
from memory_store.storage.mongo.changes import SessionChanges, record_fields
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_parts import HandOver
from memory_store.storage.stores import Stores


async def hand_over(stores: Stores, doc: SessionDoc, agent: str) -> SessionChanges:
    """The changes that give the session to the agent. `doc` must have been read with its history."""
    record = doc.notes()
    by_llm = {note.id for note in record.all_notes if note.origin == "llm"}
    if by_llm and await _knows_more(stores, doc):
        # The LLM was shown the agent's private notes, and may have repeated them in any words.
        record = without(roll_back(record, [(1, 1)]), by_llm, revive=True)
    hand_overs = doc.user_memory.hand_overs
    if not hand_overs or doc.handed_over < doc.last_seq:
        hand_overs = [*hand_overs, HandOver(doc.agent, doc.last_seq)]
    changes: SessionChanges = {"agent": agent, "hand_overs": hand_overs}
    # A new step voids a reading that is under way, which was shown those notes too.
    return {**changes, **record_fields(_stepped(record))}


async def _knows_more(stores: Stores, doc: SessionDoc) -> bool:
    """Whether the session's agent has, or may have had, a private note that isn't from this session alone."""
    if not (doc.agent and doc.owner_ref):
        return False
    private = await stores.users.get(doc.owner_ref.key, history=True)
    return bool(private.removed_at or private.forgotten) or any(
        {sibling_key(doc.namespace, source.session_id) for source in note.sources} != {doc.key}
        for note in private.notes().all_notes
    )


async def stop_reading_for(stores: Stores, user: UserRef) -> None:
    """Keep what a user said to an agent, in the sessions that it has handed over, out of their notes.

    Those sessions outlast the agent's record, which they would otherwise fill again.
    """

    def decide(spoken: ranges.Merged, doc: SessionDoc) -> SessionChanges | None:
        private, first = list(doc.user_memory.private), 1
        for agent, last in doc.user_memory.hand_overs:
            if agent == user.agent:
                private += ranges.within(spoken, first, last)
            first = last + 1
        if ranges.merge(private) == ranges.merge(doc.user_memory.private):
            return None
        changes: SessionChanges = {"private": ranges.merge(private)}
        return {**changes, **record_fields(_stepped(doc.notes()))}

    for key in await stores.sessions.handed_over_by(user.shared.key, user.agent):
        await stores.sessions.edit(key, partial(decide, [(1, FOREVER)]))
    for key in await stores.messages.groups_of(user.shared.key):
        if (group := await stores.sessions.get(key)).handed_over:
            seqs = await stores.messages.of_speaker(group, user.shared.key)
            await stores.sessions.edit(key, partial(decide, ranges.of(seqs.values())))


def _stepped(record: Record) -> Record:
    return record.model_copy(update={"step": record.step + 1})
