"""Sessions by last activity. Unlike `Memory.sessions`, this leaves unarchived ones waiting, and says so."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import starmap
from typing import Any

from memory_store.codec import loads
from memory_store.errors import Unreadable
from memory_store.inspector.conditions import written
from memory_store.session.browse import matching, session_info
from memory_store.session.metadata import check_where
from memory_store.session.rules import parties_of
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_filter import SessionFilter
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores

_MOST_WAITING = 500
"""Of more unarchived sessions than this, or than the limit, the rest are listed as MongoDB has them."""
_AT_ONCE = 10


async def list_sessions(
    stores: Stores, wanted: SessionFilter, limit: int
) -> tuple[list[dict[str, Any]], bool]:
    """Those that pass the filter, and whether there are more. Only archived messages are looked into."""
    # Redis is read first, so that a session which is archived meanwhile is found in MongoDB.
    keys = await stores.live.unarchived(wanted.namespace, wanted.user.id if wanted.user else "")
    states = await _states(stores, keys[: max(limit, _MOST_WAITING)])
    docs = {doc.key: doc for doc in await matching(stores, wanted, "active", None, limit + 1)}
    known = {doc.key: doc for doc in await stores.sessions.listed(list(states))} if states else {}
    for key, state in states.items():
        doc = _as_archived(known.get(key, SessionDoc(key)), state)
        if key in docs or _passes(doc, wanted):
            docs[key] = doc
    latest = sorted(docs.values(), key=lambda doc: (doc.active, doc.key), reverse=True)
    return [_row(doc) | {"waiting": doc.key in states} for doc in latest[:limit]], len(latest) > limit


def _passes(doc: SessionDoc, wanted: SessionFilter) -> bool:
    """Whether a session that MongoDB has not listed belongs in the list, by what Redis adds to it."""
    return (
        not (wanted.mentions or wanted.speaker)
        and wanted.containing.lower() in f"{doc.id}\n{doc.owner}".lower()
        and (not wanted.user or doc.owner == wanted.user.id)
        and wanted.agent in ("", doc.agent)
        and (
            not wanted.metadata or {*wanted.metadata} <= {*check_where(wanted.namespace, loads(doc.metadata))}
        )
    )


def _row(doc: SessionDoc) -> dict[str, Any]:
    info = session_info(doc)
    return asdict(info) | {
        "metadata": list(starmap(written, info.metadata.items())),
        "is_group": doc.is_group,
    }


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
