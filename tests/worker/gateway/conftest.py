from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from tests.support.llm import ScriptedLLM
from tests.worker.http.conftest import start_server  # noqa: F401


@pytest.fixture
def llm():
    """Unless it is scripted otherwise, it numbers its replies."""
    with ScriptedLLM(default=lambda body: f"Reply number {len(llm.requests)}.") as llm:
        yield llm


@pytest.fixture
async def gateway(start_server, llm):  # noqa: F811
    return await start_server(upstream_url=llm.url, upstream_api_key="upstream-key")


@pytest.fixture
async def gateway_to(start_server):  # noqa: F811
    """`await gateway_to(handler)` has an aiohttp handler for its upstream, to time or break a stream."""
    async with AsyncExitStack() as stack:

        async def gateway_to(handler, **settings):
            runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
            return await start_server(upstream_url=url, **settings)

        yield gateway_to
