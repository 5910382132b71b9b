"""A process that is killed in the middle of migrating loses nothing, and the next one finishes the work."""

import asyncio
import signal
import subprocess

from memory_store.storage.versions import FORMAT
from tests.support.chat import eventually, transcript
from tests.system.upgrade.release import CURRENT, PYTHON
from tests.system.upgrade.released_data import OWNERS, Snapshot

_MIGRATE = """
import asyncio, os, signal, sys
from pymongo import monitoring
from memory_store.storage.stores import Stores

class Killer(monitoring.CommandListener):
    '''Dies just after the given number of writes to a collection.'''
    collection, left, request = sys.argv[1], int(sys.argv[2]), None
    def started(self, event):
        if event.command.get("update") == self.collection:
            self.left -= 1
            if not self.left:
                self.request = event.request_id
    def succeeded(self, event):
        if event.request_id == self.request:
            os.kill(os.getpid(), signal.SIGKILL)
    def failed(self, event): ...

async def main():
    monitoring.register(Killer())
    stores = Stores(os.environ["MEMORY_REDIS_URL"], os.environ["MEMORY_MONGO_URL"])
    for collection in (stores.users, stores.sessions):
        while await collection.migrator.sweep():
            pass

asyncio.run(main())
"""


async def migrate(urls, collection="", writes=0):
    command = [*PYTHON, "-c", _MIGRATE, collection, str(writes)]
    done = await asyncio.to_thread(
        subprocess.run, command, env=CURRENT.environment(urls), capture_output=True, timeout=60
    )
    assert done.returncode == (-signal.SIGKILL if writes else 0), done.stderr.decode()


def older(raw_mongo):
    return sum(raw_mongo[name].count_documents({"format": {"$lt": FORMAT}}) for name in ("sessions", "users"))


def contents(raw_mongo):
    names = set(raw_mongo.list_collection_names()) - {"migrations"}
    return {name: list(raw_mongo[name].find({}, {"changed": False}, sort=[("_id", 1)])) for name in names}


async def test_killed_three_times_it_ends_as_if_never_killed(data, connect, urls, raw_redis, raw_mongo):
    snapshot, at_first = Snapshot(raw_redis, raw_mongo), older(raw_mongo)
    await migrate(urls)
    expected = contents(raw_mongo)
    assert older(raw_mongo) == 0
    raw_redis.flushall()
    for name in raw_mongo.list_collection_names():
        raw_mongo.drop_collection(name)
    snapshot.restore(raw_redis, raw_mongo)

    # The second death comes between a session's messages and its document.
    for collection in ("users", "messages", "sessions"):
        await migrate(urls, collection, 1)
        if collection != "sessions":
            assert 0 < older(raw_mongo) < at_first
    await migrate(urls)
    assert contents(raw_mongo) == expected

    memory, more = await connect(), await connect(namespace="more")
    for session in OWNERS:
        await data.assert_history(memory, session)
    for name, talk in data.more.talks.items():
        assert await transcript(more, name) == talk


async def test_backends_read_what_is_half_migrated_and_a_worker_finishes(
    data, connect, start_worker, urls, raw_mongo
):
    await migrate(urls, "messages", 1)
    more = await connect(namespace="more")
    assert await transcript(more, "anthropic") == data.more.talks["anthropic"]
    assert (await more.stats("anthropic")).rounds == 5
    assert older(raw_mongo)
    await start_worker()
    await eventually(lambda: not older(raw_mongo))
    for session in OWNERS:
        await data.assert_history(await connect(), session)
