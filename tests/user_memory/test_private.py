"""`retention` and `user_memory` change only when named, and what was said in private stays out for good."""

import random
from datetime import timedelta

import pytest

from memory_store import InvalidInput, Policy
from memory_store.search.passages import handle
from memory_store.session import archive
from memory_store.storage.redis.batch import rows_of
from tests.support.chat import text, user
from tests.support.faults import key_of

WEEK = timedelta(days=7)
OFF, ON = Policy(user_memory="off"), Policy(user_memory="read_write")
QUERY = "Leeds Tesco penicillin"


async def settings(memory, session_id="s"):
    policy = (await memory.stats(session_id)).policy
    return policy.retention, policy.user_memory, policy.max_tokens


async def reachable(memory, *sessions):
    """The words of `QUERY` that the user's notes, search, recall and tools give. They must all agree."""
    for name in sessions:
        await memory.flush(name, until="profiled")
    recalled = await memory.context("next", user_id="u", query=QUERY, recall_from="user")
    tools = memory.tools(user_id="u")
    expanded = []
    for name in sessions:
        arguments = {"session": handle(memory._caller(name, None).ref.key), "first": 1, "last": 99}
        try:
            expanded.append(await tools.run("expand_memory", arguments))
        except InvalidInput:
            continue
    answers = [
        str(await memory.notes(user_id="u", history=True)),
        str(await memory.search(QUERY, user_id="u")),
        text(recalled),
        await tools.run("search_memory", {"query": QUERY}),
        str(expanded),
    ]
    found = [{word for word in QUERY.split() if word in answer} for answer in answers]
    assert found == found[:1] * len(found)
    return found[0]


@pytest.mark.parametrize("between", ["nothing", "archived", "expired"])
@pytest.mark.parametrize("by", ["append", "configure"])
async def test_the_two_settings_change_only_when_they_are_named(
    connect, memory, start_worker, raw_redis, raw_mongo, between, by
):
    async def change(policy):
        if by == "configure":
            await memory.configure("s", policy)
        else:
            await (await connect(policy=policy)).append("s", [user("Hello.")])

    first = await connect(policy=Policy(retention=WEEK, user_memory="off", max_tokens=900))
    await first.append("s", [user("I'm allergic to penicillin.")], user_id="u")
    if between != "nothing":
        await start_worker()
        await memory.flush("s")
    if between == "expired":
        raw_redis.flushall()
    await change(Policy(max_tokens=4000))
    assert await settings(memory) == (WEEK, "off", 4000)
    assert not await memory.search("penicillin", user_id="u")
    if between == "nothing":
        await start_worker()
    await memory.flush("s")
    assert raw_mongo.sessions.find_one()["expires"]

    await change(Policy(retention=None))
    assert await settings(memory) == (None, "off", 8192)
    await change(ON)
    assert await settings(memory) == (None, "read_write", 8192)
    await memory.flush("s")
    assert not raw_mongo.sessions.find_one().get("expires")


@pytest.mark.system
@pytest.mark.parametrize("mode", ["off", "read"])
@pytest.mark.parametrize("by", ["append", "configure"])
async def test_what_was_said_in_private_stays_out_for_good(
    connect, memory, start_worker, raw_redis, mode, by
):
    for policy, said in (
        (Policy(), "I live in Leeds."),
        (Policy(user_memory=mode), "I'm allergic to penicillin."),
        (Policy(max_tokens=4000), "I take no penicillin."),
        (ON, "I work at Tesco."),
    ):
        if by == "configure":
            await memory.configure("s", policy)
        await (await connect(policy=policy)).append("s", [user(said)], user_id="u")
    assert not await memory.search("penicillin", user_id="u"), "nor before it is archived"
    await start_worker()
    assert await reachable(memory, "s") == {"Leeds", "Tesco"}
    assert len(await memory.search("penicillin", session_id="s")) == 2

    await memory.fork("s", "fork")
    await memory.delete("s")  # so the fork is read for the user's notes from its start
    await memory.flush("fork", until="profiled")
    raw_redis.flushall()
    assert await reachable(memory, "fork") == {"Leeds", "Tesco"}


async def test_a_fork_of_a_private_session_is_private(connect, memory, worker):
    await memory.append("s", [user("I live in Leeds.")], user_id="u")
    (later,) = (await (await connect(policy=OFF)).append("s", [user("Hello.")])).ids
    await memory.fork("s", "fork", before=later)
    await memory.append("fork", [user("I'm allergic to penicillin.")])
    await (await connect(policy=ON)).append("fork", [user("I work at Tesco.")])
    await memory.delete("s")
    assert await reachable(memory, "fork") == {"Leeds", "Tesco"}


@pytest.mark.parametrize("by", ["a small step", "a repair"])
async def test_going_private_does_not_hide_an_earlier_append_that_is_archived_alone(
    connect, memory, monkeypatch, by
):
    for policy, said in ((Policy(), "I live in Leeds."), (OFF, "I'm allergic to penicillin.")):
        await (await connect(policy=policy)).append("s", [user(said)], user_id="u")
    stores, key = memory._stores, key_of("s")
    if by == "a repair":  # beside an archiver that has read only the first append
        first = (await stores.live.pending(key)).batches[:1]
        await stores.messages.insert([(await stores.sessions.get(key), rows_of(first, 0))])
        await archive.repair(stores, key)
    else:
        monkeypatch.setattr(archive, "_BYTES_AT_ONCE", 1)
        await archive.archive(stores, [key], 60)
    assert (await stores.sessions.get(key)).last_seq == 1
    await (await connect(policy=ON)).append("s", [user("I work at Tesco.")])
    assert {hit.seq for hit in await memory.search(QUERY, user_id="u")} == {1, 3}


@pytest.mark.parametrize("seed", range(3))
async def test_privacy_follows_the_last_named_setting_whenever_redis_is_emptied(
    connect, memory, start_worker, raw_redis, seed
):
    await start_worker()
    rng, is_on, shared = random.Random(seed), True, set()
    clients = {policy: await connect(policy=policy) for policy in (OFF, Policy(max_tokens=900))}
    on = await connect(policy=ON)
    for number in range(25):
        client = rng.choice([on, memory, *clients.values()]) if number < 24 else on
        is_on = client is on or (is_on and client is not clients[OFF])
        await client.append("s", [user(f"marker {number}")], user_id="u")
        shared |= {number + 1} if is_on else set()
        if rng.random() < 0.3:
            await memory.flush("s")
            raw_redis.flushall()
    assert {hit.seq for hit in await memory.search("marker", user_id="u", limit=99)} == shared


async def test_a_cached_index_does_not_show_private_messages_that_redis_has_lost(
    connect, memory, worker, raw_redis
):
    await memory.append("s", [user("I live in Leeds.")], user_id="u")
    await memory.flush("s", until="summarized")
    await worker.stopped()
    for policy, said in ((OFF, "I'm allergic to penicillin."), (ON, "Hello.")):
        await (await connect(policy=policy)).append("s", [user(said)], user_id="u")
    for _ in range(2):
        found = await memory.tools(user_id="u").run("search_memory", {"query": QUERY})
        assert ("Leeds" in found, "penicillin" in found) == (True, False)
        raw_redis.flushall()
