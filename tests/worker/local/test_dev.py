import os
import signal
import subprocess
import sys

import psutil
import pytest
import redis

from memory_worker.local import LocalError, free_port
from memory_worker.local.servers import dev_servers, find_dev
from tests.worker.local.helpers import alive, wait_for

pytestmark = pytest.mark.system

DEV = """
import signal, time
from memory_worker.local import free_port
from memory_worker.local.servers import dev_servers

# The test runner may have been started with these ignored, which children inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with dev_servers(redis_port=free_port(), mongo_port=free_port()) as servers:
    try:
        print("ready", flush=True)
        while True:
            time.sleep(0.05)
    finally:
        import redis
        print("still serving:", redis.Redis.from_url(servers[0].url).ping())
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, redis_server, mongo_server):
    monkeypatch.setenv("MEMORY_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def dev_process():
    with subprocess.Popen(
        [sys.executable, "-c", DEV], stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def start_dev():
    return dev_servers(redis_port=free_port(), mongo_port=free_port())


def test_dev_is_found_only_while_it_runs():
    assert find_dev() is None
    with start_dev() as (redis_server, mongo_server):
        assert find_dev() == (redis_server.url, mongo_server.url)
    assert find_dev() is None
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_a_second_dev_says_where_the_first_is(dev_process):
    urls = find_dev()
    with pytest.raises(LocalError, match=f"already running .*{urls[0]}"), start_dev():
        pass
    assert find_dev() == urls


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda s: s.name)
def test_a_signal_unwinds_in_order_and_leaves_nothing(dev_process, number):
    children = psutil.Process(dev_process.pid).children(recursive=True)
    assert children
    os.killpg(dev_process.pid, number)  # To the whole group, as a terminal does.
    assert dev_process.communicate()[0] == "still serving: True\n"
    assert not any(map(alive, children))
    assert find_dev() is None


def test_a_killed_dev_leaves_nothing_and_its_data_returns(dev_process, folder):
    with redis.Redis.from_url(find_dev()[0]) as client:
        client.set("order", "A-1")
    children = psutil.Process(dev_process.pid).children(recursive=True)
    dev_process.kill()
    dev_process.wait()
    assert (folder / "dev.json").exists()
    assert find_dev() is None
    with start_dev() as (server, _), redis.Redis.from_url(server.url) as client:
        assert client.get("order") == b"A-1"
    wait_for(lambda: not any(map(alive, children)))


def test_an_unusable_data_folder_is_named(folder):
    folder.write_text("a file")
    assert find_dev() is None
    with pytest.raises(LocalError, match=r"Can't keep data in .*MEMORY_DATA_DIR"), start_dev():
        pass
