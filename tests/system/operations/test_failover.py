"""Losing the primary of either store, for a client and a worker that have only URLs."""

from urllib.parse import quote

import pytest
import redis

from memory_store import InvalidInput, Memory, Unavailable
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, free_port
from tests.support.chat import entries, eventually, user
from tests.support.faults import persistently, say
from tests.system.operations.servers import PASSWORD, Certificates, SentinelServer, admin, initiate
from tests.worker.local.helpers import wait_for


async def chat_through(urls, running, failure):
    worker = running(WorkerProcess(*urls, env={"MEMORY_LEASE": "2"}))
    said = [f"message {index}" for index in range(30)]
    async with Memory(*urls) as memory:
        for text in said[:10]:
            await say(memory, text)
        await persistently(lambda: memory.flush("s", timeout=60))
        for text in said[10:20]:
            await say(memory, text)
        failure()
        for text in said[20:]:
            await say(memory, text)
        await persistently(lambda: memory.flush("s", timeout=60))
        found = await persistently(lambda: entries(memory, "s"))
        assert [(entry.seq, entry.message) for entry in found] == list(enumerate(map(user, said), 1))
        assert (await memory.context("s")).messages == list(map(user, said))
    assert worker.running
    assert "zebra" not in worker.output()


async def test_sentinel_fails_over_with_tls_and_passwords(tmp_path, running, mongo_server, raw_mongo):
    certificates, ports = Certificates.issue(tmp_path), [free_port() for _ in range(3)]
    login = ["--requirepass", PASSWORD, "--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0"]
    primary = running(RedisServer(tmp_path / "a", ports[0], [*login, *certificates.for_redis(ports[0])]))
    following = ["--replicaof", "127.0.0.1", str(primary.port), *certificates.for_redis(ports[1])]
    running(RedisServer(tmp_path / "b", ports[1], [*login, *following]))
    access = {"password": PASSWORD, "ssl": True, "ssl_ca_certs": certificates.authority}
    with redis.Redis("127.0.0.1", primary.port, **access) as raw:
        await eventually(lambda: raw.info().get("slave0", {}).get("state") == "online")
        guarded = ["--requirepass", PASSWORD + "2", *certificates.for_redis(ports[2])]
        sentinel = running(SentinelServer(tmp_path / "sentinel", ports[2], primary, PASSWORD, guarded))
        await eventually(lambda: "+slave" in sentinel.output())
        gone = running(RedisServer(tmp_path / "gone"))
        gone.kill()

        def crash():
            # Replication is asynchronous, and this test is not about what that can lose.
            raw.set("marker", 1)
            assert raw.wait(1, 30_000) == 1
            primary.kill()
            with redis.Redis("127.0.0.1", sentinel.port, **access | {"password": PASSWORD + "2"}) as watcher:
                watcher.execute_command("SENTINEL", "SET", "chat", "down-after-milliseconds", 1500)

        secret = quote(PASSWORD, safe="")
        url = (
            f"rediss+sentinel://:{secret}@127.0.0.1:{gone.port},127.0.0.1:{sentinel.port}/chat/3"
            f"?ssl_ca_certs={certificates.authority}&sentinel_password="
        )
        async with Memory(url + "zebra-wrong", mongo_server.url) as memory:
            with pytest.raises(Unavailable, match=f"Sentinel 127.0.0.1:{sentinel.port} - Auth") as caught:
                await memory.context("s")
        assert "zebra" not in str(caught.value)
        await chat_through((f"{url}{secret}2", mongo_server.url), running, crash)
    assert "+switch-master" in sentinel.output()
    with redis.Redis("127.0.0.1", ports[1], **access) as promoted:
        assert promoted.info("keyspace").keys() == {"db0", "db3"}


async def test_a_replica_set_fails_over(tmp_path, running, redis_server, raw_redis):
    members = [running(MongoServer(tmp_path / name, extra_args=["--replSet=chat"])) for name in "abc"]
    initiate("chat", members)

    def crash():
        with admin(members[0]) as first:
            address = wait_for(lambda: first.command("hello").get("primary"))  # a stall starts an election
        next(member for member in members if member.url.endswith(address)).kill()

    hosts = ",".join(f"127.0.0.1:{member.port}" for member in members)
    await chat_through((redis_server.url, f"mongodb://{hosts}/chat?replicaSet=chat"), running, crash)


@pytest.mark.parametrize(
    "rest",
    [
        "127.0.0.1:1",
        "127.0.0.1:1,/chat",
        "127.0.0.1:port/chat",
        "127.0.0.1:1/chat/db",
        "127.0.0.1:1/chat?x=1",
    ],
)
def test_a_bad_sentinel_url_is_refused_without_its_password(rest, mongo_server):
    with pytest.raises(InvalidInput, match=r"redis\+sentinel://host") as caught:
        Memory(f"redis+sentinel://:zebra@{rest}", mongo_server.url)
    assert "zebra" not in str(caught.value)
