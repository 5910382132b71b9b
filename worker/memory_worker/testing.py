"""A pytest plugin for a backend's own tests. Enable it with `pytest_plugins = ["memory_worker.testing"]`."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pymongo
import pytest
import redis

from memory_settings import Settings
from memory_store import Memory, SyncMemory
from memory_worker.local import MongoServer, RedisServer
from memory_worker.startup import open_worker

try:
    from pytest_asyncio import fixture as _async_fixture
except ImportError:  # anyio's plugin runs plain fixtures
    _async_fixture = pytest.fixture  # type: ignore[assignment]


class _GivenSettings(Settings):
    """Ignores the environment and `.env`, so that no test calls the developer's real model."""

    @classmethod
    def settings_customise_sources(cls, *args: Any, **sources: Any) -> tuple[Any, ...]:
        return (sources["init_settings"],)


@pytest.fixture(scope="session")
def _memory_servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[str, str]]:
    folder = tmp_path_factory.mktemp("memory-store")
    with RedisServer(folder / "redis") as redis_server, MongoServer(folder / "mongo") as mongo_server:
        yield redis_server.url, mongo_server.url


@pytest.fixture
def memory_worker_settings() -> dict[str, Any]:
    """Override it to give the worker settings, such as `{"idle_after": 1}`."""
    return {}


@pytest.fixture
def memory_urls(
    _memory_servers: tuple[str, str], memory_worker_settings: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    """The URLs of an empty Redis and an empty MongoDB, with a worker running on them."""
    settings, stop = _GivenSettings(**memory_worker_settings), threading.Event()
    redis_url, mongo_url = _memory_servers
    with redis.Redis.from_url(redis_url) as client, pymongo.MongoClient[Any](mongo_url) as mongo:
        client.flushall()
        for name in mongo.memory_store.list_collection_names():
            mongo.memory_store[name].delete_many({})

    async def work() -> None:
        async with open_worker(settings, redis_url, mongo_url) as worker:
            running = asyncio.create_task(worker.run())
            await asyncio.to_thread(stop.wait)
            worker.stop()
            await running

    with ThreadPoolExecutor(1) as thread:  # so that it also works while a test blocks
        working = thread.submit(asyncio.run, work())
        yield redis_url, mongo_url
        stop.set()
        working.result()


@_async_fixture
async def memory(memory_urls: tuple[str, str]) -> AsyncIterator[Memory]:
    """A client on empty stores, with a worker running."""
    async with Memory(*memory_urls) as client:
        yield client


@pytest.fixture
def sync_memory(memory_urls: tuple[str, str]) -> Iterator[SyncMemory]:
    """A blocking client on the same stores."""
    with SyncMemory(*memory_urls) as client:
        yield client
