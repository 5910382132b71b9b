"""Breaking the servers that a test has started, and reading logs and metrics."""

import asyncio
import json
import os
import signal
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

import bson
import psutil
from prometheus_client.parser import text_string_to_metric_families

from memory_store import Unavailable
from memory_store.names import session_ref
from tests.support.chat import eventually, user


def key_of(session_id):
    return session_ref("default", session_id).key


def events(process, name):
    """The worker's log lines of one event. Every line must be JSON."""
    lines = process.output().split("\n")[:-1]
    return [event for event in map(json.loads, lines) if event["event"] == name]


def samples(body):
    """Values by name, followed by the values of their labels."""
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(body.decode())
        for sample in family.samples
    }


@contextmanager
def frozen(process):
    """It keeps its connections open, and answers nothing."""
    os.kill(process.pid, signal.SIGSTOP)
    try:
        # Until the signal is delivered, the process can still answer.
        while psutil.Process(process.pid).status() != psutil.STATUS_STOPPED:
            time.sleep(0.001)
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)


@contextmanager
def writes_blocked(raw_mongo):
    raw_mongo.client.admin.command("fsync", lock=True)
    try:
        yield
    finally:
        raw_mongo.client.admin.command("fsyncUnlock")


class BreakingLink:
    """A proxy to the test's MongoDB that breaks the connection at one write, and carries all else.

    `breaks_at` picks the write, given its command. With `after`, MongoDB applies it and the reply is lost.
    """

    def __init__(self, port, breaks_at, after):
        self._port, self._breaks_at, self._after = port, breaks_at, after
        self.has_broken = False
        self.connections = set()

    async def serve(self, from_client, to_client):
        self.connections.add(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while True:
                request = await _wire_message(from_client)
                breaks = not self.has_broken and (write := _write_in(request)) and self._breaks_at(write)
                self.has_broken |= bool(breaks)
                if breaks and not self._after:
                    break
                to_server.write(request)
                reply = await _wire_message(from_server)
                if breaks:
                    break
                to_client.write(reply)
        to_client.close()
        to_server.close()


async def _wire_message(reader):
    start = await reader.readexactly(4)
    return start + await reader.readexactly(int.from_bytes(start, "little") - 4)


def _write_in(message):
    """The command in an OP_MSG, if it is one that writes documents."""
    if int.from_bytes(message[12:16], "little") != 2013:
        return None
    command = bson.decode(message[21 : 21 + int.from_bytes(message[21:25], "little")])
    return command if next(iter(command)) in ("insert", "update", "delete", "findAndModify") else None


@asynccontextmanager
async def breaking_link(mongo_url, breaks_at, *, after):
    """A `BreakingLink`, whose `url` stands for MongoDB's."""
    parts = urlsplit(mongo_url)
    link = BreakingLink(parts.port, breaks_at, after)
    server = await asyncio.start_server(link.serve, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    link.url = (
        f"mongodb://127.0.0.1:{port}{parts.path or '/'}?directConnection=true&serverMonitoringMode=poll"
    )
    try:
        yield link
    finally:
        server.close()
        for task in link.connections:
            task.cancel()
        await asyncio.gather(*link.connections, return_exceptions=True)


async def persistently(call):
    """Try again until the stores are back, as a backend would."""

    async def attempt():
        try:
            return [await call()]
        except Unavailable as error:
            print(error)  # shown if the test fails
            return None

    return (await eventually(attempt, timeout=60))[0]


async def say(memory, text, session_id="s"):
    await persistently(lambda: memory.append(session_id, [user(text)], idempotency_key=text))
