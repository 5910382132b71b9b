"""`Policy.retention`, when Redis or the workers were away."""

import pytest

from memory_store import Policy
from memory_store.storage.mongo.connection import now
from memory_store.storage.stores import Stores
from memory_worker.jobs.sweep import do_chores
from tests.support.chat import eventually, rounds, transcript, user
from tests.support.faults import key_of
from tests.support.stores import everything_stored


def overdue(raw_mongo):
    raw_mongo.sessions.update_many({}, {"$set": {"expires": now()}})


@pytest.mark.system
async def test_a_session_that_only_mongodb_holds_is_deleted_in_its_time(
    connect, worker, raw_redis, raw_mongo
):
    memory = await connect(policy=Policy(retention=3600))
    await memory.append("zebra session", [user("zebracode")], user_id="zebra user")
    await memory.pin("zebra session", "zebra pin")
    await memory.flush("zebra session", until="summarized")
    raw_redis.flushall()
    overdue(raw_mongo)
    await eventually(lambda: not raw_mongo.messages.count_documents({}))
    await eventually(lambda: b"zebra session" not in everything_stored(raw_redis, raw_mongo))
    assert (await memory.sessions()).items == []


async def test_an_unarchived_append_keeps_an_overdue_session(connect, start_worker, urls, raw_mongo):
    memory = await connect(policy=Policy(retention=3600))
    worker = await start_worker()
    for name in ("idle", "active"):
        await memory.append(name, rounds(1))
        await memory.flush(name)
    await worker.stopped()
    overdue(raw_mongo)
    await memory.append("active", rounds(1, start=1))

    stores = Stores(*urls)
    await do_chores(stores)
    await stores.close()
    assert await transcript(memory, "idle") == []
    await memory.append("active", rounds(1, start=2), if_version=(await memory.context("active")).version)
    await start_worker()
    await memory.flush("active")
    assert await transcript(memory, "active") == rounds(3)
    assert raw_mongo.sessions.find_one(key_of("active"))["expires"] > now()


async def test_a_session_that_cannot_be_deleted_holds_up_no_other(connect, start_worker, raw_mongo):
    memory = await connect(policy=Policy(retention=0.1))
    for collection in (raw_mongo.users, raw_mongo.sessions):
        collection.insert_one({"_id": "damaged", "format": 99, "chore_at": 1, "expires": 1})
    await memory.append("s", rounds(1))
    await start_worker()
    await eventually(lambda: raw_mongo.sessions.find_one({"_id": key_of("s"), "life": 1}))
    assert await transcript(memory, "s") == []
