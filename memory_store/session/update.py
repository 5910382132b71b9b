"""`update_session`: a session's metadata and its agent change in one write to MongoDB, then in Redis."""

from memory_store.errors import InvalidInput
from memory_store.session.archive import drain
from memory_store.session.browse import SessionInfo, session_info
from memory_store.session.hand_over import hand_over
from memory_store.session.metadata import Metadata, metadata_changes
from memory_store.session.open import open_session
from memory_store.session.rebuild import show_change
from memory_store.session.reconcile import identity
from memory_store.session.rules import Caller
from memory_store.storage.mongo.connection import now
from memory_store.storage.races import Race
from memory_store.storage.stores import Stores


async def update_session(
    stores: Stores, caller: Caller, metadata: Metadata | None, agent: str
) -> SessionInfo:
    """`agent` is the session's agent from now on, as JSON text, or empty to keep the one it has."""
    if metadata is None and not agent:
        raise InvalidInput("give metadata or an agent_id")
    ref = caller.ref
    with Race(stores.sessions, ref.key) as race:
        while True:
            seen, state = await open_session(stores, caller)
            await drain(stores, ref.key)  # the appends so far were said to the former agent
            doc = await stores.sessions.get(ref.key, history=True)
            caller.check(doc)
            changes = metadata_changes(ref.namespace, doc.metadata, metadata or {})
            if agent not in ("", doc.agent):
                changes |= await hand_over(stores, doc, agent)
            if doc.created and not changes:
                return session_info(doc)
            changes |= identity(state, doc, state.owner, "" if agent else state.agent)
            changes["created"] = doc.created or now()
            if doc.generation == seen.generation and (saved := await stores.sessions.save(doc, changes)):
                break
            await race.lost()
    await show_change(stores, saved)
    if saved.agent != doc.agent and saved.owner and saved.last_seq:
        await stores.work.wake("profile", [ref.key])
    return session_info(saved)
