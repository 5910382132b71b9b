from contextlib import AsyncExitStack

import pytest

from memory_settings import Settings
from memory_worker.http.server import open_server
from tests.worker.http.helpers import Api


@pytest.fixture
async def start_server(urls):
    """`await start_server(http_keys=...)` serves on a free port of loopback, and gives a caller of it."""
    async with AsyncExitStack() as stack:

        async def start_server(stores=urls, **settings):
            server = open_server(Settings(shutdown_grace=0, **settings), *stores, None, port=0)
            return await stack.enter_async_context(Api(await stack.enter_async_context(server)))

        yield start_server


@pytest.fixture
async def api(start_server):
    return await start_server()
