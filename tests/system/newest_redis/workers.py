"""Workers for tests that run where arq isn't installed, hosted by one process of another environment.

Each connection to the host is one worker: it sends its settings, and closes its half to stop it.
"""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path


@contextmanager
def worker_host(python):
    """The port of a new host. The host ends with its input, so it can't outlive this process."""
    command = [python, "-m", __name__]
    root = Path(__file__).parents[3]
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
    from memory_worker.cli.service import open_worker
    from memory_worker.runtime import logs

    async def serve(reader, writer):
        settings, urls = json.loads(await reader.readline())
        try:
            async with open_worker(Settings(_env_file=None, **settings), *urls) as worker:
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
