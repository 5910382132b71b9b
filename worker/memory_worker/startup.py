"""Putting a worker together: the stores, the models that the settings name, and the jobs."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from memory_settings import Settings
from memory_store.storage.stores import Stores
from memory_worker.embedding import open_embedder
from memory_worker.jobs.base import Services
from memory_worker.jobs.registry import all_jobs
from memory_worker.runtime import metrics
from memory_worker.runtime.intervals import Intervals
from memory_worker.runtime.worker import Worker
from memory_worker.summarizers import Summarizers


@asynccontextmanager
async def open_worker(
    settings: Settings, redis_url: str, mongo_url: str, intervals: Intervals | None = None
) -> AsyncIterator[Worker]:
    stores, intervals = Stores(redis_url, mongo_url), intervals or Intervals()
    try:
        async with (
            aclosing(Summarizers(settings)) as summarizers,
            open_embedder(settings) as embedder,
            metrics.serving(stores, settings),
        ):
            jobs = all_jobs(Services(stores, settings, summarizers, embedder, intervals))
            yield Worker(jobs, stores, redis_url, settings, intervals)
    finally:
        await stores.close()
