import os
import signal
import socket
import threading

import psutil
import pymongo
import pytest
import redis

from memory_worker.local import LocalError, MongoServer, RedisServer, servers
from tests.worker.local.helpers import descendants, wait_for

both_servers = pytest.mark.parametrize("kind", [RedisServer, MongoServer])


@pytest.fixture(autouse=True)
def _installed(redis_server, mongo_server):
    """A first download happens here, outside any test's time limit."""


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_redis_persists_and_never_evicts(redis_server):
    with redis.Redis.from_url(redis_server.url, decode_responses=True) as client:
        assert client.config_get("appendonly") == {"appendonly": "yes"}
        assert client.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}


def test_servers_listen_on_loopback_only(redis_server, mongo_server):
    for server in (redis_server, mongo_server):
        sockets = psutil.Process(server.pid).net_connections()
        listening = {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}
        assert listening == {("127.0.0.1", server.port)}


def test_killed_redis_returns_on_its_port_with_its_data(tmp_path):
    with RedisServer(tmp_path / "a folder", extra_args=["--appendfsync", "always"]) as server:
        url, pid = server.url, server.pid
        with redis.Redis.from_url(url) as client:
            client.set("order", "A-1")
        server.kill()
        assert server.returncode == -signal.SIGKILL
        server.start()
        assert server.pid != pid
        with redis.Redis.from_url(url) as client:
            assert client.get("order") == b"A-1"


@pytest.mark.system
def test_killed_mongo_returns_on_its_port_with_its_data(tmp_path):
    with MongoServer(tmp_path / "a folder", extra_args=["--wiredTigerCacheSizeGB", "0.5"]) as server:
        url = server.url
        with pymongo.MongoClient(url, journal=True) as client:
            client.shop.orders.insert_one({"_id": "A-1"})
        server.kill()
        server.start()
        with pymongo.MongoClient(url) as client:
            assert client.shop.orders.find_one() == {"_id": "A-1"}


@both_servers
def test_stopping_is_clean_and_leaves_no_process(kind, tmp_path):
    before = descendants()
    with kind(tmp_path) as server:
        assert server.running
    assert server.returncode == 0
    assert descendants() <= before


@both_servers
def test_a_server_that_dies_is_reported_with_its_log(kind, tmp_path):
    before = descendants()
    with pytest.raises(LocalError, match=r"(?s)exited with status .*no-such-option"):
        kind(tmp_path, extra_args=["--no-such-option", "1"]).start()
    assert descendants() <= before


@both_servers
def test_a_taken_port_is_named(kind, tmp_path, taken_port):
    with pytest.raises(LocalError, match=f"port {taken_port} is in use"):
        kind(tmp_path, taken_port).start()


def test_losing_the_race_for_a_free_port_picks_another(tmp_path, taken_port):
    server = RedisServer(tmp_path)
    server.port = taken_port
    with server:
        assert server.port != taken_port


def test_free_ports_differ_before_any_is_bound(monkeypatch):
    monkeypatch.setattr(servers, "_SERVER_PORTS", range(10_000, 10_200))
    assert len({servers.free_port() for _ in range(60)}) == 60


def test_two_servers_never_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(servers, "_HANDOVER_SECONDS", 0)
    with RedisServer(tmp_path), pytest.raises(LocalError, match="Another redis-server is using"):
        RedisServer(tmp_path).start()


def test_a_server_outlives_the_thread_that_started_it(tmp_path):
    server = RedisServer(tmp_path)
    thread = threading.Thread(target=server.start)
    thread.start()
    thread.join()
    try:
        with redis.Redis.from_url(server.url) as client:
            assert client.ping()
    finally:
        server.stop()


def test_a_paused_server_stops_cleanly(tmp_path):
    with RedisServer(tmp_path) as server:
        os.kill(server.pid, signal.SIGSTOP)
    assert server.returncode == 0


def test_a_server_killed_from_outside_can_be_restarted(tmp_path):
    before = descendants()
    with RedisServer(tmp_path) as server:
        os.kill(server.pid, signal.SIGKILL)
        wait_for(lambda: not server.running)
        assert server.start().running
    assert descendants() <= before


def test_an_impossible_port_is_refused(tmp_path):
    with pytest.raises(LocalError, match="from 1 to 65535"):
        RedisServer(tmp_path, 70_000)
