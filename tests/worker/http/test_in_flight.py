"""The cap on the bytes of requests that the server holds at once."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from pydantic import ValidationError

from memory_settings import Settings
from memory_store import Memory
from memory_worker.http import in_flight
from tests.support.chat import eventually, transcript, user
from tests.worker.http.helpers import HEAD, refusal, unfinished

CAP = 200_000
JSON = {"Content-Type": "application/json"}
APPEND = json.dumps({"session_id": "s", "messages": [user("a")]}).encode().ljust(CAP)


@pytest.fixture
async def api(start_server):
    return await start_server(http_max_body=CAP, http_max_in_flight=CAP)


async def large_status(api):
    return (await api.post("/v1/sessions", content=b"{}".ljust(CAP), headers=JSON)).status_code


@asynccontextmanager
async def stalled(api, monkeypatch):
    """A caller that has sent all but the last byte of a body as large as the cap."""
    full, add = asyncio.Event(), in_flight.Share.add

    def watched(share, count):
        add(share, count)
        if share.size == CAP - 1:
            full.set()

    monkeypatch.setattr(in_flight.Share, "add", watched)
    async with unfinished(api, HEAD + b"Content-Length: %d\r\n\r\n" % CAP + APPEND[:-1]) as reader:
        await full.wait()
        yield reader


async def test_past_the_cap_large_bodies_are_refused_and_small_ones_go_on(api, memory, monkeypatch):
    async def chunks():
        yield APPEND

    monkeypatch.setattr(in_flight, "LAG_SECONDS", 600)
    async with stalled(api, monkeypatch):
        for path in ("/v1/append", "/inspector/sessions", "/mcp?user=ana"):
            for body in (APPEND, chunks()):
                response = await api.post(path, content=body, headers=JSON)
                assert refusal(response) == (429, "busy")
                assert response.headers["retry-after"] == "1"
        async with unfinished(api, HEAD + b"Content-Length: %d\r\n\r\n" % CAP) as reader:
            assert b" 429 " in await reader.readline()
        await api.call("append", session_id="s", messages=[user("small")])
    assert await transcript(memory, "s") == [user("small")]

    async def has_room():
        return await large_status(api) == 200

    await eventually(has_room)


async def test_a_body_counts_until_its_call_is_done(api, monkeypatch):
    began, may_end = asyncio.Event(), asyncio.Event()

    async def slow(self, **_):
        began.set()
        await may_end.wait()
        return {}

    monkeypatch.setattr(Memory, "pins", slow)
    monkeypatch.setattr(in_flight, "LAG_SECONDS", 0)
    call = asyncio.create_task(api.post("/v1/pins", content=b'{"session_id":"s"}'.ljust(CAP), headers=JSON))
    await began.wait()
    assert await large_status(api) == 429
    may_end.set()
    assert (await call).status_code == 200
    assert await large_status(api) == 200


async def test_a_stalled_body_gives_up_its_room(api, memory, monkeypatch):
    monkeypatch.setattr(in_flight, "LAG_SECONDS", 0)
    async with stalled(api, monkeypatch) as reader:
        assert await large_status(api) == 200
        assert b" 429 " in await reader.readline()
    assert await transcript(memory, "s") == []


async def test_announced_and_refused_bodies_hold_no_room(api):
    async with unfinished(api, HEAD + b"Content-Length: %d\r\n\r\n" % CAP):
        for body, status in ((b"{", 400), (b"[]", 422), (b"{}", 200), (b"{}", 200)):
            response = await api.post("/v1/sessions", content=body.ljust(CAP), headers=JSON)
            assert response.status_code == status


def test_a_cap_that_the_largest_body_would_never_fit_under_is_refused():
    with pytest.raises(ValidationError, match="at least MEMORY_HTTP_MAX_BODY"):
        Settings(http_max_in_flight=1000)
