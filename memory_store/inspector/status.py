"""What the page asks every few seconds: what waits for a worker, and whether anything has changed."""

import time
from typing import Any

from memory_store.codec import dumps, hash_id
from memory_store.policy import stored_policy
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores


async def status_of(stores: Stores, key: str, state: SessionState | None) -> dict[str, Any]:
    """From Redis alone."""
    unarchived = state.last - state.archived if state else 0
    # Only archiving puts a session in the queue for compaction, so until then its load decides.
    overfull = bool(state and unarchived and state.load.due(stored_policy(state.policy)))
    failure = await stores.work.last_failure(key)
    return {
        "has_worker": await stores.work.has_worker(),
        "unarchived": unarchived,
        "lag": max(time.time() - int(state.oldest_pending) / 1e6, 0) if state and state.oldest_pending else 0,
        "summary_due": overfull or await stores.work.is_queued("compact", key),
        "last_error": failure.cause if failure else None,
    }


async def stamp_of(stores: Stores, key: str, state: SessionState | None) -> str | None:
    """SessionChanges whenever a snapshot would. None if there is no such session."""
    doc = await stores.sessions.get(key)
    if not (doc.id or (state and state.last)):
        return None
    scopes = doc.owner_ref.visible if doc.owner_ref else []
    users = [(await stores.users.get(scope.key)).revision for scope in scopes]
    live = state and (state.cached_at, state.build, state.last, state.cut, state.policy)
    return hash_id(
        dumps(
            [
                live,
                doc.generation,
                doc.revision,
                doc.user_memory.profiled,
                doc.indexed,
                doc.compaction.usage,
                users,
            ]
        )
    )
