"""`stats` reads a counter and not the transcript, and the counter stays exact."""

import random
from collections import Counter

import pytest

from memory_store import Unavailable
from memory_store.formats import cost_of
from memory_store.storage.mongo.messages import Messages
from memory_store.storage.mongo.sessions import Sessions
from tests.support.chat import assistant, call, entries, result, rounds, user, words
from tests.support.seeds import seeds
from tests.support.stores import mongo_work


async def archive(memory):
    await memory.sessions()  # a listing first archives what waits in Redis


async def assert_exact(memory, session="s"):
    messages = [entry.message for entry in await entries(memory, session)]
    by_role = Counter()
    for message in messages:
        by_role[message["role"]] += cost_of(message, "o200k_base")
    stats = await memory.stats(session)
    asked = sum(message["role"] == "user" for message in messages)
    assert (stats.messages, stats.rounds, stats.tokens_by_role) == (len(messages), asked, by_role)


async def documents_for_stats(memory, raw_mongo, session="s"):
    before = mongo_work(raw_mongo)
    await memory.stats(session)
    return (mongo_work(raw_mongo) - before)["documents"]


async def test_stats_read_as_much_of_a_long_session_as_of_a_short_one(memory, raw_mongo):
    read = []
    for session, count in (("short", 10), ("long", 100)):
        for _ in range(2):
            ids = (await memory.append(session, rounds(count))).ids
            await archive(memory)
        read.append(await documents_for_stats(memory, raw_mongo, session))
        await memory.delete_messages(session, ids[-2:-1])
        await memory.rewind(session, before=ids[-4])
        read.append(await documents_for_stats(memory, raw_mongo, session))
        await assert_exact(memory, session)
    assert len(set(read)) == 1, read
    assert read[0] < 5


@pytest.mark.parametrize("seed", seeds(8, quick=1))
async def test_stats_are_exact_after_any_changes(memory, seed):
    rng, session = random.Random(seed), "s"
    await memory.append(session, rounds(5))
    changes = ["append", "retry", "archive", "delete_messages", "rewind", "fork"] * 2
    for step, change in enumerate(rng.sample(changes, len(changes))):
        said = [
            user(words(rng.randint(1, 30))),
            call(f"c{step}"),
            result(f"c{step}", "ok"),
            assistant("Done."),
        ]
        for _ in range(1 + (change == "retry")):
            await memory.append(session, said, idempotency_key=f"k{step}")
        ids = [entry.id for entry in await entries(memory, session)]
        if change == "archive":
            await archive(memory)
        elif change == "delete_messages":
            await memory.delete_messages(session, rng.sample(ids, 2))
        elif change == "rewind":
            await memory.rewind(session, before=rng.choice(ids))
        elif change == "fork":
            await memory.fork(session, session := f"fork{step}", before=rng.choice(ids))
        await assert_exact(memory, session)
    await memory.delete(session)
    await memory.append(session, rounds(1))
    await archive(memory)
    await assert_exact(memory, session)


@pytest.mark.parametrize("stored", ["missing", "from before an erasure"])
async def test_a_counter_that_cant_be_continued_is_made_again_once(memory, raw_mongo, stored):
    ids = (await memory.append("s", rounds(10))).ids
    await archive(memory)
    earlier = raw_mongo.sessions.find_one()["tally"]
    await memory.delete_messages("s", ids[:3])
    update = {"$unset": {"tally": ""}} if stored == "missing" else {"$set": {"tally": earlier}}
    raw_mongo.sessions.update_many({}, update)
    await memory.append("s", rounds(2))
    await archive(memory)
    await assert_exact(memory)
    assert await documents_for_stats(memory, raw_mongo) < 5


@pytest.mark.parametrize(("store", "write"), [(Sessions, "advance"), (Messages, "tombstone")])
async def test_stats_are_exact_after_a_write_that_failed(memory, monkeypatch, store, write):
    async def fail(*_):
        raise Unavailable("MongoDB is unavailable")

    ids = (await memory.append("s", rounds(5))).ids
    with monkeypatch.context() as patch:
        patch.setattr(store, write, fail)
        with pytest.raises(Unavailable):
            await memory.delete_messages("s", ids[:3])
    await assert_exact(memory)
    await memory.delete_messages("s", ids[:3])
    await assert_exact(memory)
