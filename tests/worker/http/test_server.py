"""Starting, stopping, and living through outages."""

import asyncio
import os
import signal
import socket
from functools import wraps

import pytest

from memory_settings import Settings
from memory_store import Memory, MemoryStoreError
from memory_worker.cli.long_running import serve
from memory_worker.http.server import open_server
from memory_worker.local import free_port
from tests.support.chat import eventually, user
from tests.worker.http.helpers import Api, refusal


@pytest.fixture
def dead_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


async def test_a_taken_or_impossible_port_is_one_clear_line(api, urls):
    taken = api.base_url.port
    for port, cause in (
        (taken, f"can't listen on 127.0.0.1 port {taken}: Address already in use"),
        (70_000, "the port .*"),
    ):
        with pytest.raises(MemoryStoreError, match=f"^{cause}$"):
            await open_server(Settings(), *urls, None, port=port).__aenter__()


async def test_readiness_tells_of_mongodb_and_the_workers(api, start_worker):
    assert not (await api.get("/ready")).json()["workers"]
    await start_worker()

    async def both():
        return (await api.get("/ready")).json() == {"mongodb": True, "workers": True}

    await eventually(both)


async def test_monitors_may_probe_with_head_and_no_key(start_server):
    api = await start_server(http_keys="shop:0123456789abcdef")
    assert [(await api.head(path)).status_code for path in ("/health", "/ready")] == [200, 200]


async def test_without_redis_it_is_alive_but_not_ready(start_server, urls, dead_port):
    api = await start_server((f"redis://:hunter2@127.0.0.1:{dead_port}", urls[1]))
    assert (await api.get("/health")).json() == {}
    assert refusal(await api.get("/ready")) == (503, "unavailable")
    response = await api.attempt("context", session_id="s")
    assert refusal(response) == (503, "unavailable")
    assert "hunter2" not in response.text
    assert 'memory_store_up{store="redis"} 0.0' in (await api.get("/metrics")).text


@pytest.mark.system
async def test_without_mongodb_it_stays_ready_and_chats_go_on(start_server, urls, dead_port):
    api = await start_server((urls[0], f"mongodb://127.0.0.1:{dead_port}/?serverSelectionTimeoutMS=200"))
    assert (await api.get("/ready")).json() == {"mongodb": False, "workers": False}
    await api.call("append", session_id="s", messages=[user("a")])
    context = await api.call("context", session_id="s")
    assert (context["messages"], context["degraded"]) == ([user("a")], ["mongodb_unavailable"])
    assert context["coverage"] is None
    assert refusal(await api.attempt("history", session_id="s")) == (503, "unavailable")


@pytest.fixture
def flushing(monkeypatch):
    """`await flushing(api)` gives a request that has arrived, and stays in flight until a worker runs."""
    arrived, flush = asyncio.Event(), Memory.flush

    @wraps(flush)  # the route is derived from its signature
    async def watched(self, **arguments):
        arrived.set()
        await flush(self, **arguments)

    async def flushing(api):
        await api.call("append", session_id="s", messages=[user("a")])
        request = asyncio.create_task(api.attempt("flush", session_id="s", timeout=100))
        await arrived.wait()
        return request

    monkeypatch.setattr(Memory, "flush", watched)
    return flushing


async def test_a_signal_lets_a_request_finish(urls, flushing, start_worker, monkeypatch):
    settings = Settings(redis_url=urls[0], mongo_url=urls[1], shutdown_grace=60)
    monkeypatch.setattr("memory_worker.cli.long_running._logged_settings", lambda: settings)
    port = free_port()

    def closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port))

    serving = asyncio.create_task(serve(None, port))
    await eventually(lambda: not closed())
    async with Api(f"http://127.0.0.1:{port}") as api:
        request = await flushing(api)
        os.kill(os.getpid(), signal.SIGTERM)
        await eventually(closed)
        await start_worker()
        assert (await request).status_code == 200
    await serving


async def test_a_request_that_outlasts_the_grace_is_told_to_try_again(urls, flushing):
    async with open_server(Settings(shutdown_grace=0), *urls, None, port=0) as url:
        api = Api(url)
        request = await flushing(api)
    assert refusal(await request) == (503, "unavailable")
    await api.aclose()
