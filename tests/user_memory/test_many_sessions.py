"""What a worker learns reaches all of a user's sessions, at a cost that doesn't depend on their number."""

import pytest

from memory_store.names import session_ref, user_ref
from memory_store.storage.redis import users
from memory_worker.user_memory import latest_sessions
from tests.support.chat import assistant, text, user
from tests.support.costs import metered, open_services, run_due, take_due

IDLE, BUSY = 0.000001, 3600
"""Values of `idle_after` by which every session is idle, or none is."""


@pytest.fixture(autouse=True)
def one_is_recent(monkeypatch):
    monkeypatch.setattr(users, "_LISTED", 1)


async def chat(memory, services, owner, sessions):
    for number in range(sessions):
        await memory.append(f"{owner} {number}", [user("Hello."), assistant("Hi.")], user_id=owner)
        await memory.context(f"{owner} {number}")
    await run_due(services, "archive")
    await take_due(services.stores, "profile")
    await memory.append(f"{owner} fact", [user("I am allergic to peanuts.")], user_id=owner)
    await run_due(services, "archive")


async def read_now(memory, services, session_id):
    await run_due(services, "archive")
    sessions = services.stores.sessions
    await sessions.want_profiled(await sessions.get(session_ref("default", session_id).key))
    await run_due(services, "profile")


async def test_a_reading_is_flat_and_reaches_idle_sessions_even_after_an_append(
    memory, urls, raw_redis, raw_mongo
):
    costs = []
    async with open_services(urls, idle_after=IDLE) as services:
        for owner, sessions in (("few", 3), ("many", 9)):
            await chat(memory, services, owner, sessions)
            with metered(raw_redis, raw_mongo) as cost:
                await run_due(services, "profile")
            costs.append(cost)
    for count in ("documents", "index_keys", "redis"):
        assert getattr(costs[1], count) - getattr(costs[0], count) < 9 - 3, count
    assert "peanuts" in text(await memory.context("many 0"))

    await memory.append("many 1", [user("Back again.")])
    (name,) = (key for key in raw_redis.keys("memory:u:*") if raw_redis.ttl(key) < 0 and b":s" not in key)
    stamps = raw_redis.get(name).split(b" ")
    stamps[3] = b"%d" % (BUSY * 10**6)  # so that only the append can have noticed the pause
    raw_redis.set(name, b" ".join(stamps))
    assert "peanuts" in text(await memory.context("many 1"))
    assert "peanuts" not in text(await memory.context("many 2"))


async def test_a_busy_session_keeps_its_prefix_and_its_one_round_trip(memory, urls, raw_redis, raw_mongo):
    async with open_services(urls, idle_after=BUSY) as services:
        await chat(memory, services, "u", 3)
        await read_now(memory, services, "u fact")
    assert "peanuts" in text(await memory.context("new", user_id="u"))
    await memory.append("u 0", [user("And another thing.")])
    with metered(raw_redis, raw_mongo) as cost:
        assert "peanuts" not in text(await memory.context("u 0"))
    assert (cost.redis, cost.mongo) == (1, 0)


async def test_a_line_that_left_the_record_goes_with_its_session(memory, urls, monkeypatch):
    monkeypatch.setattr(latest_sessions, "_SESSIONS", 1)
    monkeypatch.setattr(latest_sessions, "_OUTDATED_LINES", 1)
    async with open_services(urls, idle_after=BUSY) as services:
        for thing in ("heating", "boiler", "fridge"):
            said = [user(f"The {thing} is broken again."), assistant("An engineer is coming at noon.")]
            await memory.append(thing, said, user_id="u")
            await read_now(memory, services, thing)
            if thing == "heating":
                await memory.append("busy", [user("Hello.")], user_id="u")
            assert "heating" in text(await memory.context("busy"))
    record = (await memory._stores.users.get(user_ref("default", "u").key, history=True)).notes()
    assert "heating" not in str(record)
    await memory.delete("heating")
    assert "heating" not in text(await memory.context("busy"))
