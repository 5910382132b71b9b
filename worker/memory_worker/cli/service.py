"""Putting a worker together from the settings."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from memory_settings import Settings
from memory_store.storage.stores import Stores
from memory_worker import metrics
from memory_worker.embedding import open_embedder
from memory_worker.jobs.base import Services
from memory_worker.jobs.worker import Worker
from memory_worker.summarizers import open_summarizer


@asynccontextmanager
async def open_worker(settings: Settings, redis_url: str, mongo_url: str) -> AsyncIterator[Worker]:
    stores = Stores(redis_url, mongo_url)
    try:
        async with (
            open_summarizer(settings) as summarizer,
            open_embedder(settings) as embedder,
            metrics.serving(stores, settings),
        ):
            yield Worker(Services(stores, settings, summarizer, embedder), redis_url)
    finally:
        await stores.close()


async def work_until_signal(settings: Settings, redis_url: str, mongo_url: str, burst: bool = False) -> None:
    async with open_worker(settings, redis_url, mongo_url) as worker:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, worker.stop)
        # Archiving allocates many objects and few cycles. With the default thresholds, the garbage
        # collector would scan every imported module again for each batch.
        gc.freeze()
        gc.set_threshold(50_000)
        await worker.run(burst=burst)
