"""Each release beside the current code. `connect`, `memory` and `start_worker` stay the current ones."""

import pytest

from tests.system.upgrade.release import FIRST, SECOND, ReleasedMemory, running_backend, unpack_release
from tests.system.upgrade.released_data import Snapshot, write


@pytest.fixture(scope="package", params=[FIRST, SECOND])
def release(request, tmp_path_factory):
    """`await release.command(urls, "export")` runs the released command line."""
    return unpack_release(request.param, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="package")
def backend(release):
    with running_backend(release) as host:
        yield host


@pytest.fixture
async def released(backend, urls):
    """`await released.connect(policy=...)` gives a released client; the worker ends with the test."""

    class Released:
        async def connect(self, **options):
            return ReleasedMemory(backend, await backend.call("connect", urls, **options))

        async def start_worker(self, **settings):
            await backend.call("start_worker", urls, **settings)

        async def stop_worker(self):
            await backend.call("stop_worker")

    yield Released()
    await backend.call("reset")


@pytest.fixture(scope="package")
def written_once(release):
    return {}


@pytest.fixture
async def data(written_once, release, released, urls, raw_redis, raw_mongo):
    """Fills the stores as the release left them, and tells what it wrote: see `released_data`."""
    # Dropping also removes the indexes that the current code made in earlier tests.
    for name in raw_mongo.list_collection_names():
        raw_mongo.drop_collection(name)
    if written_once:
        written_once["snapshot"].restore(raw_redis, raw_mongo)
    else:
        written = await write(release, released, urls, raw_redis)
        written_once.update(data=written, snapshot=Snapshot(raw_redis, raw_mongo))
    return written_once["data"]
