"""A Redis at its `maxmemory` is reported, workers make room in it, and an eviction leaves nothing stuck."""

import asyncio
import json

import httpx
import pytest
from typer.testing import CliRunner

from memory_settings import Settings
from memory_store import BacklogFull, Policy
from memory_store.storage.redis import keys
from memory_worker.cli.app import app
from memory_worker.http.server import open_server
from tests.storage.test_limits import fill
from tests.support.chat import eventually, rounds, transcript, user, words
from tests.support.faults import key_of

pytestmark = pytest.mark.own_redis
WINDOW = Policy(strategy="window", max_tokens=100_000)


def used_memory(raw_redis):
    info = raw_redis.info("memory")
    return info["used_memory"] - info["mem_not_counted_for_evict"]


async def status(urls):
    env = {"MEMORY_REDIS_URL": urls[0], "MEMORY_MONGO_URL": urls[1]}
    result = await asyncio.to_thread(CliRunner().invoke, app, ["status", "--json"], env=env)
    return result.exit_code, json.loads(result.stdout)


async def test_status_and_readiness_tell_that_appends_fail(connect, urls, raw_redis):
    # The checks themselves take about 400 kB, depending on how many connections and buffers are left.
    raw_redis.config_set("maxmemory", used_memory(raw_redis) + 5_000_000)
    async with (
        open_server(Settings(shutdown_grace=0), *urls, None, port=0) as url,
        httpx.AsyncClient() as http,
    ):
        assert (await http.get(f"{url}/ready")).status_code == 200
        assert "out of memory" not in str((await status(urls))[1])

        raw_redis.config_set("maxmemory", used_memory(raw_redis) + 100_000)
        assert "out of memory" in str((await fill(await connect(policy=WINDOW), "s"))[1])
        response = await http.get(f"{url}/ready")
        assert (response.status_code, "out of memory" in response.text) == (503, True)
        code, report = await status(urls)
        assert (code, "out of memory" in report["problems"][0]) == (1, True)


@pytest.mark.parametrize(("policy", "kind"), [("allkeys-lru", "problems"), ("volatile-lru", "warnings")])
async def test_only_a_policy_that_can_evict_messages_fails_status(urls, raw_redis, policy, kind):
    raw_redis.config_set("maxmemory-policy", policy)
    _, report = await status(urls)
    assert [name for name in ("problems", "warnings") if policy in str(report[name])] == [kind]


@pytest.mark.system
async def test_a_burst_archives_and_then_says_that_redis_is_full(
    connect, make_worker, urls, raw_redis, raw_mongo
):
    await (await connect(policy=Policy(max_tokens=1000))).append("s", [user(words(100))] * 30)
    raw_redis.config_set("maxmemory", 1)
    async with make_worker({"shutdown_grace": 0}, urls) as worker, asyncio.timeout(30):
        with pytest.raises(BacklogFull, match="raise its maxmemory"):
            await worker.run(burst=True)
    assert raw_mongo.messages.count_documents({}) == 30


@pytest.mark.system
async def test_workers_drop_the_longest_idle_sessions_to_make_room(connect, start_worker, raw_redis):
    memory, messages = await connect(policy=WINDOW), [user("x" * 40 + words(20_000))]
    names = [f"s{number}" for number in range(20)]
    worker = await start_worker()
    for name in names:
        await memory.append(name, messages, user_id="u")
    seconds, microseconds = raw_redis.time()
    for name in names:
        await memory.flush(name)
    await worker.stopped()
    # Lua's garbage takes megabytes. Collected later, it would make room with no session dropped.
    raw_redis.script_flush("SYNC")
    raw_redis.config_set("maxmemory", limit := used_memory(raw_redis))

    def held():
        return [raw_redis.exists(keys.session(key_of(name)).state) for name in names]

    # Sessions stay until they have been idle for a second. A slow sweep that began before then could
    # pass over the oldest, and drop later ones.
    await eventually(lambda: raw_redis.time() > (seconds + 1, microseconds))
    worker = await start_worker()
    await eventually(lambda: not held()[0] and used_memory(raw_redis) < 0.8 * limit)
    await worker.stopped()
    assert held() == sorted(held())
    assert held()[-1] == 1
    await memory.append("s0", rounds(1), user_id="u")
    assert (await memory.context("s0")).messages == [*messages, *rounds(1)]


@pytest.mark.parametrize("evicted", ["session", "state", "pending", "queue", "totals"])
async def test_an_eviction_leaves_no_counter_stuck(memory, start_worker, raw_redis, evicted):
    await memory.append("s", rounds(1))
    await memory.sessions()  # which archives
    await memory.append("s", rounds(1, start=1))
    await memory.append("other", rounds(1))
    names = keys.session(key_of("s"))
    choices = {"state": [names.state], "pending": [names.pending], "totals": [keys.BACKLOG]}
    raw_redis.delete(*(choices | {"session": names, "queue": [keys.queue("archive").due]})[evicted])

    await start_worker()
    await eventually(lambda: not raw_redis.exists(keys.BACKLOG, keys.UNARCHIVED, keys.queue("archive").due))
    assert await transcript(memory, "s") == rounds(1 if evicted in ("session", "pending") else 2)
    assert await transcript(memory, "other") == rounds(1)
    state = json.loads(raw_redis.get(names.state))
    assert (state["bytes"], state["last"] - state["archived"]) == (0, 0)
