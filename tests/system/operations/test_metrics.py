"""What a scrape and a starting worker's log tell."""

import asyncio
import urllib.request

import pytest
from structlog.testing import capture_logs

from memory_store.storage.stores import Stores
from memory_worker.local import RedisServer, WorkerProcess, free_port
from memory_worker.runtime import metrics
from memory_worker.runtime.health import redis_risks
from tests.support.chat import eventually, rounds
from tests.support.faults import events, key_of, samples


async def scrape(port):
    def get():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/metrics", timeout=30) as response:
            return samples(response.read())

    return await asyncio.to_thread(get)


async def rendered(*urls):
    stores = Stores(*urls)
    try:
        return samples(await metrics.render(stores))
    finally:
        await stores.close()


async def test_gauges_show_the_backlog_and_its_age(memory, urls, raw_redis):
    await memory.append("a", rounds(2))
    await memory.append("b", rounds(1))
    raw_redis.zincrby("memory:q:archive:due", -100_000, key_of("b"))
    found = await rendered(*urls)
    assert (found["memory_backlog_messages"], found["memory_workers"]) == (6, 0)
    assert found["memory_backlog_bytes"] > 6 * 100
    assert (found["memory_due_sessions archive"], found["memory_due_sessions compact"]) == (2, 0)
    assert found["memory_oldest_due_seconds archive"] >= 100
    assert found["memory_oldest_due_seconds compact"] == 0
    assert found["memory_store_up redis"] == found["memory_store_up mongodb"] == 1


async def test_a_scrape_works_while_redis_is_down(mongo_server, tmp_path):
    with RedisServer(tmp_path) as stopped:
        pass
    found = await rendered(stopped.url, mongo_server.url)
    assert (found["memory_store_up redis"], found["memory_store_up mongodb"]) == (0, 1)
    assert "memory_backlog_messages" not in found


async def test_a_worker_counts_its_jobs_and_their_failures(memory, urls, raw_mongo):
    with WorkerProcess(*urls, env={"MEMORY_METRICS_PORT": str(free_port())}) as worker:
        port = (await eventually(lambda: events(worker, "metrics_listening")))[0]["port"]
        await memory.append("s", rounds(2))
        await memory.flush("s", until="summarized")
        found = await scrape(port)
        assert (found["memory_archived_messages_total"], found["memory_backlog_messages"]) == (4, 0)
        assert found["memory_job_seconds_sum archive"] > 0
        assert (found["memory_job_failures_total archive"], found["memory_workers"]) == (0, 1)

        raw_mongo.sessions.insert_one({"_id": key_of("bad"), "format": 99})
        await memory.append("bad", rounds(1))
        await eventually(lambda: len(events(worker, "job_failed")) > 1)
        found = await scrape(port)
    assert found["memory_job_failures_total archive"] >= 1
    assert found["memory_failing_sessions archive"] == 1


async def test_workers_on_one_host_each_take_a_port(start_worker):
    first = free_port()
    with capture_logs() as logged:
        for _ in range(2):
            await start_worker(metrics_port=first)
    ports = [event["port"] for event in logged if event["event"] == "metrics_listening"]
    assert first == ports[0] < ports[1]
    for port in ports:
        assert (await scrape(port))["memory_store_up redis"] == 1


@pytest.mark.parametrize(("seconds", "callers"), [(0.1, 1), (600, 40)])
async def test_silent_callers_are_dropped_in_time_or_for_others(start_worker, monkeypatch, seconds, callers):
    with capture_logs() as logged:
        await start_worker(metrics_port=free_port())
    (port,) = [event["port"] for event in logged if event["event"] == "metrics_listening"]
    with monkeypatch.context() as patch:
        patch.setattr(metrics, "SCRAPE_SECONDS", seconds)
        silent = [await asyncio.open_connection("127.0.0.1", port) for _ in range(callers)]
        assert await silent[0][0].read() == b""
    assert (await scrape(port))["memory_store_up redis"] == 1
    for _, writer in silent:
        writer.close()


@pytest.mark.parametrize(
    ("arguments", "risks"),
    [
        ([], set()),
        (["--maxmemory-policy", "volatile-lru"], {"eviction"}),
        (["--appendonly", "no", "--rename-command", "CONFIG", ""], {"persistence"}),
        (["--rename-command", "INFO", ""], {"unknown"}),
    ],
)
async def test_a_redis_that_can_lose_messages_is_recognized(mongo_server, tmp_path, arguments, risks):
    with RedisServer(tmp_path, extra_args=arguments) as server:
        stores = Stores(server.url, mongo_server.url)
        assert (await redis_risks(stores)).keys() == risks
        await stores.close()


async def test_a_starting_worker_warns_of_such_a_redis(mongo_server, raw_mongo, tmp_path):
    arguments = ["--appendonly", "no", "--maxmemory-policy", "allkeys-lru"]
    with (
        RedisServer(tmp_path, extra_args=arguments) as server,
        WorkerProcess(server.url, mongo_server.url) as worker,
    ):
        await eventually(lambda: len(events(worker, "redis_unsafe")) == 2)
    eviction, persistence = events(worker, "redis_unsafe")
    assert eviction["level"] == "warning"
    assert "allkeys-lru" in eviction["advice"]
    assert "appendonly" in persistence["advice"]
