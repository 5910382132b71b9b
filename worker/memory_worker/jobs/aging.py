"""The job that applies each namespace's `max_age`."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

from memory_store.erasure.aging import Age, age_session, age_user
from memory_store.storage.mongo.sessions import Sessions
from memory_store.storage.mongo.users import Users
from memory_store.storage.races import a_few_at_once
from memory_store.storage.stores import Stores
from memory_worker.jobs.base import is_outage, log
from memory_worker.runtime.logs import cause_of

_PAGE = 100
_NAMESPACES_A_QUERY = 100
_TURN = 30.0
"""Seconds after which a run ends. The next one finds what is left."""
_AFTER_FAILURE = 60_000_000
"""Microseconds until the next try, so that documents which always fail don't hide the others."""


class _Kind(NamedTuple):
    name: str
    collection: Sessions | Users
    erase: Callable[[Stores, str, Age], Awaitable[None]]


async def erase_aged(stores: Stores) -> None:
    kinds = _Kind("user", stores.users, age_user), _Kind("session", stores.sessions, age_session)
    deadline, has_more = time.monotonic() + _TURN, True
    while has_more and time.monotonic() < deadline and (limits := await stores.namespaces.limits("max_age")):
        now = await stores.live.stamp()
        cutoffs = {namespace: now - limit for namespace, limit in limits.items()}
        has_more = any([await _take_turns(stores, kind, dict(cutoffs)) for kind in kinds])


async def _take_turns(stores: Stores, kind: _Kind, cutoffs: dict[str, int]) -> bool:
    """Give each namespace up to a page, so that a large one holds up no other. Says whether more are due."""
    has_more = False
    while asked := dict(islice(cutoffs.items(), _NAMESPACES_A_QUERY)):
        due = await kind.collection.aged(asked, _PAGE)
        await a_few_at_once(due, partial(_erase, stores, kind))
        has_more |= len(due) == _PAGE
        for namespace in {namespace for _, namespace in due} if len(due) == _PAGE else asked:
            del cutoffs[namespace]
    return has_more


async def _erase(stores: Stores, kind: _Kind, due: tuple[str, str]) -> None:
    (key, namespace), started, age = due, time.monotonic(), None
    try:
        # Read again, since the limit may have been lifted while earlier documents had their turn.
        if limit := (await stores.namespaces.get(namespace)).max_age:
            age = Age(limit, await stores.live.stamp(key))
            await kind.erase(stores, key, age)
    except Exception as error:
        if await is_outage(stores, error, started):
            raise
        log.error("chore_failed", **{kind.name: key}, cause=cause_of(error))
        if age:
            await kind.collection.look_again(key, age.cutoff + _AFTER_FAILURE)
