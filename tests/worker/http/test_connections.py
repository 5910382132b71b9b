"""Callers that hold a connection and do nothing with it."""

import asyncio
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import pytest

from memory_worker.http import connection, server
from memory_worker.local import free_port
from tests.support.chat import eventually, user
from tests.worker.http.helpers import HEAD, KEYS_SETTING, Api, unfinished

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def opened_with(api, sent):
    """The bytes are there before the server accepts, so no stall can use up its time for headers."""
    caller = socket.create_connection((api.base_url.host, api.base_url.port))
    caller.sendall(sent)
    return await asyncio.open_connection(sock=caller)


@pytest.mark.parametrize(
    ("start", "replies"),
    [(b"", 0), (HEAD, 0), (HEALTH + HEAD, 1), (HEAD + b"Content-Length: 1000000\r\n\r\n", 1)],
    ids=["silence", "headers", "the next request's headers", "a refused body"],
)
async def test_trickling_does_not_keep_a_connection_open(start_server, monkeypatch, start, replies):
    monkeypatch.setattr(connection, "HEADER_SECONDS", 0.5)
    api = await start_server(http_keys=KEYS_SETTING)
    reader, writer = await opened_with(api, start)
    received = b""
    with suppress(ConnectionError):
        async with asyncio.timeout(30):
            while not reader.at_eof():
                writer.write(b"a" if start else b"")
                with suppress(TimeoutError):
                    received += await asyncio.wait_for(reader.read(1000), 0.05)
    writer.close()
    assert received.count(b"HTTP/1.1 ") == replies


async def test_an_idle_connection_is_closed(start_server, monkeypatch):
    monkeypatch.setattr(server, "KEEP_ALIVE", 0.1)
    async with unfinished(await start_server(), HEALTH) as reader:
        assert (await reader.read()).startswith(b"HTTP/1.1 200")


@pytest.mark.system
async def test_a_slow_call_outlasts_the_time_for_headers(api, monkeypatch):
    await api.call("append", session_id="s", messages=[user("hi")])
    monkeypatch.setattr(connection, "HEADER_SECONDS", 0.5)
    body = b'{"session_id": "s", "timeout": 1}'
    request = HEAD.replace(b"append", b"flush") + b"Content-Length: %d\r\n\r\n" % len(body) + body
    reader, writer = await opened_with(api, request)
    with closing(writer):
        assert (await reader.readline()).startswith(b"HTTP/1.1 504")


async def test_a_caller_that_reads_no_reply_is_dropped(api, monkeypatch):
    monkeypatch.setattr(connection, "UNREAD_SECONDS", 0.1)
    lost, original = [], connection.Connection.connection_lost
    monkeypatch.setattr(
        connection.Connection, "connection_lost", lambda *args: (lost.append(1), original(*args))
    )
    with socket.create_connection((api.base_url.host, api.base_url.port)) as caller:
        # The replies are more than the kernel's buffers hold.
        caller.sendall(HEALTH.replace(b"/health", b"/openapi.json") * 400)
        await eventually(lambda: lost)


@pytest.mark.system
async def test_more_waiting_callers_than_files_shut_nobody_out(urls, tmp_path):
    port, log = free_port(), tmp_path / "log"
    script = (
        "import resource, runpy; from memory_worker.http import connection; "
        "connection.HEADER_SECONDS = 600; resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)); "
        "runpy.run_module('memory_worker', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "serve", "--port", str(port)]
    env = dict(zip(("MEMORY_REDIS_URL", "MEMORY_MONGO_URL"), urls, strict=True))
    api = Api(f"http://127.0.0.1:{port}")

    async def healthy():
        with suppress(ConnectionRefusedError):
            async with unfinished(api, HEALTH) as reader:
                return (await reader.readline()).startswith(b"HTTP/1.1 200")

    with ExitStack() as stack:
        output = stack.enter_context(log.open("w"))
        process = stack.enter_context(subprocess.Popen(command, env=env, stdout=output, stderr=output))  # noqa: ASYNC220
        stack.callback(process.terminate)
        await eventually(healthy, 60)
        for sent in (b"", HEAD, HEALTH):
            for _ in range(300):
                stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(sent)
            assert await healthy()
        async with api:
            await api.call("append", session_id="s", messages=[user("hi")])
    assert "Too many open files" not in log.read_text()
