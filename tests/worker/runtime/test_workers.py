"""Worker processes that are stopped, killed or paused, and stores that restart under them."""

import os
import signal

import pytest

from memory_store.storage.redis import keys
from tests.support.chat import entries, eventually, rounds, transcript, user
from tests.support.faults import events, frozen, key_of, persistently, say, writes_blocked

pytestmark = [pytest.mark.system, pytest.mark.own_redis]

ARCHIVE = keys.queue("archive")


async def warm(memory):
    await memory.append("warm", rounds(1))
    await memory.flush("warm", until="summarized")


async def claimed(memory, raw_redis):
    await memory.append("s", rounds(2))
    await eventually(lambda: raw_redis.hexists(ARCHIVE.claims, key_of("s")))


def in_arq(raw_redis, session_id):
    jobs = (raw_redis.get(name) or b"" for name in raw_redis.keys("arq:job:*"))
    return any(key_of(session_id).encode() in job for job in jobs)


def left_by_jobs(raw_redis):
    return raw_redis.keys("arq:*") + raw_redis.keys(keys.jobs("*"))


async def test_a_worker_outlasts_crashes_of_both_stores(memory, spawn, redis_server, mongo_server, raw_mongo):
    worker = spawn(lease=2)
    said = []
    for step in (redis_server.kill, redis_server.start, mongo_server.kill, mongo_server.start):
        for _ in range(20 * redis_server.running):
            said.append(f"message {len(said)}")
            await say(memory, said[-1])
        step()
        if not redis_server.running:
            await eventually(lambda: events(worker, "claim_failed"))
    await persistently(lambda: memory.flush("s", timeout=60))

    assert worker.running
    assert raw_mongo.messages.count_documents({}) == len(said) == 60
    assert [(e.seq, e.message) for e in await entries(memory, "s")] == list(enumerate(map(user, said), 1))
    assert "message 1" not in worker.output()


async def test_a_worker_waits_for_a_redis_that_is_not_up_yet(memory, spawn, redis_server):
    redis_server.stop()
    worker = spawn(wait=False)
    await eventually(lambda: events(worker, "claim_failed"))
    redis_server.start()
    await warm(memory)


async def test_on_sigterm_a_worker_finishes_its_job(memory, spawn, raw_redis, raw_mongo):
    worker = spawn(shutdown_grace=60)
    await warm(memory)
    # `flush` returns when the lease ends, but the job counts as running until arq has removed it.
    await eventually(lambda: not in_arq(raw_redis, "warm"))
    with writes_blocked(raw_mongo):
        await claimed(memory, raw_redis)
        os.kill(worker.pid, signal.SIGTERM)
        assert (await eventually(lambda: events(worker, "worker_stopping")))[0]["jobs"] == 1
    await eventually(lambda: not worker.running)

    assert worker.returncode == 0
    assert (await memory.stats("s")).unarchived == 0
    assert not raw_redis.exists(keys.WORKERS)
    assert not left_by_jobs(raw_redis)


async def test_on_sigterm_a_slow_job_is_handed_back_without_its_lease(
    memory, spawn, start_worker, raw_redis, raw_mongo
):
    worker = spawn(shutdown_grace=0, lease=600)
    await warm(memory)
    with writes_blocked(raw_mongo):
        await claimed(memory, raw_redis)
        os.kill(worker.pid, signal.SIGTERM)
        await eventually(lambda: events(worker, "worker_stopped"))
    await start_worker()
    await memory.flush("s")
    assert await transcript(memory, "s") == rounds(2)
    await eventually(lambda: worker.returncode == 0)


async def test_another_worker_takes_over_from_a_killed_one_and_clears_up(
    memory, spawn, start_worker, raw_redis, raw_mongo
):
    worker = spawn(lease=2)
    await warm(memory)
    with writes_blocked(raw_mongo):
        await claimed(memory, raw_redis)
        await eventually(lambda: raw_redis.keys("arq:job:*"))
        worker.kill()
    (dead,) = raw_redis.zrange(keys.WORKERS, 0, -1)
    raw_redis.zincrby(keys.WORKERS, -60_000, dead)  # as if it had been silent for a minute

    successor = await start_worker()
    await memory.flush("s")
    assert await transcript(memory, "s") == rounds(2)
    await eventually(lambda: raw_redis.zscore(keys.WORKERS, dead) is None)
    await successor.stopped()
    assert not left_by_jobs(raw_redis)


async def test_a_worker_paused_past_its_lease_brings_nothing_back(
    memory, spawn, start_worker, raw_redis, raw_mongo
):
    paused = spawn(lease=1)
    await warm(memory)
    with writes_blocked(raw_mongo):
        await claimed(memory, raw_redis)
        os.kill(paused.pid, signal.SIGSTOP)
    with frozen(paused):
        await start_worker()
        await memory.flush("s")
        await memory.delete("s")
        await memory.append("s", [user("anew")])
    paused.stop()
    await memory.flush("s", until="summarized")
    assert await transcript(memory, "s") == (await memory.context("s")).messages == [user("anew")]
    assert raw_mongo.messages.count_documents({"session": key_of("s")}) == 1
