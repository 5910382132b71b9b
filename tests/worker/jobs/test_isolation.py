"""One session's trouble holds up no other."""

import asyncio

import pytest

from memory_store import FlushTimeout, Policy
from memory_store.storage.redis import keys
from tests.support.chat import eventually, rounds, transcript, user, words
from tests.support.faults import key_of

OTHERS = [f"other {index}" for index in range(20)]


@pytest.fixture(params=["batch", "state", "type", "newer format", "refused by MongoDB"])
def damage(request, raw_redis, raw_mongo):
    names = keys.session(key_of("bad"))

    def damage():
        match request.param:
            case "batch":
                raw_redis.lset(names.pending, 0, b"0" * 16 + b"[zebracode")
            case "state":
                raw_redis.set(names.state, b"zebracode")
            case "type":
                raw_redis.set(names.pending, b"zebracode")
            case "newer format":
                raw_mongo.sessions.insert_one({"_id": key_of("bad"), "format": 99})
            case "refused by MongoDB":
                raw_mongo.messages.create_index("_id")  # which makes the collection
                raw_mongo.command("collMod", "messages", validator={"session": {"$ne": key_of("bad")}})

    yield damage
    if request.param == "refused by MongoDB":
        raw_mongo.command("collMod", "messages", validator={})


@pytest.mark.system
async def test_a_session_that_fails_every_time_holds_up_no_other(memory, start_worker, raw_redis, damage):
    for name in (*OTHERS[:10], "bad", *OTHERS[10:]):
        await memory.append(name, [user("zebracode")])
    damage()
    await start_worker()
    for name in OTHERS:
        await memory.flush(name, until="summarized")
        assert await transcript(memory, name) == [user("zebracode")]

    failures = await eventually(lambda: raw_redis.hgetall(keys.queue("archive").failures))
    assert list(failures) == [key_of("bad").encode()]
    assert b"zebracode" not in b"".join(failures.values())


async def test_a_failing_session_says_why_and_recovers_by_itself(memory, worker, raw_mongo):
    raw_mongo.sessions.insert_one({"_id": key_of("s"), "format": 99})
    await memory.append("s", rounds(1))

    async def explained():
        with pytest.raises(FlushTimeout) as caught:
            await memory.flush("s", timeout=0)
        return "upgrade memory-store" in str(caught.value)

    await eventually(explained)
    raw_mongo.sessions.delete_many({})
    await memory.flush("s", until="summarized")
    assert (await memory.stats("s")).last_error is None


async def test_a_damaged_session_does_not_stop_the_search_for_stale_ones(
    memory, worker, raw_redis, raw_mongo
):
    for name in ("bad", "s"):
        await memory.append(name, rounds(1))
        await memory.flush(name, until="summarized")
        await memory.context(name)
    await eventually(lambda: raw_redis.exists(keys.SWEPT))
    raw_redis.set(keys.session(key_of("bad")).state, b"damaged")
    # As if a caller had died between writing a pin to MongoDB and publishing it.
    pinning = {"$set": {"pins": '{"a":"pinned"}'}, "$inc": {"revision": 1}, "$currentDate": {"changed": True}}
    raw_mongo.sessions.update_many({}, pinning)

    async def shown():
        return "pinned" in (await memory.context("s")).messages[0]["content"]

    await eventually(shown)


@pytest.mark.system
async def test_a_huge_import_holds_up_no_other_session(connect, start_worker, raw_mongo):
    memory = await connect(policy=Policy(strategy="window"))
    for _ in range(30):
        await memory.append("huge", [user("x", attachment=words(20))] * 1000)
    for name in OTHERS:
        await memory.append(name, rounds(1))
    await start_worker()
    await asyncio.gather(*(memory.flush(name) for name in (*OTHERS, "huge")))

    # MongoDB keeps documents in the order in which they were stored.
    order = [found["session"] for found in raw_mongo.messages.find({}, ["session"], hint=[("$natural", 1)])]
    assert len(order) == 30_040
    assert set(order[10_000:]) == {key_of("huge")}
