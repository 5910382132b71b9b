"""What every job is given, and how it reports."""

import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from memory_settings import Settings
from memory_store.errors import Unavailable
from memory_store.search.embedders.protocol import Embedder
from memory_store.storage.redis.keys import Queue
from memory_store.storage.redis.work import Failure
from memory_store.storage.stores import Stores
from memory_worker.runtime.health import check
from memory_worker.runtime.intervals import Intervals
from memory_worker.runtime.leases import Outcome
from memory_worker.runtime.logs import cause_of
from memory_worker.summarizers import Summarizers

log = structlog.get_logger()

DONE = Outcome()
AGAIN = Outcome(again_in=0)
"""More is due. The session goes to the back of the queue, so that a long one holds up no other."""

_BACKOFF_GROWTH: dict[Queue, int] = {"archive": 4, "compact": 120, "index": 120, "profile": 120}
"""The longest wait between tries, as a multiple of the first. By default that is 2 s or a minute."""
_SLOW_FAILURE = 2.5
"""Seconds. A call that took longer to fail timed out on a store, so its session is not the cause."""


@dataclass(slots=True)
class Services:
    stores: Stores
    settings: Settings
    summarizers: Summarizers
    embedder: Embedder | None
    intervals: Intervals

    def delay(self, queue: Queue) -> float:
        """Seconds from new messages to the job."""
        return {"index": self.intervals.index_delay, "profile": self.settings.idle_after}.get(queue, 0.0)


SessionJob = Callable[[Services, str], Awaitable[Outcome]]
"""Does one step of work on the session with this key. Whatever it raises is a failure, and backs off."""


async def is_outage(stores: Stores, error: Exception, started: float) -> bool:
    """Whether work that began at this monotonic time would have failed for any session."""
    if type(error) is not Unavailable:
        return False
    return time.monotonic() - started > _SLOW_FAILURE or any((await check(stores)).errors.values())


async def failed(services: Services, queue: Queue, key: str, error: Exception) -> Outcome:
    """Log a failure, and say when to retry: with exponential backoff, and not before its `retry_after`."""
    before = await services.stores.work.failure(queue, key)
    now, cause = time.time(), cause_of(error)
    tries, since = (before.tries + 1, before.since) if before else (1, now)
    growth = min(2 ** min(tries - 1, 10), _BACKOFF_GROWTH[queue])
    wait = services.intervals.first_retry * growth * random.uniform(0.75, 1)
    wait = max(wait, min(getattr(error, "retry_after", None) or 0, 3600))
    log.warning("job_failed", job=queue, session=key, tries=tries, retry_in=round(wait, 2), cause=cause)
    return Outcome(wait, Failure(tries, now, cause, since))
