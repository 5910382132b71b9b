"""Sessions by last activity. Unlike `Memory.sessions`, this leaves unarchived ones waiting, and says so."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from memory_store.codec import dumps
from memory_store.errors import Unreadable
from memory_store.names import UserRef
from memory_store.session.browse import session_info
from memory_store.session.rules import parties_of
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_filter import SessionFilter
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores

_MOST_WAITING = 500
"""Of more unarchived sessions than this, or than the limit, the rest are listed as MongoDB has them."""
_AT_ONCE = 10


async def list_sessions(
    stores: Stores, namespace: str, user: UserRef | None, part: str, limit: int
) -> tuple[list[dict[str, Any]], bool]:
    """Those with `part` in their id or their owner's, and whether there are more."""
    # Redis is read first, so that a session which is archived meanwhile is found in MongoDB.
    keys = await stores.live.unarchived(namespace, user.id if user else "")
    most = max(limit, _MOST_WAITING)
    states = await _states(stores, keys[:most])
    part = dumps(part)[1:-1]
    page = await stores.sessions.page(
        SessionFilter(namespace, user, containing=part), "active", None, limit + 1
    )
    docs = {doc.key: doc for doc in page}
    known = {doc.key: doc for doc in await stores.sessions.listed(list(states))} if states else {}
    for key, state in states.items():
        doc = _as_archived(known.get(key, SessionDoc(key)), state)
        if part.lower() in f"{doc.id}\n{doc.owner}".lower() and (not user or doc.owner == user.id):
            docs[key] = doc
    latest = sorted(docs.values(), key=lambda doc: (doc.active, doc.key), reverse=True)
    rows = [asdict(session_info(doc)) | {"waiting": doc.key in states} for doc in latest[:limit]]
    return rows, len(latest) > limit


async def _states(stores: Stores, keys: list[str]) -> dict[str, SessionState]:
    """Of those sessions that still have unarchived messages."""
    found = {}

    async def read(key: str) -> None:
        with suppress(Unreadable):
            if (state := await stores.live.state(key)) and state.oldest_pending:
                found[key] = state

    for start in range(0, len(keys), _AT_ONCE):
        await asyncio.gather(*map(read, keys[start : start + _AT_ONCE]))
    return found


def _as_archived(doc: SessionDoc, state: SessionState) -> SessionDoc:
    """What a listing would read once the session's appends are archived."""
    owner, agent = parties_of(state, doc)
    return replace(
        doc,
        id=state.id,
        owner=owner,
        agent=agent,
        created=doc.created or int(state.oldest_pending),
        active=max(doc.active, int(state.last_append)),
        last_seq=state.last if state.verified else doc.last_seq + state.last - state.archived,
    )
