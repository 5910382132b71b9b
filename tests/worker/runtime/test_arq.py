"""arq's loop runs the jobs, also after Redis was down or full, and arq's command starts a whole worker."""

import asyncio
import json
import logging
import os
import subprocess
import sys
import time
from datetime import timedelta

import pytest
from arq import ArqRedis

from memory_store import FlushTimeout, Policy
from memory_store.storage.redis import keys
from tests.support.chat import eventually, rounds, user, words
from tests.support.faults import key_of, persistently
from tests.worker.runtime.test_workers import left_by_jobs

pytestmark = pytest.mark.own_redis

ARQ = [sys.executable, "-m", "arq", "memory_worker.WorkerSettings"]
LONG = [user(words(100))] * 30


@pytest.fixture
def env(urls):
    return os.environ | {"MEMORY_REDIS_URL": urls[0], "MEMORY_MONGO_URL": urls[1]}


def arq(*flags, env=None):
    return subprocess.run([*ARQ, *flags], env=env, capture_output=True, text=True, check=False)


def test_importing_the_package_needs_no_arq():
    code = "import sys, memory_worker.local; sys.exit('arq' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_every_slow_and_periodic_job_is_run_by_arq_under_its_name(connect, start_worker, caplog):
    names = set()

    def note(record):
        if "→" in record.msg:
            names.add(record.args[1].split(":")[-1])
        return True

    caplog.set_level("INFO", "arq.worker")
    filters = logging.getLogger("arq.worker").filters
    filters.insert(0, note)
    try:
        await start_worker()
        memory = await connect(policy=Policy(max_tokens=1000))
        await memory.append("s", LONG, user_id="u")
        await memory.flush("s", until="profiled")
    finally:
        filters.remove(note)
    assert names == {"compact", "index", "profile", "sweep", "chores", "age", "quotas", "reindex", "migrate"}


def start_arq(env):
    return subprocess.Popen(ARQ, env=env, stderr=subprocess.PIPE, text=True)


@pytest.mark.system
async def test_the_arq_command_outlasts_redis_and_stops_cleanly(connect, env, redis_server, raw_redis):
    memory = await connect(policy=Policy(max_tokens=1000))
    with start_arq(env) as process:
        try:
            await memory.append("s", rounds(1))
            await memory.flush("s", until="summarized", timeout=60)
            redis_server.kill()
            assert any(json.loads(line)["event"] == "queue_failed" for line in process.stderr)
            redis_server.start()
            await persistently(lambda: memory.append("s", LONG))
            await memory.flush("s", until="summarized", timeout=60)
            assert arq("--check", env=env).returncode == 0
        finally:
            process.terminate()
        assert [json.loads(line)["event"] for line in process.stderr][-1] == "worker_stopped"
    assert process.returncode == 0
    assert not left_by_jobs(raw_redis)


@pytest.mark.system
async def test_burst_does_what_is_due_and_exits(connect, env, raw_redis):
    memory = await connect(policy=Policy(max_tokens=1000))
    await memory.append("s", LONG)
    assert arq("--burst", env=env).returncode == 0
    assert (await memory.stats("s")).unarchived == 0
    assert not raw_redis.exists(keys.queue("compact").due, keys.WORKERS)
    assert not left_by_jobs(raw_redis)
    assert arq("--check", env=env).returncode == 1


@pytest.mark.system
def test_the_arq_command_says_what_is_missing():
    run = arq()
    assert run.returncode == 1
    assert run.stderr.startswith("memory-store: no stores")
    assert run.stderr.count("\n") == 1


@pytest.mark.system
async def test_slow_jobs_wait_out_a_full_redis_and_retention_goes_on(
    connect, start_worker, raw_redis, raw_mongo
):
    memory = await connect(policy=Policy(max_tokens=1000))
    await memory.append("s", LONG)
    await (await connect(policy=Policy(retention=1))).append("brief", rounds(1))
    raw_redis.config_set("maxmemory", 1)
    await start_worker()
    await memory.flush("s")
    await eventually(lambda: not raw_redis.exists(keys.session(key_of("brief")).window))
    assert raw_redis.zcard(keys.WORKERS) == 1
    with pytest.raises(FlushTimeout):
        await memory.flush("s", until="summarized", timeout=0.1)

    raw_redis.config_set("maxmemory", 0)
    await memory.flush("s", until="summarized")


async def test_jobs_run_on_a_redis_that_refuses_info(memory, start_worker, raw_redis):
    raw_redis.execute_command("ACL", "SETUSER", "default", "-info")
    await start_worker()
    await memory.append("s", rounds(1))
    await memory.flush("s", until="summarized")


@pytest.mark.parametrize("hours", [-8, 8])
async def test_cron_jobs_follow_a_clock_that_jumps(worker, hours):
    await eventually(lambda: worker._runner.ready)
    jobs = worker._runner._arq.cron_jobs
    for job in jobs:
        job.next_run += timedelta(hours=hours)
    await eventually(lambda: all(j.next_run and abs(j.next_run.timestamp() - time.time()) < 10 for j in jobs))


async def test_a_worker_stops_though_redis_py_swallows_the_cancellation(start_worker, monkeypatch):
    polling, swallowed = asyncio.Event(), []

    async def poll(*_, **__):
        polling.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            if swallowed:
                swallowed.append("cancelled again")
                raise
            swallowed.append("once")
        return []

    monkeypatch.setattr(ArqRedis, "zrangebyscore", poll)
    worker = await start_worker()
    await polling.wait()
    await worker.stopped()
    assert swallowed == ["once"]
