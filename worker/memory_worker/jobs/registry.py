"""Every job by name, in the form that the runtime takes."""

from collections.abc import Awaitable, Callable

from memory_store.storage.redis.keys import Queue
from memory_worker.jobs.aging import erase_aged
from memory_worker.jobs.archive import archive_sessions
from memory_worker.jobs.base import Services, SessionJob, failed
from memory_worker.jobs.compact import compact_session
from memory_worker.jobs.index import index_session, wake_outdated
from memory_worker.jobs.migrate import migrate_the_rest
from memory_worker.jobs.profile import profile_session
from memory_worker.jobs.redis_upkeep import keep_quotas
from memory_worker.jobs.sweep import do_chores, sweep
from memory_worker.runtime.leases import Outcome
from memory_worker.runtime.worker import Jobs

SESSION_JOBS: dict[Queue, SessionJob] = {
    "compact": compact_session,
    "index": index_session,
    "profile": profile_session,
}
PERIODIC_JOBS: dict[str, Callable[[Services], Awaitable[None]]] = {
    "sweep": lambda services: sweep(services.stores),
    "chores": lambda services: do_chores(services.stores),
    "age": lambda services: erase_aged(services.stores),
    "quotas": lambda services: keep_quotas(services.stores),
    "reindex": wake_outdated,
    "migrate": migrate_the_rest,
}


def all_jobs(services: Services) -> Jobs:
    async def run(queue: Queue, keys: list[str]) -> dict[str, Outcome]:
        if queue == "archive":
            return await archive_sessions(services, keys)
        (key,) = keys
        try:
            return {key: await SESSION_JOBS[queue](services, key)}
        except Exception as error:
            return {key: await failed(services, queue, key, error)}

    return Jobs(
        run=run,
        delay=services.delay,
        periodic=tuple(PERIODIC_JOBS),
        run_periodic=lambda name: PERIODIC_JOBS[name](services),
        making_room=("sweep", "chores", "age", "quotas"),
        own_models=services.summarizers.with_own_model(),
    )
