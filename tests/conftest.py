"""Real servers on free ports, shared by all the tests of one process, and emptied for each test."""

import asyncio
import gc
import os
from contextlib import AsyncExitStack, ExitStack
from functools import partial

import pymongo
import pytest
import redis

from memory_store import Memory
from memory_worker.local import MongoServer, RedisServer, WorkerProcess
from tests.support.cluster import ON_CLUSTER, Cluster
from tests.support.cluster_view import AsOneRedis
from tests.support.workers import hosted_worker, open_test_worker, worker_host


def pytest_itemcollected(item):
    if "system" in item.path.relative_to(item.config.rootpath).parts:
        item.add_marker("system")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from scanning the SDKs, while the tests import them and afterwards."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    """No test sees the developer's endpoints, keys, `.env` or running `memory-store dev`."""
    kept = ("MEMORY_CACHE_DIR", "MEMORY_CONDA_CHANNEL")
    for name in list(os.environ):
        if name.startswith(("MEMORY_", "OPENAI_")) and name not in kept:
            monkeypatch.delenv(name)
    monkeypatch.setenv("MEMORY_DATA_DIR", str(tmp_path / "dev"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    """With ON_CLUSTER=1 it is a cluster of three primaries."""
    with (Cluster if ON_CLUSTER else RedisServer)(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_mongo(tmp_path_factory):
    # MongoDB's own upkeep would add to the operations that tests count.
    no_upkeep = [
        "--setParameter=diagnosticDataCollectionEnabled=false",
        "--setParameter=disableLogicalSessionCacheRefresh=true",
    ]
    with MongoServer(tmp_path_factory.mktemp("mongo"), extra_args=no_upkeep) as server:
        yield server
        server.kill()  # a clean stop takes a second


@pytest.fixture
def redis_server(request, tmp_path):
    if request.node.get_closest_marker("own_redis"):
        with RedisServer(tmp_path / "redis", extra_args=["--appendfsync", "always"]) as server:
            yield server
    else:
        yield request.getfixturevalue("shared_redis")


@pytest.fixture
def mongo_server(shared_mongo):
    """A test may kill it: the next one starts it again."""
    return shared_mongo.start()


@pytest.fixture
def raw_redis(redis_server):
    """A synchronous client, for looking behind the product."""
    with AsOneRedis(redis_server) if ON_CLUSTER else redis.Redis.from_url(redis_server.url) as client:
        client.flushall()
        yield client


@pytest.fixture
def raw_mongo(mongo_server):
    """The database, through a synchronous client."""
    with pymongo.MongoClient(mongo_server.url) as client:
        database = client.get_default_database("memory_store")
        for name in database.list_collection_names():
            database[name].delete_many({})
        yield database


@pytest.fixture
def urls(redis_server, mongo_server, raw_redis, raw_mongo):
    """The URLs of an empty Redis and an empty MongoDB."""
    return redis_server.url, mongo_server.url


@pytest.fixture
async def connect(urls):
    """`await connect(policy=...)` gives a client that is closed after the test."""
    async with AsyncExitStack() as stack:

        async def connect(**options):
            return await stack.enter_async_context(Memory(*urls, **options))

        yield connect


@pytest.fixture
async def memory(connect):
    return await connect()


@pytest.fixture(scope="session")
def make_worker():
    """Workers run in this process, or with WORKER_PYTHON in that environment: see newest_redis/run."""
    if python := os.environ.get("WORKER_PYTHON"):
        with worker_host(python) as port:
            yield partial(hosted_worker, port)
    else:
        yield open_test_worker


@pytest.fixture
async def start_worker(urls, make_worker):
    """`await start_worker(idle_after=1)` runs a worker in this process; `await worker.stopped()` ends it.

    It takes settings, and the fields of `Intervals`.
    """
    async with AsyncExitStack() as stack:

        async def start_worker(**settings):
            worker = await stack.enter_async_context(make_worker({"shutdown_grace": 0, **settings}, urls))
            task = asyncio.create_task(worker.run())

            async def stopped():
                worker.stop()
                await task

            worker.stopped = stopped
            stack.push_async_callback(stopped)
            return worker

        yield start_worker


@pytest.fixture
async def worker(start_worker):
    return await start_worker()


@pytest.fixture
def spawn(urls):
    """`spawn(lease=2)` starts a worker process with these settings."""
    with ExitStack() as stack:

        def spawn(*, wait=True, **settings):
            env = {f"MEMORY_{name.upper()}": str(value) for name, value in settings.items()}
            process = WorkerProcess(*urls, env=env)
            stack.callback(process.kill)
            return process.start(wait=wait)

        yield spawn
