"""The archiving job: fast, over many sessions, and the one place that decides what else is due."""

import asyncio
import time
from contextlib import suppress

from memory_store.context.calibration import calibrated
from memory_store.errors import Damaged, Unavailable
from memory_store.policy import stored_policy
from memory_store.session.archive import Archived, archive, repair
from memory_store.session.rebuild import rebuild, rebuild_for
from memory_store.session.rules import Caller
from memory_store.storage.redis.keys import Queue
from memory_worker.jobs.base import AGAIN, DONE, Services, failed, is_outage
from memory_worker.runtime import metrics
from memory_worker.runtime.leases import Outcome

_REBUILDS_AT_ONCE = 8


async def archive_sessions(services: Services, keys: list[str]) -> dict[str, Outcome]:
    started = time.monotonic()
    try:
        result = await archive(services.stores, keys, services.settings.session_ttl)
        metrics.record_archived(sum(count for _, _, count in result.done))
        await _wake_later_work(services, result)
    except Exception as error:
        if len(keys) > 1 and not await is_outage(services.stores, error, started):
            # One session may be the cause: halve the batch until it stands alone.
            first = await archive_sessions(services, keys[: len(keys) // 2])
            return first | await archive_sessions(services, keys[len(keys) // 2 :])
        if isinstance(error, Damaged) and await _recover(services, keys[0]):
            return {keys[0]: AGAIN}
        return dict.fromkeys(keys, await failed(services, "archive", keys[0], error))

    outcomes = dict.fromkeys(keys, DONE)
    for doc, state, count in result.done:
        if state.archived + count < state.last:
            outcomes[doc.key] = AGAIN
    slots = asyncio.Semaphore(_REBUILDS_AT_ONCE)

    async def refresh(key: str, out_of_sync: bool) -> None:
        async with slots:
            try:
                await (repair(services.stores, key) if out_of_sync else rebuild(services.stores, key))
                outcomes[key] = AGAIN
            except Exception as error:
                outcomes[key] = await failed(services, "archive", key, error)

    outdated = [doc.key for doc, state, _ in result.done if state.policy_changed]
    await asyncio.gather(
        *(refresh(key, out_of_sync=True) for key in result.out_of_sync),
        *(refresh(key, out_of_sync=False) for key in outdated),
    )
    return outcomes


async def _recover(services: Services, key: str) -> bool:
    """Rebuild a session whose state is damaged. Only one that MongoDB knows has ids to rebuild it under."""
    stores = services.stores
    with suppress(Unavailable):
        if not await stores.live.state(key) and (doc := await stores.sessions.get(key)).id:
            return bool(await rebuild_for(stores, Caller(doc.ref)))
    return False


async def _wake_later_work(services: Services, result: Archived) -> None:
    due: dict[Queue, list[str]] = {"compact": [], "index": [], "profile": []}
    for doc, state, count in result.done:
        policy, archived = stored_policy(state.policy), state.archived + count
        if state.load.due(calibrated(policy, state.calibration)):
            due["compact"].append(doc.key)
        if doc.indexed < archived:
            due["index"].append(doc.key)
        # Also for a session that only reads its owner's notes: the job has it catch up once it is idle.
        if state.owner and policy.strategy != "window" and doc.user_memory.profiled < archived:
            due["profile"].append(doc.key)
    for queue, keys in due.items():
        await services.stores.work.wake(queue, keys, services.delay(queue))
