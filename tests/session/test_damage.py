"""A session that is damaged, or from a newer release, fails alone. Other tenants' sessions cost nothing."""

import asyncio
import json

import pytest

from memory_store import Forbidden, Policy, Unavailable
from memory_store.erasure.erase import delete_session
from memory_store.names import session_ref
from memory_store.storage.redis import keys
from memory_store.storage.stores import Stores
from tests.support.chat import eventually, rounds, text, transcript, user
from tests.support.stores import everything_stored

KEY = session_ref("default", "bad").key
NAMES = keys.session(KEY)


def edit_state(redis, **fields):
    redis.set(NAMES.state, json.dumps(json.loads(redis.get(NAMES.state)) | fields))


def as_hash(redis, name):
    redis.delete(name)
    redis.hset(name, "a", "b")


def edit_doc(mongo, **fields):
    mongo.sessions.update_one({"_id": KEY}, {"$set": fields})


REBUILT = {
    "state is not JSON": lambda redis, mongo: redis.set(NAMES.state, b"{oops"),
    "state is a list": lambda redis, mongo: redis.set(NAMES.state, b"[1]"),
    "state lacks fields": lambda redis, mongo: redis.set(NAMES.state, b'{"format":1}'),
    "state has a wrong type": lambda redis, mongo: edit_state(redis, last="many"),
    "state has a fraction": lambda redis, mongo: edit_state(redis, last=1.5),
    "state has a short list": lambda redis, mongo: edit_state(redis, marks=[1]),
    "state is a hash": lambda redis, mongo: as_hash(redis, NAMES.state),
    "state is gone": lambda redis, mongo: redis.delete(NAMES.state),
    "header": lambda redis, mongo: redis.set(NAMES.header, b"[oops"),
    "window": lambda redis, mongo: redis.setrange(NAMES.window, 2, b"}}"),
    "window is a hash": lambda redis, mongo: as_hash(redis, NAMES.window),
}
BEYOND_REPAIR = {
    "append": lambda redis, mongo: redis.lset(NAMES.pending, 0, b"0" * 16 + b"[zebracode"),
    "appends are a hash": lambda redis, mongo: as_hash(redis, NAMES.pending),
    "state and append": lambda redis, mongo: (
        redis.set(NAMES.state, b"?"),
        redis.lset(NAMES.pending, 0, b"?"),
    ),
    "notes": lambda redis, mongo: edit_doc(mongo, record='{"notes":[7]}'),
    "pins": lambda redis, mongo: edit_doc(mongo, pins="{oops", revision=99),
    "counter": lambda redis, mongo: edit_doc(mongo, last_seq="many"),
}
NEWER = {
    "newer state": lambda redis, mongo: edit_state(redis, format=99),
    "newer document": lambda redis, mongo: edit_doc(mongo, format=99),
}
ALL = REBUILT | BEYOND_REPAIR | NEWER


@pytest.fixture
async def damage(memory, raw_redis, raw_mongo):
    """The session "bad" has a pin, archived messages and an unarchived one."""
    await memory.append("bad", rounds(1), user_id="u")
    await memory.pin("bad", "pinned words")
    await memory.sessions()  # which archives
    await memory.append("bad", [user("zebracode")], idempotency_key="k")
    return lambda name: ALL[name](raw_redis, raw_mongo)


@pytest.mark.parametrize("name", ALL)
async def test_it_fails_alone(memory, damage, name):
    other = memory.with_namespace("other")
    await other.append("s", [user("walnut finish")], user_id="u")
    await memory.append("good", [user("walnut finish")], user_id="v")
    damage(name)
    assert {each.session_id for each in (await memory.sessions()).items} == {"good", "bad"}
    for client, owner in ((other, "u"), (memory, "v")):
        assert len(await client.search("walnut", user_id=owner)) == 1
        await client.delete_user(owner)
        assert not (await client.sessions(user_id=owner)).items


@pytest.mark.parametrize("name", REBUILT)
@pytest.mark.parametrize("first", ["append", "read"])
async def test_it_is_rebuilt_with_its_unarchived_appends(memory, damage, raw_redis, name, first):
    damage(name)
    if first == "read":
        assert (await memory.context("bad")).messages[1:] == [*rounds(1), user("zebracode")]
    await memory.append("bad", [user("more")])
    expected = [*rounds(1), user("zebracode"), user("more")]
    context = await memory.context("bad")
    assert (context.messages[1:], "pinned words" in text(context)) == (expected, True)
    with pytest.raises(Forbidden):
        await memory.context("bad", user_id="v")
    assert [each.messages for each in (await memory.sessions(user_id="u")).items] == [4]
    assert await transcript(memory, "bad") == expected
    assert not raw_redis.exists(keys.BACKLOG, keys.UNARCHIVED)


async def test_a_worker_rebuilds_it_unasked(damage, start_worker, raw_mongo):
    damage("state is not JSON")
    await start_worker()
    await eventually(lambda: raw_mongo.messages.count_documents({}) == 3)


@pytest.mark.parametrize("name", BEYOND_REPAIR | NEWER)
async def test_otherwise_it_raises_our_own_error(memory, damage, name):
    damage(name)
    with pytest.raises(Unavailable, match="upgrade" if name in NEWER else "damaged"):
        await memory.stats("bad")


@pytest.mark.parametrize("name", REBUILT | BEYOND_REPAIR)
@pytest.mark.parametrize("by_user", [False, True])
async def test_it_can_be_deleted(memory, damage, raw_redis, raw_mongo, name, by_user):
    damage(name)
    with pytest.raises(Forbidden):
        await memory.delete("bad", user_id="v")
    await (memory.delete_user("u") if by_user else memory.delete("bad", user_id="u"))
    stored = everything_stored(raw_redis, raw_mongo)
    assert not [words for words in (b"zebracode", b"pinned words") if words in stored]
    assert not raw_redis.exists(keys.BACKLOG, keys.UNARCHIVED)
    await memory.append("bad", [user("anew")], user_id="v")
    assert (await memory.context("bad")).messages == [user("anew")]


@pytest.mark.parametrize("name", ["state is not JSON", "notes"])
async def test_deleting_it_frees_its_idempotency_keys(memory, damage, raw_redis, name):
    damage(name)
    if name == "notes":
        raw_redis.rpush(NAMES.pending, b"?")
    await memory.delete("bad")
    assert not (await memory.append("bad", [user("zebracode")], idempotency_key="k")).duplicate


async def test_retention_spares_its_fresh_appends(memory, damage, urls, raw_mongo):
    edit_doc(raw_mongo, expires=1)
    damage("state is not JSON")
    stores = Stores(*urls)
    await delete_session(stores, KEY, if_idle=True)
    await stores.close()
    assert (await transcript(memory, "bad"))[-1] == user("zebracode")


async def test_it_is_not_taken_for_an_outage(memory, damage, raw_redis):
    names = ["a", "b", "c"]
    for name in names:
        await memory.append(name, rounds(1))
    await memory.sessions()
    for name in names:
        raw_redis.delete(*keys.session(session_ref("default", name).key))
    raw_redis.delete(NAMES.header)
    raw_redis.rpush(NAMES.pending, b"?")
    assert (await memory.context("bad")).degraded
    assert [each.messages for each in await asyncio.gather(*map(memory.context, names))] == [rounds(1)] * 3


async def test_other_callers_backlog_costs_nothing(memory, raw_redis):
    async def cost():
        await memory.append("s", [user("walnut finish")], user_id="u")
        raw_redis.config_resetstat()
        assert await memory.search("walnut", user_id="u")
        assert await memory.context("s", query="walnut", recall_from="user")
        assert len((await memory.sessions()).items) == 1
        await memory.delete_user("u")
        return raw_redis.info("stats")["total_commands_processed"]

    await cost()  # which loads the scripts
    alone = await cost()
    other = memory.with_namespace("other")
    await asyncio.gather(*(other.append(f"s{n}", [user("hello")], user_id="u") for n in range(1000)))
    await memory.sessions()  # a shard's first listing looks for older releases' appends, once for good
    assert await cost() <= alone + 10


async def test_unknown_fields_are_kept_and_ignored(memory, start_worker, raw_redis, raw_mongo):
    await memory.configure("bad", Policy(max_tokens=400))
    await memory.add_note("Prefers tea.", session_id="bad")
    record = json.loads(raw_mongo.sessions.find_one()["record"])
    record["notes"][0]["mood"] = record["mood"] = "calm"
    policy = '{"max_tokens":400,"mood":"calm"}'
    edit_doc(raw_mongo, record=json.dumps(record), fixed_policy=policy, mood="calm", revision=99)
    edit_state(raw_redis, mood="calm")

    await memory.append("bad", rounds(30))
    await memory.add_note("Prefers rain.", session_id="bad")
    await start_worker()
    await memory.flush("bad", until="summarized")
    assert (await memory.context("bad")).budget == 400
    assert await transcript(memory, "bad") == rounds(30)
    doc = raw_mongo.sessions.find_one()
    record = json.loads(doc["record"])
    assert record["through"]
    assert doc["fixed_policy"] == policy
    kept = (doc, record, record["notes"][0], json.loads(raw_redis.get(NAMES.state)))
    assert [each["mood"] for each in kept] == ["calm"] * 4
