"""Every job that arq runs, by name."""

from collections.abc import Awaitable, Callable

from memory_settings import Settings
from memory_store.storage.redis.keys import Queue
from memory_worker.jobs.base import Services, SessionJob
from memory_worker.jobs.compact import compact_session
from memory_worker.jobs.index import index_session, wake_outdated
from memory_worker.jobs.profile import profile_session
from memory_worker.jobs.sweep import catch_up, do_chores

SESSION_JOBS: dict[Queue, SessionJob] = {
    "compact": compact_session,
    "index": index_session,
    "profile": profile_session,
}
PERIODIC_JOBS: dict[str, Callable[[Services], Awaitable[None]]] = {
    "sweep": lambda services: catch_up(services.stores),
    "chores": lambda services: do_chores(services.stores),
    "reindex": wake_outdated,
}
TICK = 2
"""Seconds between runs of a periodic job, and between heartbeats."""

_INDEX_DELAY = 30.0
"""Seconds. Search finds unindexed messages too, so indexing waits for a few to gather."""


def delay_of(queue: Queue, settings: Settings) -> float:
    """Seconds from new messages to the job."""
    return {"index": _INDEX_DELAY, "profile": settings.idle_after}.get(queue, 0.0)


def slots_of(queue: Queue, settings: Settings) -> int:
    """How many of these jobs one worker runs at a time. Each queue has its own, so none starves another."""
    return {"archive": 2, "index": 2}.get(queue, settings.worker_slots)
