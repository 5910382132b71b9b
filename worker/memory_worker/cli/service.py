"""Putting a worker together from the settings."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from memory_settings import Settings
from memory_store.stores import Stores
from memory_worker.jobs.base import Services
from memory_worker.jobs.worker import Worker


@asynccontextmanager
async def open_worker(settings: Settings, redis_url: str, mongo_url: str) -> AsyncIterator[Worker]:
    stores = Stores(redis_url, mongo_url)
    try:
        yield Worker(Services(stores, settings), redis_url)
    finally:
        await stores.close()


async def work_until_signal(settings: Settings, redis_url: str, mongo_url: str) -> None:
    async with open_worker(settings, redis_url, mongo_url) as worker:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, worker.stop)
        await worker.run()
