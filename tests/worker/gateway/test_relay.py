"""Streams, failures and keys."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from memory_worker.local import free_port
from tests.support import llm as script
from tests.support.chat import assistant, entries, rounds, transcript, user
from tests.support.llm import ScriptedLLM
from tests.worker.gateway.helpers import IDS, ask, event, sent
from tests.worker.http.helpers import KEYS, KEYS_SETTING, bearer, refusal

HI = [user("Hi")]
DONE = b"data: [DONE]\n\n"


async def stream_to(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    return response


@asynccontextmanager
async def streaming(api, messages=HI):
    body = {"messages": messages, "stream": True}
    async with api.stream("POST", "/v1/chat/completions", json=body, headers=IDS) as response:
        yield response.aiter_bytes()


async def test_a_stream_is_passed_on_as_it_arrives_and_holds_no_room(gateway_to, memory):
    first, seen = event({"role": "assistant", "reasoning_content": "Hm"}), asyncio.Event()
    rest = (
        b": ping\r\n\r\n"
        + event({"reasoning_content": "."})
        + event({"content": "你好"})
        + event({}, "stop")
        + DONE
    )

    async def upstream(request):
        response = await stream_to(request)
        await response.write(first)
        await seen.wait()
        for index in range(0, len(rest), 7):  # so that lines and characters are split
            await response.write(rest[index : index + 7])
            await asyncio.sleep(0)
        return response

    api = await gateway_to(upstream, http_max_body=200_000, gateway_policy={"max_tokens": 100_000})
    large = [user("rain " * 30_000)]
    async with streaming(api, large) as chunks:
        assert await anext(chunks) == first
        await api.call("append", session_id="other", messages=large)
        seen.set()
        assert b"".join([chunk async for chunk in chunks]) == rest
    assert (await transcript(memory, "s"))[1:] == [assistant("你好", reasoning_content="Hm.")]


@pytest.mark.parametrize("has_begun", [False, True])
async def test_a_caller_who_leaves_cancels_the_upstream_call(gateway_to, memory, has_begun):
    asked, cancelled = asyncio.Event(), asyncio.Event()

    async def upstream(request):
        if has_begun:
            await (await stream_to(request)).write(event({"content": "Half"}))
        try:
            asked.set()
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    api = await gateway_to(upstream)
    calling = asyncio.create_task(ask(api, HI, stream=True))
    await asked.wait()
    calling.cancel()
    await asyncio.wait_for(cancelled.wait(), 30)
    assert await transcript(memory, "s") == HI


@pytest.mark.parametrize("ending", ["closed", "dropped", "error"])
async def test_a_stream_that_breaks_off_is_not_stored(gateway_to, memory, ending):
    async def upstream(request):
        response = await stream_to(request)
        await response.write(event({"content": "Half"}))
        if ending == "dropped":
            request.transport.close()
        elif ending == "error":
            await response.write(b'data: {"error": {"message": "Overloaded"}}\n\n' + DONE)
        return response

    response = await ask(await gateway_to(upstream), HI, stream=True)
    assert ('"error"' in response.text) == (ending != "closed")
    assert await transcript(memory, "s") == HI


@pytest.mark.parametrize("stream", [False, True])
async def test_a_reply_at_its_limit_of_tokens_is_marked(gateway, llm, memory, stream):
    llm.replies.append(script.cut_off("It began"))
    await ask(gateway, HI, stream=stream)
    reply = (await entries(memory, "s"))[-1]
    assert (reply.message, reply.metadata) == (assistant("It began"), {"finish_reason": "length"})


async def test_a_reply_to_a_session_that_was_deleted_meanwhile_is_not_stored(gateway_to, memory):
    async def upstream(request):
        await memory.delete_user("ann")
        return web.json_response({"choices": [{"message": assistant("Late"), "finish_reason": "stop"}]})

    assert "Late" in (await ask(await gateway_to(upstream), HI)).text
    assert await transcript(memory, "s") == []


async def test_token_counts_are_asked_for_only_where_the_upstream_can_give_them(gateway, llm):
    assert (
        "prompt_tokens" in (await ask(gateway, HI, stream=True, stream_options={"include_usage": True})).text
    )
    llm.unsupported.add("stream_options")
    assert [(await ask(gateway, HI, stream=True)).status_code for _ in range(2)] == [200, 200]
    assert ["stream_options" in request.body for request in llm.requests] == [True, True, False, False]


async def test_the_upstreams_errors_pass_through(gateway, llm, memory):
    llm.replies.append(limited := script.rate_limited(retry_after=7))
    response = await ask(gateway, HI, stream=True)
    assert (response.status_code, response.headers["retry-after"], response.json()) == (
        429,
        "7",
        limited.body,
    )
    llm.replies.append(script.dropped())
    assert refusal(await ask(gateway, HI)) == (502, "upstream_failed")
    await ask(gateway, HI)
    assert await transcript(memory, "s") == [*HI, assistant("Reply number 3.")]


async def test_with_the_stores_down_the_chat_goes_on(start_server, llm, urls):
    api = await start_server((f"redis://127.0.0.1:{free_port()}", urls[1]), upstream_url=llm.url)
    talk = [*rounds(2), user("Hi")]
    response = await ask(api, talk)
    assert (response.status_code, response.headers["x-memory-status"], sent(llm)) == (
        200,
        "unavailable",
        talk,
    )


async def test_each_namespace_has_its_upstream_and_no_key_of_ours_reaches_it(start_server, llm, memory):
    with ScriptedLLM(default="From the bank's.") as own:
        api = await start_server(
            http_keys=KEYS_SETTING,
            upstream_url=llm.url,
            upstream_api_key="general-key",
            namespaces={"银行": {"upstream_url": own.url}},
        )
        assert refusal(await ask(api, HI)) == (401, "unauthorized")
        for key in KEYS.values():
            await ask(api, HI, {**IDS, **bearer(key), "Cookie": "a=b"}, base_url=own.url, api_key="theirs")
    (general,), (banks,) = llm.requests, own.requests
    assert (general.headers["authorization"], banks.headers.get("authorization")) == (
        "Bearer general-key",
        None,
    )
    assert general.headers.keys().isdisjoint(["cookie", "x-user-id", "x-session-id"])
    assert await transcript(memory.with_namespace("银行"), "s") == [*HI, assistant("From the bank's.")]
    metrics = (await api.get("/metrics", headers=bearer(KEYS["shop"]))).text
    assert 'count{namespace="shop",route="/v1/chat/completions",status="200"} 1.0' in metrics


async def test_the_models_are_the_upstreams(gateway_to):
    async def upstream(request):
        return web.json_response({"data": [{"id": request.path}]})

    assert (await (await gateway_to(upstream)).get("/v1/models")).json() == {"data": [{"id": "/v1/models"}]}


async def test_without_an_upstream_the_answer_names_the_setting(start_server):
    response = await ask(await start_server(), HI)
    assert refusal(response) == (404, "not_found")
    assert "MEMORY_UPSTREAM_URL" in response.text
