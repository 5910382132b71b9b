"""The commands of docs/guides/scaling.md, on a cluster of two shards."""

import re
from pathlib import Path

import orjson
import pymongo
import pytest

from memory_store import Memory, Policy
from memory_worker.local import MongoServer, WorkerProcess
from memory_worker.local.process import Child
from memory_worker.local.servers import find_program
from tests.support.chat import rounds, text, transcript, user
from tests.support.faults import events, key_of
from tests.system.operations.servers import initiate

DOCS = Path(__file__).parents[3] / "docs/guides/scaling.md"
MIDDLE = "8"
"""Keys are hexadecimal digests."""


class Router(MongoServer):
    def _spawn(self, output):
        address = ["--bind_ip=127.0.0.1", f"--port={self.port}", "--nounixsocket"]
        return Child([mongos(), *address, *self.extra_args], stdout=output)


def mongos():
    return Path(find_program("mongod")).with_name("mongos")


@pytest.fixture
def cluster(tmp_path, running):
    if not mongos().exists():
        pytest.skip("there is no mongos beside mongod")
    config = running(MongoServer(tmp_path / "config", extra_args=["--configsvr", "--replSet=config"]))
    shards = {
        n: running(MongoServer(tmp_path / n, extra_args=["--shardsvr", f"--replSet={n}"])) for n in "ab"
    }
    initiate("config", [config], configsvr=True)
    router = running(Router(tmp_path / "router", extra_args=[f"--configdb=config/127.0.0.1:{config.port}"]))
    with pymongo.MongoClient(router.url) as client:
        for name, shard in shards.items():
            initiate(name, [shard])
            client.admin.command("addShard", f"{name}/127.0.0.1:{shard.port}")
        client.admin.command("enableSharding", "memory_store", primaryShard="a")
        commands = re.findall(r'sh\.shardCollection\("(.+)", (\{.+\})\)', DOCS.read_text())
        assert len(commands) == 4
        for collection, written in commands:
            (field,) = key = orjson.loads(written)
            client.admin.command("shardCollection", collection, key=key)
            client.admin.command("moveRange", collection, min={field: MIDDLE}, toShard="b")
    return router, shards


async def test_sessions_live_on_one_shard_each(cluster, running, redis_server, raw_redis):
    router, shards = cluster
    names = [f"session {index}" for index in range(6)]
    assert {key_of(name) < MIDDLE for name in names} == {True, False}
    async with Memory(redis_server.url, router.url, policy=Policy(max_tokens=600)) as memory:
        for name in names:
            await memory.append(name, [user("My order is A-12345."), *rounds(15)], user_id=f"user of {name}")
        worker = running(WorkerProcess(redis_server.url, router.url))
        for name in names:
            await memory.flush(name, until="profiled", timeout=60)
        for shard, low in zip(shards.values(), (True, False), strict=True):
            with pymongo.MongoClient(shard.url, directConnection=True) as client:
                expected = {key_of(name) for name in names if (key_of(name) < MIDDLE) == low}
                for collection, field in (
                    ("messages", "session"),
                    ("segments", "session"),
                    ("sessions", "_id"),
                ):
                    assert set(client.memory_store[collection].distinct(field)) == expected

        raw_redis.flushall()
        for name in names:
            ids = (await memory.append(name, [user("kept"), user("taken back")])).ids
            await memory.rewind(name, before=ids[1])
            await memory.pin(name, "pinned")
            assert await transcript(memory, name) == [user("My order is A-12345."), *rounds(15), user("kept")]
            assert "A-12345" in text(await memory.context(name))
            assert (await memory.search("order", user_id=f"user of {name}"))[0].seq == 1
            await memory.flush(name, until="profiled", timeout=60)
        assert len((await memory.sessions()).items) == len(names)
        for name in names:
            await memory.delete_user(f"user of {name}")
        assert (await memory.sessions()).items == []
    assert not events(worker, "job_failed") + events(worker, "chore_failed")
