"""Redis Cluster: a slot that moves, a primary that hangs, and TLS. `make test-cluster` has the rest."""

import asyncio
import time
from collections import Counter
from urllib.parse import quote

import pytest
from redis.crc import key_slot

from memory_store import BacklogFull, Memory, Policy, Unavailable
from memory_store.storage.redis import keys
from memory_store.storage.stores import Stores
from memory_worker.local import WorkerProcess
from memory_worker.runtime.health import check, redis_risks
from tests.support.chat import eventually, rounds, text, transcript, user
from tests.support.cluster import Cluster
from tests.support.cluster_view import tag_of
from tests.support.faults import frozen, key_of, persistently, say
from tests.system.operations.servers import PASSWORD, Certificates

NAMES = [f"session {number}" for number in range(12)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), replicas=True) as cluster:
        yield cluster


@pytest.fixture
def urls(cluster, mongo_server, raw_mongo):
    for node in cluster.nodes:
        node.start()
    cluster.settle()
    for node in cluster.primaries():
        node.ask("FLUSHALL")
    return cluster.url, mongo_server.url


def test_the_shards_never_change_and_are_spread_evenly():
    tags = keys.hash_tags()
    assert (len(set(tags)), tags[0], tags[-1]) == (64, "{10}", "{40}")
    assert set(Counter(key_slot(tag.encode()) // 2048 for tag in tags).values()) == {8}


async def test_every_job_runs_and_status_adds_up_the_shards(cluster, urls, connect, start_worker):
    memory, stores = await connect(policy=Policy(max_tokens=600)), Stores(*urls)
    for name in NAMES:
        await memory.append(name, [user("My order is A-12345."), *rounds(15)], user_id="u")
    assert all(node.ask("DBSIZE") for node in cluster.primaries())
    stats = (await check(stores)).queue_stats
    assert (stats.backlog_messages, stats.queues["archive"].due) == (31 * 12, 12)
    assert len((await memory.sessions(user_id="u")).items) == 12

    worker = await start_worker()
    for name in NAMES:
        await memory.flush(name, until="profiled")
        assert "A-12345" in text(await memory.context(name))
    stats = (await check(stores)).queue_stats
    assert (stats.backlog_messages, stats.workers) == (0, [worker.name])

    cluster.primaries()[-1].ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    assert list(await redis_risks(stores)) == ["eviction"]
    cluster.primaries()[-1].ask("CONFIG", "SET", "maxmemory-policy", "noeviction")
    await stores.close()
    await worker.stopped()
    assert not [name for node in cluster.primaries() for name in node.ask("KEYS", "arq:*")]


async def test_each_shard_has_its_share_of_the_backlog_limit(connect):
    memory = await connect(max_backlog_bytes=64 * 1000)
    await memory.append(NAMES[0], [user("long " * 1000)])
    with pytest.raises(BacklogFull):
        await memory.append(NAMES[0], [user("more")])
    await memory.append(NAMES[1], [user("in another shard")])


async def test_calls_wait_while_their_slot_moves(cluster, connect, start_worker):
    memory, worker = await connect(policy=Policy(max_tokens=600)), await start_worker()
    await memory.append("s", rounds(1))
    await memory.flush("s")
    # Archiving doesn't go through arq, which may not have started yet.
    (queue,) = await eventually(
        lambda: [
            name.decode().removesuffix(":health-check")
            for node in cluster.primaries()
            for name in node.ask("KEYS", f"*{worker.name}:health-check")
        ]
    )

    def move_to_and_fro():
        for tag in (tag_of(key_of("s")), queue) * 2:
            target = next(node for node in cluster.primaries() if node is not cluster.owner(tag))
            cluster.move(tag, target, between=lambda: time.sleep(0.03))

    moving, said = asyncio.create_task(asyncio.to_thread(move_to_and_fro)), 1
    while not moving.done() or said < 20:
        await memory.append("s", rounds(1, start=said))
        assert (await memory.context("s")).messages[-2:] == rounds(1, start=said)
        said += 1
    await moving
    await memory.flush("s", until="summarized", timeout=60)
    assert await transcript(memory, "s") == rounds(said)
    assert (await memory.context("s")).coverage.summarized


async def test_a_replica_that_missed_an_erasure_takes_over(cluster, urls, connect, running):
    memory, worker = await connect(), running(WorkerProcess(*urls, env={"MEMORY_LEASE": "2"}))
    primary = cluster.owner(tag_of(key_of("s")))
    elsewhere = next(name for name in NAMES if cluster.owner(tag_of(key_of(name))) is not primary)
    ids = (await memory.append("s", [user("kept"), user("erased")])).ids
    await memory.flush("s", timeout=60)
    with primary.client() as client:
        client.set(tag_of(key_of("s")), 1)
        assert client.wait(1, 30_000) == 1
        # From here the primary refuses its replica, which then knows nothing of the erasure.
        client.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
        client.client_kill_filter(_type="slave")
    await memory.delete_messages("s", ids[1:])
    await memory.append("s", [user("archived")])
    await memory.flush("s")

    with frozen(primary):
        await memory.append(elsewhere, [user("meanwhile")])
        await memory.flush(elsewhere, timeout=60)

        async def is_right():
            return (await persistently(lambda: memory.context("s"))).messages == [
                user("kept"),
                user("archived"),
            ]

        await eventually(is_right, timeout=60)
        await say(memory, "after")
        await persistently(lambda: memory.flush("s", timeout=60))
        assert await transcript(memory, "s") == [user("kept"), user("archived"), user("after")]
    primary.kill()
    assert worker.running


async def test_tls_and_a_login_with_the_rights_that_the_docs_name(tmp_path, running, mongo_server, raw_mongo):
    certificates = Certificates.issue(tmp_path)
    rights = ["--user", "chat", "on", f">{PASSWORD}", "~memory:*", "~arq:*", "+@all", "-@dangerous", "+info"]

    def guarded(node):
        return [*rights, *certificates.for_redis(node.port), "--tls-cluster", "yes"]

    access = {"ssl": True, "ssl_ca_certs": certificates.authority}
    with Cluster(tmp_path, 2, extra_args=guarded, **access) as cluster:
        hosts = cluster.url.partition("//")[2]
        url = (
            f"rediss+cluster://chat:{quote(PASSWORD, safe='')}@{hosts}?ssl_ca_certs={certificates.authority}"
        )
        worker = running(WorkerProcess(url, mongo_server.url))
        async with Memory(url, mongo_server.url) as memory:
            await memory.append("s", [user("I am vegan.")], user_id="u")
            await memory.flush("s", until="profiled", timeout=60)
        assert "refused" not in worker.output()
        async with Memory(url.replace("chat:", "chat:zebra"), mongo_server.url) as memory:
            with pytest.raises(Unavailable, match="invalid username-password") as caught:
                await memory.context("s")
        assert "zebra" not in str(caught.value)


async def test_the_wrong_kind_of_url_is_named(cluster, redis_server, mongo_server):
    for url, cause in {
        redis_server.url.replace("redis:", "redis+cluster:"): "(?i)cluster mode is not enabled",
        cluster.primaries()[0].url: r"redis\+cluster://",
    }.items():
        async with Memory(url, mongo_server.url) as memory:
            with pytest.raises(Unavailable, match=cause):
                await memory.append("s", [user("hello")])
