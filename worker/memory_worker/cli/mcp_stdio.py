"""The `mcp` command, which a host starts and talks to on stdin and stdout. Logs go to stderr."""

import signal

from mcp.server.stdio import stdio_server

from memory_worker.cli.connect import load_settings, open_memory
from memory_worker.embedding import open_embedder
from memory_worker.mcp.server import create_server
from memory_worker.runtime import logs


async def run(user: str, agent: str | None, namespace: str | None) -> None:
    settings = load_settings()
    logs.configure(settings)
    # The SDK reads stdin in a thread that can't be cancelled, so Ctrl-C would wait for another line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    async with open_embedder(settings) as embedder, open_memory(namespace, embedder=embedder) as memory:
        server = create_server(memory, user, agent)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
