"""A caller of the API, and the programs that only some machines have."""

import asyncio
import json
import os
import shutil
import ssl
from contextlib import asynccontextmanager

import httpx
import pytest

KEYS = {"shop": "shop-key-0123456789", "银行": "bank-key-0123456789"}
KEYS_SETTING = ",".join(f"{namespace}:{key}" for namespace, key in KEYS.items())
HEAD = b"POST /v1/append HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Api(httpx.AsyncClient):
    def __init__(self, url):
        # The server speaks plain HTTP, and loading the certificates would take longer than most tests.
        super().__init__(base_url=url, trust_env=False, timeout=60, verify=_NO_CERTIFICATES)
        self.url = url

    async def attempt(self, call, /, headers=None, **arguments):
        headers = {"Content-Type": "application/json", **(headers or {})}
        return await self.post(f"/v1/{call}", content=json.dumps(arguments), headers=headers)

    async def call(self, call, /, **arguments):
        response = await self.attempt(call, **arguments)
        assert response.status_code == 200, response.text
        return response.json()


@asynccontextmanager
async def unfinished(api, sent):
    """Send the start of a request, and keep the connection open."""
    reader, writer = await asyncio.open_connection(api.base_url.host, api.base_url.port)
    try:
        writer.write(sent)
        async with asyncio.timeout(30):
            yield reader
    finally:
        writer.close()


def refusal(response):
    """The status and code of a failure, once its shape is checked."""
    assert response.headers["content-type"] == "application/json"
    (error,) = response.json().values()
    assert error.keys() == {"code", "message"}
    assert error["message"]
    return response.status_code, response.json()["error"]["code"]


def program(*names):
    """The path of the first of these that is installed. With REQUIRE_TOOLS, as in CI, nothing skips."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    give_up = pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip
    return give_up(f"this test needs {names[0]} on PATH")


async def run(*command, **options):
    """The output of a command that must succeed. The event loop goes on serving meanwhile."""
    process = await asyncio.create_subprocess_exec(
        *command, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT, **options
    )
    try:
        output = (await process.communicate())[0].decode()
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0, output
    return output
