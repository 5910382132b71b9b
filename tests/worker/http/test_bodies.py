"""Requests that are wrong, large or slow."""

import json
from contextlib import suppress

import pytest
from structlog.testing import capture_logs

from memory_store import Memory
from memory_worker.http import wire
from tests.support.chat import eventually, transcript, user
from tests.worker.http.helpers import HEAD, KEYS_SETTING, refusal, unfinished

JSON = {"Content-Type": "application/json"}


async def status_of(api, sent):
    async with unfinished(api, sent) as reader:
        return int((await reader.readline()).split()[1])


async def test_a_body_that_is_not_json_is_refused(api):
    for body in (b"", b"{", b'{"session_id": "\xff"}', "{}".encode("utf-16"), b"[" * 100_000, b"1" * 5000):
        assert refusal(await api.post("/v1/context", content=body, headers=JSON)) == (400, "malformed")


async def test_a_bad_argument_is_named_and_nothing_is_stored(api, memory):
    good = {"session_id": "s", "messages": [user("a")]}
    cases = [
        ({"messages": [user("a"), {"role": "robot"}]}, "messages[1].role"),
        ({"messages": [user("a", score=float("nan"))]}, "messages[0].score"),
        ({"messages": "hello"}, "messages must be a list"),
        ({"session_id": 7}, "session_id"),
        ({"session_id": "s" * 257}, "session_id"),
        ({"userId": "u"}, "userId"),
        ({"namespace": "other"}, "namespace"),
        ({"\ud800": 1}, "the body"),
        ({"at": "2025-03-01T09:30:00"}, "at: "),
        ({"at": 1_700_000_000}, "at: "),
        ({"at": "1700000000"}, "at: "),
        ({"at": "\ud800:"}, "at: "),
        ({"if_version": "0"}, "if_version"),
        ({"importance": 10**400, "metadata": []}, "metadata"),
        ({"policy": {"self": 1}}, "policy.self"),
        ({"policy": {"max_tokens": "100"}}, "policy.max_tokens"),
        ({"policy": {"max_tokens": 100, "reserve": 100}}, "reserve"),
        ({"policy": {"retention": 1e300}}, "retention"),
    ]
    for wrong, named in cases:
        response = await api.attempt("append", **good | wrong)
        assert refusal(response) == (422, "invalid_input"), wrong
        assert named in response.json()["error"]["message"]
    assert refusal(await api.post("/v1/append", json=[good])) == (422, "invalid_input")
    assert refusal(await api.attempt("append", session_id="s")) == (422, "invalid_input")
    assert await transcript(memory, "s") == []


async def test_only_plain_json_is_read(api):
    for headers in (
        {},
        {"Content-Type": "text/plain; application/json"},
        JSON | {"Content-Encoding": "gzip"},
    ):
        response = await api.post("/v1/sessions", content=b"{}", headers=headers)
        assert refusal(response) == (415, "unsupported_media_type")
    await api.call("sessions", headers={"Content-Type": "Application/JSON; charset=utf-8"})


async def test_unknown_routes_and_methods_fail_in_the_same_shape(api):
    for path in ("/v1/nothing", "/v1/context/", "/docs", "/redoc", "/inspector/missing.js"):
        assert refusal(await api.get(path)) == (404, "not_found")
    response = await api.get("/v1/delete")
    assert refusal(response) == (405, "method_not_allowed")
    assert response.headers["allow"] == "POST"


async def test_the_limit_holds_before_the_body_has_ended(start_server):
    api = await start_server(http_max_body=1000)
    assert await status_of(api, HEAD + b"Content-Length: 1001\r\n\r\n") == 413
    chunks = (b"64\r\n" + b" " * 100 + b"\r\n") * 11
    assert await status_of(api, HEAD + b"Transfer-Encoding: chunked\r\n\r\n" + chunks) == 413
    assert (await api.post("/v1/sessions", content=b"{}".ljust(1000), headers=JSON)).status_code == 200
    large = await api.post("/v1/sessions", content=b"{}".ljust(5 << 20), headers=JSON)
    assert refusal(large) == (413, "body_too_large")


@pytest.mark.system
async def test_a_message_of_megabytes_passes(api):
    message = user([{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * (7 << 20)}}])
    await api.call("append", session_id="s", messages=[message])
    assert (await api.call("history", session_id="s"))["items"][0]["message"] == message


async def test_a_caller_without_a_key_is_refused_before_its_body_is_read(start_server):
    api = await start_server(http_keys=KEYS_SETTING)
    assert await status_of(api, HEAD + b"Content-Length: 100\r\n\r\n") == 401


async def test_headers_without_end_close_the_connection(api):
    async with unfinished(api, HEAD + b"Padding: " + b"a" * 200_000) as reader:
        with suppress(ConnectionResetError):
            assert await reader.read() == b""
    await api.call("sessions", headers={"Padding": "a" * 30_000})


async def test_a_body_that_stalls_is_given_up(api, monkeypatch):
    monkeypatch.setattr(wire, "BODY_SECONDS", 0.05)
    async with unfinished(api, HEAD + b"Content-Length: 100\r\n\r\n{") as reader:
        assert (await reader.read()).startswith(b"HTTP/1.1 408")


async def test_a_caller_that_leaves_halfway_stores_nothing_and_is_no_fault(api, memory):
    body = json.dumps({"session_id": "s", "messages": [user("a")]}).encode()
    with capture_logs() as logs:
        async with unfinished(api, HEAD + b"Content-Length: 1000\r\n\r\n" + body):
            pass

        async def counted():
            return 'status="499"' in (await api.get("/metrics")).text

        await eventually(counted)
    assert logs == []
    assert await transcript(memory, "s") == []


async def test_a_fault_tells_neither_the_caller_nor_the_log_what_it_quoted(api, monkeypatch):
    async def broken(self, session_id, **_):
        raise KeyError(session_id)

    monkeypatch.setattr(Memory, "pins", broken)
    with capture_logs() as logs:
        response = await api.attempt("pins", session_id="private words")
    assert refusal(response) == (500, "internal")
    assert [(line["event"], line["route"]) for line in logs] == [("request_failed", "/v1/pins")]
    assert "KeyError" in logs[0]["cause"]
    assert "private" not in response.text + repr(logs)


@pytest.mark.system
async def test_millions_of_values_are_refused_with_the_limit_that_they_pass(api):
    hello = b'{"session_id":"s","messages":[{"role":"user","content":"hi","unknown":[%s0]}]}'
    for body, limit in (
        (hello % (b"1," * 8_000_000), "8 MiB"),
        (hello % (b"[]," * 8_000_000), "500,000 lists"),
        (b'{"session_id":"s","policy":{"keep_tools":[%s0]}}' % (b"1," * 200_000), "100,000 JSON values"),
    ):
        response = await api.post("/v1/append", content=body, headers=JSON)
        assert refusal(response) == (422, "invalid_input")
        assert limit in response.text
