"""The scripted model, and the bare proxy that the gateway is compared with.

Usage: `model PORT`, or `proxy PORT UPSTREAM_URL`.
"""

import asyncio
import json
import sys
import zlib

import aiohttp
import uvicorn
from aiohttp import web

from benchmarks.speed.talk import rounds

SLOW_SECONDS = 0.02
_HELD_CHUNK_SECONDS = 0.25
_released = asyncio.Event()


def reply_to(question: str) -> str:
    return rounds(1, zlib.crc32(question.encode()))[0][1]["content"]


def _event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return b"data: %s\n\n" % json.dumps({"choices": [choice]}).encode()


async def _model(request: web.BaseRequest) -> web.StreamResponse:
    """Its first token comes before it parses the request, so that a shorter prompt earns the gateway nothing.

    The model "slow" waits before that token. The model "held" then sends four chunks a second, until a GET
    request ends all such streams. The request's id says whether the prompt had recalled messages.
    """
    if request.method == "GET":
        _released.set()
        return web.Response()
    raw = await request.read()
    if b'"slow"' in raw[:20]:
        await asyncio.sleep(SLOW_SECONDS)
    request_id = "recalled" if b"<recalled>" in raw[-20_000:] else "plain"
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Request-Id": request_id})
    await response.prepare(request)
    await response.write(_event({"role": "assistant", "content": " "}))
    await asyncio.sleep(0.005)
    body = json.loads(raw)
    while body["model"] == "held" and not _released.is_set():
        await asyncio.sleep(_HELD_CHUNK_SECONDS)
        await response.write(_event({"content": "more "}))
    text = reply_to(body["messages"][-1]["content"])
    await response.write(_event({"content": text}) + _event({}, "stop") + b"data: [DONE]\n\n")
    return response


async def _serve_model(port: int) -> None:
    def request(*arguments):
        return web.BaseRequest(*arguments, asyncio.get_running_loop(), client_max_size=64 << 20)

    runner = web.ServerRunner(web.Server(_model, request_factory=request))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
    await asyncio.Event().wait()


async def _serve_proxy(port: int, url: str) -> None:
    """On the gateway's own server and HTTP client, it passes the bytes on and parses nothing."""

    async def app(scope, receive, send):
        body, more = bytearray(), True
        while more:
            message = await receive()
            body += message["body"]
            more = message["more_body"]
        async with session.post(f"{url}/chat/completions", data=body) as response:
            await send({"type": "http.response.start", "status": response.status, "headers": []})
            async for data in response.content.iter_any():
                await send({"type": "http.response.body", "body": data, "more_body": True})
        await send({"type": "http.response.body"})

    async with aiohttp.ClientSession() as session:
        config = uvicorn.Config(
            app, port=port, http="httptools", lifespan="off", access_log=False, timeout_keep_alive=600
        )
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    role, port, *url = sys.argv[1:]
    asyncio.run(_serve_model(int(port)) if role == "model" else _serve_proxy(int(port), *url))
