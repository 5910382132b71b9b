import asyncio
import json

import pytest
from typer.testing import CliRunner

from memory_store.storage.redis import keys
from memory_worker.cli.app import app
from memory_worker.local import RedisServer, WorkerProcess
from tests.support.chat import eventually, rounds
from tests.support.faults import key_of


@pytest.fixture
def status(urls):
    async def status(*arguments, redis_url=urls[0], mongo_url=urls[1]):
        env = {"MEMORY_REDIS_URL": redis_url, "MEMORY_MONGO_URL": mongo_url}
        return await asyncio.to_thread(CliRunner().invoke, app, ["status", *arguments], env=env)

    return status


@pytest.fixture
def heartbeat(raw_redis):
    def heartbeat(name, seconds_ago):
        raw_redis.zadd(keys.WORKERS, {name: (raw_redis.time()[0] - seconds_ago) * 1000})

    return heartbeat


@pytest.mark.system
async def test_a_worker_and_no_backlog_are_ok_until_a_session_keeps_failing(
    status, memory, urls, raw_redis, raw_mongo
):
    with WorkerProcess(*urls) as worker:
        await memory.append("s", rounds(1))
        await memory.flush("s", until="summarized")
        result = await status("--json")
        report = json.loads(result.stdout)
        assert (result.exit_code, report["ok"], report["problems"], report["warnings"]) == (0, True, [], [])
        assert report["stores"]["redis"] == {"address": urls[0], "up": True}
        assert [f"-{worker.pid}-" in name for name in report["workers"]] == [True]
        assert report["backlog"] == {"messages": 0, "bytes": 0}

        raw_mongo.sessions.insert_one({"_id": key_of("bad"), "format": 99})
        await memory.append("bad", rounds(1))
        await eventually(lambda: raw_redis.exists(keys.queue("archive").failures))
        briefly, too_long = await status("--max-wait", "600"), await status("--max-wait", "0")
    assert (briefly.exit_code, briefly.stdout.splitlines()[-1]) == (0, "ok")
    assert "upgrade memory-store" in briefly.stdout
    assert too_long.exit_code == 1
    assert "problem: Work in the archive queue has been failing" in too_long.stdout


async def test_a_silent_worker_is_no_worker(status, memory, heartbeat):
    heartbeat("killed", 30)
    await memory.append("s", rounds(2))
    result = await status()
    assert result.exit_code == 1
    assert "No worker is running" in result.stdout
    assert "4 messages" in result.stdout


async def test_work_that_waits_too_long_is_a_problem(status, memory, heartbeat, raw_redis):
    heartbeat("stuck", -600)
    await memory.append("s", rounds(1))
    raw_redis.zincrby(keys.queue("archive").due, -100_000, key_of("s"))
    result = await status("--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["queues"]["archive"]["due"]) == (1, 1)
    assert ["has waited" in problem for problem in report["problems"]] == [True]
    assert (await status("--max-wait", "600")).exit_code == 0


async def test_a_store_that_is_down_is_named_without_its_password(status, heartbeat, tmp_path):
    with RedisServer(tmp_path) as stopped:
        address = f"127.0.0.1:{stopped.port}"
    result = await status("--json", redis_url=f"redis://{address}?password=zebra@zebra")
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert report["stores"]["redis"] == {"address": f"redis://{address}", "up": False}
    assert (report["stores"]["mongodb"]["up"], report["workers"]) == (True, None)
    assert "zebra" not in result.output

    heartbeat("alive", -600)
    result = await status(mongo_url=f"mongodb://u:zebra@{address}/?serverSelectionTimeoutMS=100")
    assert result.exit_code == 1
    assert f"DOWN, mongodb://{address}" in result.stdout
    assert "zebra" not in result.output
