"""Workers for tests, with short intervals.

Where arq isn't installed, one process of another environment hosts them. Each connection to that host is
one worker: it sends its settings, and closes its half to stop it.
"""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

QUICK = {"tick": 0.5, "slowest_poll": 0.02, "after_outage": 0.05, "first_retry": 0.02, "index_delay": 30}
"""Indexing keeps its delay, so that a test decides when it happens: `flush` makes it due."""


def open_test_worker(options, urls):
    """`options` holds settings and intervals."""
    from memory_settings import Settings
    from memory_worker.runtime.intervals import Intervals
    from memory_worker.startup import open_worker

    intervals = Intervals(**{name: options.get(name, seconds) for name, seconds in QUICK.items()})
    settings = Settings(_env_file=None, **{name: options[name] for name in options.keys() - QUICK.keys()})
    return open_worker(settings, *urls, intervals)


@contextmanager
def worker_host(python):
    """The port of a new host. The host ends with its input, so it can't outlive this process."""
    command = [python, "-m", __name__]
    root = Path(__file__).parents[2]
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MEMORY_", "OPENAI_"))}
    with subprocess.Popen(command, cwd=root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        yield int(host.stdout.readline())


class HostedWorker:
    """Runs and stops as a `Worker` does."""

    def __init__(self, reader, writer):
        self._reader = reader
        self.stop = writer.write_eof

    async def run(self):
        assert await self._reader.read() == b"stopped\n", "the worker failed: see its host's output"


@asynccontextmanager
async def hosted_worker(port, settings, urls):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(json.dumps([settings, urls]).encode() + b"\n")
        assert await reader.readline() == b"started\n", "the worker failed: see its host's output"
        yield HostedWorker(reader, writer)
    finally:
        writer.close()


async def _host():
    from memory_settings import Settings
    from memory_worker.runtime import logs

    async def serve(reader, writer):
        settings, urls = json.loads(await reader.readline())
        try:
            async with open_test_worker(settings, urls) as worker:
                running = asyncio.create_task(worker.run())
                writer.write(b"started\n")
                await reader.read()
                worker.stop()
                await running
            writer.write(b"stopped\n")
        finally:
            writer.close()

    logs.configure(Settings(_env_file=None))
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_host())
