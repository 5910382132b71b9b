"""Reading a session that has no message leaves nothing lasting, though it claims the session for a while."""

import pytest

from memory_store import Conflict, Forbidden
from tests.support.chat import assistant, eventually, text, user
from tests.support.stores import everything_stored

OWNER = {"user_id": "ada-lovelace", "agent_id": "coach"}


@pytest.fixture
async def read(memory):
    await memory.add_note("Prefers tea.", user_id=OWNER["user_id"])
    assert "tea" in text(await memory.context("s", **OWNER))


async def test_nothing_is_stored_and_every_key_expires(memory, read, raw_redis, raw_mongo):
    await memory.context("with a query", query="What do I drink?", **OWNER)
    await memory.context("of an agent", agent_id="coach")
    await memory.history("s")
    await memory.add_note("Lives in Leeds.", user_id=OWNER["user_id"])
    assert "Leeds" in text(await memory.context("s"))
    assert raw_mongo.sessions.count_documents({}) == 0
    shards = memory._stores.redis.shards
    for name in raw_redis.keys():  # noqa: SIM118
        assert 0 < max([await shard.call("TTL", [name.decode()]) for shard in shards]) <= 600, name


async def test_a_worker_does_not_keep_it_for_longer(memory, read, start_worker, raw_redis):
    (name,) = raw_redis.keys("memory:s:*:state")
    await start_worker(session_ttl=3600)
    await eventually(lambda: raw_redis.exists("memory:swept"))  # the first sweep has every session archived
    await eventually(lambda: not raw_redis.exists("memory:q:archive:due"))
    assert 0 < raw_redis.ttl(name) <= 600


async def test_the_claim_holds_and_is_stored_with_the_first_message_or_pin(memory, read, raw_redis):
    await memory.context("pinned", **OWNER)
    for name in ("s", "pinned"):
        with pytest.raises(Forbidden):
            await memory.append(name, [user("Hello.")], user_id="other")
    await memory.append("s", [user("Hello.")])
    await memory.pin("pinned", "Be brief.")
    listed = (await memory.sessions(**OWNER)).items
    assert {each.session_id for each in listed} == {"s", "pinned"}
    raw_redis.flushall()
    for name in ("s", "pinned"):
        with pytest.raises(Forbidden):
            await memory.context(name, user_id="other")


@pytest.mark.parametrize("erasure", ["user", "agent", "namespace"])
async def test_an_erasure_takes_what_was_cached(memory, read, raw_redis, raw_mongo, erasure):
    if erasure == "namespace":
        await memory.delete_namespace()
    else:
        await memory.delete_user(OWNER["user_id"], agent_id="coach" if erasure == "agent" else None)
    assert raw_redis.keys("memory:s:*") == []
    if erasure != "agent":
        stored = everything_stored(raw_redis, raw_mongo)
        assert (b"Prefers tea" in stored, b"ada-lovelace" in stored) == (False, False)
    with pytest.raises(Conflict):  # a reply that was on its way
        await memory.append("s", [assistant("Some tea?")])
    assert (await memory.context("s", user_id="other")).messages == []
