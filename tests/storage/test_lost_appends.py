"""`flush` tells a client that Redis lost its append, and retention goes by the stores' clock."""

import time

import pytest

from memory_store import Conflict, Policy
from memory_store.storage.stores import Stores
from memory_worker.jobs.sweep import do_chores
from tests.support.chat import rounds, transcript, user


@pytest.mark.parametrize("later", [0, 1])
async def test_flush_raises_once_for_an_append_that_redis_lost(memory, start_worker, raw_redis, later):
    await memory.append("s", [user("kept")])
    await memory.sessions()  # which archives
    await memory.append("s", [user("lost")])
    raw_redis.flushall()
    for _ in range(later):
        await memory.append("s", [user("later")])
    await start_worker()
    with pytest.raises(Conflict, match="Redis lost 1 of this client's appends"):
        await memory.flush("s")

    await memory.append("s", [user("lost")])
    await memory.flush("s")
    assert await transcript(memory, "s") == [user("kept"), *[user("later")] * later, user("lost")]


@pytest.mark.parametrize("fate", ["archived", "sent again", "rewound", "deleted"])
async def test_flush_returns_if_nothing_was_lost(memory, connect, start_worker, raw_redis, fate):
    other = await connect()
    first, _ = (await memory.append("s", rounds(1), idempotency_key="k")).ids
    if fate == "archived":
        await other.sessions()
    elif fate == "rewound":
        await other.rewind("s", before=first)
    elif fate == "deleted":
        await other.delete("s")
    raw_redis.flushall()
    if fate == "sent again":
        await memory.append("s", rounds(1), idempotency_key="k")
    await start_worker()
    await memory.flush("s")
    assert await transcript(memory, "s") == (rounds(1) if fate in ("archived", "sent again") else [])


@pytest.mark.parametrize("minutes", [10, -10])
async def test_retention_ignores_the_clocks_of_backends_and_workers(connect, urls, monkeypatch, minutes):
    memory, brief = await connect(policy=Policy(retention=300)), await connect(policy=Policy(retention=0.001))
    true_time = time.time_ns
    with monkeypatch.context() as clock:
        clock.setattr(time, "time_ns", lambda: true_time() - minutes * 60 * 10**9)
        await memory.append("live", rounds(1))
        await memory.fork("live", "fork")
        await memory.configure("pinned", Policy(retention=300))
        await memory.pin("pinned", "Be brief.")
        await brief.append("expired", rounds(1))
        assert len((await memory.sessions()).items) == 4

        clock.setattr(time, "time_ns", lambda: true_time() + minutes * 60 * 10**9)
        stores = Stores(*urls)
        await do_chores(stores)
        await stores.close()
    assert {each.session_id for each in (await memory.sessions()).items} == {"live", "fork", "pinned"}
