"""Servers that these tests may kill and freeze, in the place of the shared ones."""

from contextlib import ExitStack

import pytest

from memory_worker.local import MongoServer, RedisServer, WorkerProcess


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis", extra_args=["--appendfsync", "always"]) as server:
        yield server


@pytest.fixture(scope="package")
def breakable_mongo(tmp_path_factory):
    with MongoServer(tmp_path_factory.mktemp("mongo")) as server:
        yield server


@pytest.fixture
def mongo_server(breakable_mongo):
    return breakable_mongo.start()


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
