"""Running a job under its lease."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from memory_store.errors import MemoryStoreError
from memory_store.storage.redis.keys import Queue
from memory_worker import metrics
from memory_worker.jobs.archive import archive_sessions
from memory_worker.jobs.base import AGAIN, Services, failed, log
from memory_worker.jobs.leases import Leases, Outcome
from memory_worker.jobs.registry import SESSION_JOBS, delay_of
from memory_worker.logs import cause_of


async def run_leased(
    services: Services, queue: Queue, keys: list[str], token: str, hand_back: "asyncio.Future[None]"
) -> None:
    """Do the work, renewing the lease meanwhile, and release the sessions. `hand_back` cuts it short."""
    leases, lease = Leases(services.stores.redis), services.settings.lease
    started, ended_well = time.monotonic(), False
    task = asyncio.create_task(_work(services, queue, keys))
    either: list[asyncio.Future[Any]] = [task, hand_back]
    try:
        while not task.done() and not hand_back.done():
            done, _ = await asyncio.wait(either, timeout=lease / 3, return_when=asyncio.FIRST_COMPLETED)
            with suppress(MemoryStoreError):
                # Archiving goes on regardless: it clears up what it stored for a since deleted session.
                if not done and not await leases.renew(queue, keys, token, lease) and queue != "archive":
                    log.warning("lease_lost", job=queue, session=keys[0])
                    return
        outcomes = task.result() if task.done() else dict.fromkeys(keys, AGAIN)
        task.cancel()
        await leases.release(queue, outcomes, token, delay_of(queue, services.settings))
        ended_well = not any(outcome.failure for outcome in outcomes.values())
    except Exception as error:  # Redis is away: the lease runs out, and the work is claimed again
        log.warning("job_abandoned", job=queue, session=keys[0], cause=cause_of(error))
    finally:
        task.cancel()
        seconds = time.monotonic() - started
        metrics.record_job(queue, seconds, failed=not ended_well)
        log.debug("job_ended", job=queue, sessions=len(keys), seconds=round(seconds, 4))


async def _work(services: Services, queue: Queue, keys: list[str]) -> dict[str, Outcome]:
    if queue == "archive":
        return await archive_sessions(services, keys)
    (key,) = keys
    try:
        return {key: await SESSION_JOBS[queue](services, key)}
    except Exception as error:
        return {key: await failed(services, queue, key, error)}
