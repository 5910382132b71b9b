"""Opening a session for a call that needs MongoDB as well as Redis."""

from contextlib import suppress

from memory_store.errors import Forbidden, Unavailable
from memory_store.names import Ref
from memory_store.session.rebuild import is_ready, rebuild_for
from memory_store.session.reconcile import is_behind
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.session.unarchived import unarchived_sessions
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.redis.batch import rows_of
from memory_store.storage.redis.state import State
from memory_store.storage.stores import Stores


async def open_session(stores: Stores, caller: Caller, *, history: bool = False) -> tuple[SessionDoc, State]:
    """The session in both stores, in agreement, if the caller may see it."""
    key = caller.ref.key
    doc = await stores.sessions.get(key, history=history)
    caller.check(doc.owner)
    state = await stores.live.state(key)
    if state is None or not is_ready(state, caller) or is_behind(state, doc):
        state = await rebuild_for(stores, caller)
        doc = await stores.sessions.get(key, history=history)
    caller.check(state["owner"])
    return doc, state


async def open_transcript(stores: Stores, caller: Caller) -> Transcript:
    for _ in range(10):
        doc, seen = await open_session(stores, caller)
        if not seen["oldest"]:
            return Transcript(stores, doc, seen["archived"])
        pending = await stores.live.pending(caller.ref.key)
        if pending and (pending.state["born"], pending.state["version"]) == (seen["born"], doc.version):
            archived = pending.state["archived"]
            return Transcript(stores, doc, archived, rows_of(pending.batches, archived))
    raise Unavailable("too many concurrent changes to one session: try again")


async def transcripts_of(stores: Stores, user: Ref) -> dict[str, Transcript]:
    """All of a user's sessions, by key."""
    keys = await unarchived_sessions(stores, user.namespace, user.id)
    found = {
        doc.key: Transcript(stores, doc, doc.last_seq) for doc in await stores.sessions.of_user(user.key)
    }
    for key, state in zip(keys, await stores.live.states(keys), strict=True):
        # Redis takes an append to an expired session without knowing its owner.
        with suppress(Forbidden):
            if state and state["owner"] == user.id:
                transcript = await open_transcript(stores, Caller(Ref(key, user.namespace, state["id"])))
                if transcript.doc.owner == user.id:
                    found[key] = transcript
    return found
