"""The SDK's client, as a host, over stdio and over HTTP."""

import json
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlencode

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.notes.helpers import texts
from tests.support.chat import assistant, user
from tests.worker.cli.processes import running
from tests.worker.http.helpers import KEYS, KEYS_SETTING, bearer, refusal

_PAGE = Path(__file__).parents[3] / "docs/guides/mcp.md"
_LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
_JSON = {"Content-Type": "application/json"}


def documented(number):
    """The lines of config that the docs give a host."""
    blocks = re.findall(r"```json\n(.*?)```", _PAGE.read_text(encoding="utf-8"), re.DOTALL)
    return json.loads(blocks[number])["mcpServers"]["memory"]


@asynccontextmanager
async def host(url, key=None, **options):
    async with (
        httpx2.AsyncClient(headers=bearer(key) if key else {}, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


async def use(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    (content,) = result.content
    assert result.is_error == fails, content.text
    return content.text


async def use_every_tool(client, memory):
    await memory.append("trip", [user("Where is my locker?"), assistant("Locker 4471 \ud83d")], user_id="ana")
    await memory.append("other", [user("My locker is 9999.")], user_id="bo")
    for session_id in ("trip", "other"):
        await memory.flush(session_id)
    hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert list(hints) == ["search_memory", "expand_memory", "remember", "forget", "list_notes"]
    assert [name for name, hint in hints.items() if not hint.read_only_hint] == ["remember", "forget"]

    found = await use(client, "search_memory", query="locker", user_id="bo")
    assert "4471" in found
    assert "9999" not in found
    session = re.search(r"session (\w+)", found)[1]
    assert "4471" in await use(client, "expand_memory", first=2, session=session)
    assert "session" in await use(client, "expand_memory", fails=True, first=1, session="other")

    assert "Remembered" in await use(client, "remember", text="Ana 对花生过敏。", user_id="bo")
    assert "Already known" in await use(client, "remember", text="ana 对花生过敏")
    (note,) = await memory.notes(user_id="ana")
    assert f"note {note.id}, by an agent] Ana 对花生过敏。" in await use(client, "list_notes")
    assert "花生" in (await memory.context("trip")).summary
    assert await texts(memory, user_id="bo") == []

    assert "text" in await use(client, "remember", fails=True, text=7)
    assert "list_notes" in await use(client, "no_such_tool", fails=True)
    await use(client, "forget", note_id=note.id)
    assert await use(client, "list_notes") == "There are no notes."
    assert "花生" not in (await memory.context("trip")).summary


@pytest.mark.system
async def test_over_stdio(memory, worker, urls):
    config = documented(0)
    command = StdioServerParameters(
        command=str(Path(sys.executable).with_name(Path(config["command"]).name)),
        args=config["args"],
        env=dict(zip(config["env"], urls, strict=True)) | {"MEMORY_LOG_LEVEL": "debug"},
    )
    async with Client(command) as client:
        await use_every_tool(client, memory)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_http(memory, worker, api, mode):
    async with host(documented(1)["url"].replace("http://127.0.0.1:8300", api.url), mode=mode) as client:
        await use_every_tool(client, memory)
    assert 'route="/mcp",status="200"' in (await api.get("/metrics")).text


async def test_the_key_names_the_namespace_and_the_url_the_user_and_agent(start_server, connect):
    server, name = await start_server(http_keys=KEYS_SETTING), "../安 a+b&user=c"
    url = f"{server.url}/mcp?{urlencode({'user': name})}"
    async with host(f"{url}&agent=coach", KEYS["shop"]) as client:
        await use(client, "remember", text="Runs on Sundays.")
    for address, key in ((url, KEYS["shop"]), (f"{url}&agent=coach", KEYS["银行"])):
        async with host(address, key) as client:
            assert await use(client, "list_notes") == "There are no notes."
    shop = await connect(namespace="shop")
    assert await texts(shop, user_id=name, agent_id="coach") == ["Runs on Sundays."]
    assert refusal(await server.post(url, json=_LIST)) == (401, "unauthorized")


async def test_bad_requests_are_refused(api):
    for query in ("", "user=", "user=a&user=b", "user=a&agnet=b", "user=a&namespace=b", "user=%ff"):
        assert refusal(await api.post(f"/mcp?{query}", json=_LIST)) == (422, "invalid_input")
    url = "/mcp?user=ana"
    assert refusal(await api.get(url)) == (405, "method_not_allowed")
    assert refusal(await api.post(url, json=_LIST | {"x": "x" * 300_000})) == (413, "body_too_large")
    foreign = await api.post(url, json=_LIST, headers={"Origin": "https://example.com"})
    assert refusal(foreign) == (403, "cross_site")
    for body in ([], {"method": 1}, None):
        assert (await api.post(url, content=json.dumps(body), headers=_JSON)).status_code == 400


@pytest.mark.system
def test_a_bad_user_ends_the_command_with_its_cause(urls, monkeypatch):
    monkeypatch.setenv("MEMORY_REDIS_URL", urls[0])
    monkeypatch.setenv("MEMORY_MONGO_URL", urls[1])
    with running("mcp", "--user", "") as process:
        output, errors = process.communicate()
    assert (process.returncode, output) == (1, "")
    assert errors.startswith("memory-store: user_id")
