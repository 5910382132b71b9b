"""`configure_namespace`: what it stores, and `max_bytes`."""

import asyncio
import random
from datetime import timedelta

import pytest

from memory_store import BacklogFull, InvalidInput, NamespaceSettings, Policy, Unavailable
from memory_store.names import session_ref
from memory_store.storage.redis.keys import short_hash
from tests.support.chat import eventually, transcript, user, words
from tests.support.cluster import ON_CLUSTER
from tests.support.seeds import seeds
from tests.support.stores import everything_stored

NOTHING = NamespaceSettings(None, None, {})
LIMIT = 100_000
LONG = [user(words(1500))]
"""9 KB, which an unarchived session holds twice."""


def held(raw_redis):
    """The bytes of all sessions' windows and unarchived appends."""
    windows = sum(raw_redis.strlen(key) for key in raw_redis.keys("memory:s:*:window"))
    pending = (raw_redis.lrange(key, 0, -1) for key in raw_redis.keys("memory:s:*:pending"))
    return windows + sum(len(batch) for batches in pending for batch in batches)


def is_in_redis(raw_redis, name):
    return bool(raw_redis.exists(f"memory:s:{session_ref('default', name).key}:state"))


async def fill(memory, prefix="s"):
    """Append to new sessions until the namespace is refused, and return how many were stored."""
    for number in range(50):
        try:
            await memory.append(f"{prefix}{number}", LONG)
        except BacklogFull:
            return number
    return None


async def test_a_setting_stays_until_it_is_changed_lifted_or_deleted(connect, raw_redis, raw_mongo):
    memory, other = await connect(namespace="Zanzibar"), await connect(namespace="Zanzibar")
    keys = {"$plan.name": "Their plan", "城市": "住在哪里"}
    assert await memory.configure_namespace() == NOTHING
    await memory.configure_namespace(max_age=timedelta(days=30), profile_keys=keys)
    assert await memory.configure_namespace(max_bytes=LIMIT) == NamespaceSettings(timedelta(30), LIMIT, keys)
    assert await memory.with_namespace("zanzibar").namespace_settings() == NOTHING
    assert await other.configure_namespace(max_age=90.5, profile_keys=None) == NamespaceSettings(
        timedelta(seconds=90.5), LIMIT, {}
    )
    await memory.append("s", LONG)
    await memory.delete_namespace()
    assert await other.namespace_settings() == NOTHING
    assert b"Zanzibar" not in everything_stored(raw_redis, raw_mongo)
    assert not raw_redis.keys("memory:quota*") + raw_redis.keys("memory:idle*")


async def test_bad_settings_change_nothing(memory, raw_mongo):
    bad = {
        "max_age": [0, -1, 0.5, True, "30d", float("nan"), float("inf"), timedelta(0), timedelta.max],
        "max_bytes": [0, 100, 1e6, True, "1GB", 2**60],
        "profile_keys": [
            *(["plan"], {"plan": ""}, {"plan": 1}, {1: "x"}, {"": "x"}, {"a\nb": "x"}, {"--": "x"}),
            *({"plan": "x", "Plan": "y"}, {"plan": "x" * 201}, {str(n): "x" for n in range(33)}),
            {str(n): "长" * 200 for n in range(10)},
        ],
    }
    for name, values in bad.items():
        for value in values:
            with pytest.raises(InvalidInput, match=name):
                await memory.configure_namespace(**{"max_bytes": LIMIT, name: value})
    assert await memory.namespace_settings() == NOTHING

    await memory.configure_namespace(max_age=60)
    raw_mongo.namespaces.update_one({}, {"$set": {"format": 99}})
    for call in (
        memory.namespace_settings(),
        memory.configure_namespace(max_age=5),
        memory.delete_namespace(),
    ):
        with pytest.raises(Unavailable, match="upgrade"):
            await call
    assert raw_mongo.namespaces.find_one()["max_age"] == 60_000_000


async def test_a_full_namespace_is_refused_until_it_is_archived_and_no_other_is(connect, raw_redis):
    memory = await connect()
    await memory.append("before", LONG)
    await (await connect()).configure_namespace(max_bytes=LIMIT)
    stored = await fill(memory)
    assert LIMIT * 0.7 < held(raw_redis) <= LIMIT
    with pytest.raises(BacklogFull, match=r"max_bytes is 100,000; nothing was stored. Try again"):
        await memory.append("s0", LONG)
    assert await transcript(memory, f"s{stored}") == []
    await memory.with_namespace("other").append("s", LONG * 20)

    await memory.sessions()  # which archives
    await memory.append("s0", LONG)
    with pytest.raises(BacklogFull, match="split it"):
        await memory.append("s0", LONG * 6)
    await memory.configure_namespace(max_bytes=None)
    await memory.append("s0", LONG * 6)


@pytest.mark.system
async def test_its_own_idle_sessions_make_room_for_appends_and_come_back_whole(connect, raw_redis):
    memory = await connect(policy=Policy(max_tokens=4000))
    await memory.with_namespace("other").append("s", [user("Hello")])
    await memory.with_namespace("other").sessions()
    others = raw_redis.keys("memory:s:*:state")
    await memory.configure_namespace(max_bytes=LIMIT)
    for number in range(25):
        await memory.append(f"s{number}", LONG)
        assert held(raw_redis) <= LIMIT
        await memory.sessions()
    assert is_in_redis(raw_redis, "s24")
    assert raw_redis.exists(*(key.decode() for key in others))
    for number in range(25):
        assert (await memory.context(f"s{number}")).messages == LONG


async def test_reads_make_room_too_and_the_longest_idle_go_first(memory, raw_redis):
    # In a cluster that holds within each shard, so all of these are in one.
    names = [
        name for name in map(str, range(999)) if int(session_ref("default", name).key[:2], 16) % 64 == 0
    ][:5]
    for name in names:
        await memory.append(name, LONG)
    await memory.sessions()
    raw_redis.flushall()
    await memory.configure_namespace(max_bytes=35_000 * len(memory._stores.redis.shards))
    for name in names:
        await memory.context(name)
    assert [is_in_redis(raw_redis, name) for name in names] == [False, False, True, True, True]


async def test_a_window_that_is_larger_than_the_limit_does_not_stop_its_session(connect):
    memory = await connect(policy=Policy(max_tokens=100_000))
    await memory.configure_namespace(max_bytes=30_000)
    for _ in range(5):
        await memory.append("s", LONG)
        await memory.sessions()
    assert (await memory.context("s")).messages == LONG * 5


async def test_a_session_that_is_dropped_again_and_again_does_not_read_as_empty(
    memory, raw_redis, monkeypatch
):
    await memory.append("s", LONG)
    await memory.sessions()
    view, drops = memory._stores.live.view, [True] * 6

    async def dropped_first(*args, **options):
        if drops and drops.pop():
            raw_redis.delete(*raw_redis.keys("memory:s:*"))
        return await view(*args, **options)

    monkeypatch.setattr(memory._stores.live, "view", dropped_first)
    assert ((await memory.context("s")).messages, drops) == (LONG, [])


async def test_a_session_that_is_pushed_out_leaves_no_keys_of_its_user(memory, raw_redis):
    await memory.configure_namespace(max_bytes=16_384)
    for number in range(30):
        await memory.context(f"s{number}", user_id=f"u{number}")
    sessions = len(raw_redis.keys("memory:s:*:state"))
    assert len(raw_redis.keys("memory:u:*")) == 2 * sessions
    assert sessions < 30 or ON_CLUSTER  # a shard always keeps the session that is in use


async def test_what_has_expired_or_was_deleted_takes_no_room(memory, raw_redis):
    await memory.configure_namespace(max_bytes=LIMIT)
    room = await fill(memory)
    await memory.sessions()
    raw_redis.delete(*raw_redis.keys("memory:s:*"))
    assert await fill(memory, "after expiry ") == room
    await asyncio.gather(*(memory.delete(f"after expiry {number}") for number in range(room)))
    assert await fill(memory, "after deleting ") == room


@pytest.mark.system
@pytest.mark.parametrize("lost", ["*", "memory:quota:*", "memory:quotas", "memory:s:*"])
async def test_workers_restore_the_limit_and_its_counts(memory, start_worker, raw_redis, redis_server, lost):
    await memory.configure_namespace(max_bytes=LIMIT)
    room = await fill(memory)
    nodes = [node.client() for node in redis_server.primaries()] if ON_CLUSTER else [raw_redis]
    name = short_hash('"default"')

    def each(pattern):
        return [(node, key) for node in nodes for key in node.keys(pattern.replace("memory:", "memory:*"))]

    def is_right():
        counts = [node.hgetall(key) for node, key in each(f"memory:quota:{name}")]
        counted = {field.decode() for fields in counts for field in fields if len(field) == 32}
        live = {key.decode().split(":")[-2] for _, key in each("memory:s:*:state")}
        return counts and all(b"complete" in fields for fields in counts) and counted == live

    for node, key in each(lost):
        node.delete(key)
    worker = await start_worker()
    await eventually(is_right)
    await worker.stopped()
    await memory.sessions()
    assert await fill(memory, "again ") == room
    for node in nodes:
        node.close()


@pytest.mark.system
async def test_a_new_limit_reaches_the_sessions_that_redis_holds_already(memory, start_worker, raw_redis):
    for number in range(30):
        await memory.append(f"s{number}", LONG)
    await memory.sessions()
    await memory.configure_namespace(max_bytes=LIMIT)
    await start_worker()
    await eventually(lambda: held(raw_redis) <= LIMIT)


@pytest.mark.parametrize("seed", seeds(1, quick=0))
async def test_under_a_tight_limit_no_message_is_lost_or_doubled(connect, worker, seed):
    memory = await connect(policy=Policy(max_tokens=2000))
    await memory.configure_namespace(max_bytes=20_000)

    async def talk(name):
        chance, said = random.Random(f"{seed} {name}"), []
        for number in range(8):
            message = user(f"{number} {words(chance.randrange(600))}")

            async def is_stored(message=message):
                try:
                    return await memory.append(name, [message], user_id=name)
                except BacklogFull:
                    return None

            await eventually(is_stored)
            said.append(message)
            if chance.random() < 0.5:
                assert (await memory.context(name, user_id=name)).messages[-1] == message
        assert await transcript(memory, name) == said

    await asyncio.gather(*map(talk, "abcde"))
    assert sum(day.messages for day in await memory.usage()) == 40
