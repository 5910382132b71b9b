"""What piles up in Redis during an outage is bounded, and is archived afterwards."""

import asyncio

import pytest

from memory_store import BacklogFull, Policy
from memory_store.storage.redis import keys
from tests.support.chat import assert_sound, eventually, rounds, transcript, user, words
from tests.support.faults import persistently

pytestmark = pytest.mark.own_redis


async def fill(memory, session_id):
    """Append until that is refused. Returns what was stored, and the refusal."""
    stored = []
    for index in range(5000):
        message = user(f"{index} {words(500)}")
        try:
            await memory.append(session_id, [message])
        except BacklogFull as error:
            return stored, error
        stored.append(message)
    pytest.fail("no append was refused")


@pytest.mark.system
async def test_with_mongodb_down_the_chat_goes_on_up_to_the_sessions_limit(connect, worker, mongo_server):
    memory = await connect(max_backlog=30, policy=Policy(strategy="window", max_tokens=2000))
    await memory.append("s", rounds(1))
    await memory.flush("s")
    await memory.context("s")
    mongo_server.kill()

    stored, error = await fill(memory, "s")
    assert len(stored) == 30
    assert "30 messages" in str(error)
    context = await memory.context("s")
    assert (context.messages[-1], context.degraded) == (stored[-1], [])
    assert_sound(context, range(1, 33))
    await memory.append("new", rounds(1))
    context = await memory.context("new")
    assert (context.messages, context.degraded) == (rounds(1), ["mongodb_unavailable"])

    await asyncio.to_thread(mongo_server.start)  # on a blocked loop, the worker's calls would time out
    await persistently(lambda: memory.flush("s", timeout=60))
    await memory.append("s", [user("again")])
    assert await transcript(memory, "s") == [*rounds(1), *stored, user("again")]


async def test_with_no_worker_all_sessions_share_a_limit_in_bytes(connect, start_worker, raw_redis):
    memory = await connect(max_backlog_bytes=50_000)
    stored, error = await fill(memory, "s")
    assert "50,000 bytes" in str(error)
    assert (await fill(memory, "other"))[0] == []
    assert 45_000 < int(raw_redis.hget(keys.BACKLOG, "bytes")) <= 50_000

    await start_worker()
    await memory.flush("s")
    assert not raw_redis.exists(keys.BACKLOG)
    await memory.append("other", stored[:1])


async def test_a_redis_that_is_out_of_memory_is_still_archived_and_erased(
    connect, start_worker, raw_redis, raw_mongo
):
    memory = await connect(policy=Policy(strategy="window"))
    await memory.append("old", rounds(1), user_id="u")
    await memory.context("old")
    stored = [user(words(100))] * 50
    await memory.append("s", stored)
    raw_redis.config_set("maxmemory", 1)
    assert "out of memory" in str((await fill(memory, "s"))[1])

    await start_worker()
    await eventually(lambda: raw_mongo.messages.count_documents({}) == 52)
    await memory.flush("s")
    assert (await memory.context("s")).messages == stored
    await memory.delete_user("u")
    assert await transcript(memory, "old") == []
