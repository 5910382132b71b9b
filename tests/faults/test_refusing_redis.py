"""A Redis that answers, but can't do the work."""

import os
import platform
import subprocess
import sys

import pytest

from memory_store import Memory, Unavailable
from memory_worker.local import RedisServer, conda
from tests.support.chat import eventually, transcript, user


async def fail_to_save(raw_redis, redis_server):
    raw_redis.config_set("save", "3600 1")
    (redis_server.data_dir / "dump.rdb" / "in the way").mkdir(parents=True)
    raw_redis.bgsave()
    await eventually(lambda: raw_redis.info()["rdb_last_bgsave_status"] == "err")
    return "stop-writes-on-bgsave-error", "no"


async def lack_replicas(raw_redis, redis_server):
    raw_redis.config_set("min-replicas-to-write", 1)
    return "min-replicas-to-write", 0


@pytest.mark.parametrize(("fault", "cause"), [(fail_to_save, "MISCONF"), (lack_replicas, "NOREPLICAS")])
async def test_a_refusal_to_write_is_an_outage_with_its_cause(memory, raw_redis, redis_server, fault, cause):
    await memory.append("s", [user("before")])
    await memory.context("s")
    cure = await fault(raw_redis, redis_server)
    for call in (memory.append("s", [user("refused")]), memory.delete("s"), memory.pin("s", "refused")):
        with pytest.raises(Unavailable, match=cause) as caught:
            await call
        assert caught.type is Unavailable
    assert (await memory.context("s")).messages == [user("before")]
    raw_redis.config_set(*cure)
    await memory.append("s", [user("after")])
    assert await transcript(memory, "s") == [user("before"), user("after")]
    raw_redis.config_set("save", "")  # or it would refuse to stop


@pytest.mark.skipif(platform.machine() != "x86_64", reason="conda-forge has Redis 6 only there")
async def test_redis_6_takes_no_append(tmp_path, monkeypatch, mongo_server):
    channel = os.environ.get("MEMORY_CONDA_CHANNEL") or "conda-forge"
    command = [sys.executable, "-P", conda.__file__, channel, "redis-server 6.2.*", "old", "downloads"]
    subprocess.run(command, check=True)  # noqa: ASYNC221
    monkeypatch.setattr(
        "memory_worker.local.servers.find_program", lambda _: tmp_path / "old/bin/redis-server"
    )
    with RedisServer(tmp_path / "redis") as server:
        async with Memory(server.url, mongo_server.url) as memory:
            for _ in range(2):
                with pytest.raises(Unavailable, match="needs Redis 7"):
                    await memory.append("s", [user("hello")])
