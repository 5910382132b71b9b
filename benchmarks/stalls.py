"""How long the largest inputs hold the event loop: `python -m benchmarks.stalls [CASE...]`.

Each case is appended and read back, through the client and through an HTTP server on the same loop.
A stall is the CPU time that the process spends between two turns of the loop, so a busy machine adds little.
"""

import asyncio
import json
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import httpx

from memory_settings import Settings
from memory_store import InvalidInput, Memory
from memory_worker.http.server import open_server
from memory_worker.local import MongoServer, RedisServer


def _with(field, count=1):
    return [{"role": "user", "content": "hello", "unknown": field}] * count


_IMAGE = {
    "type": "image_url",
    "image_url": {"url": "data:image/png;base64," + "A" * 8_000_000, "detail": "low"},
}
CASES: dict[str, Callable[[], list]] = {
    "8m-numbers": lambda: _with([1] * 8_000_000),
    "8m-numbers-in-rows": lambda: _with([[1] * 1000] * 8000),
    "2m-lists": lambda: _with([[]] * 2_000_000),
    "4m-numbers": lambda: _with([1] * 4_000_000),
    "16m-numbers": lambda: _with([1] * 4_000_000, 4),
    "floats-and-a-surrogate": lambda: _with(["\ud800", *[0.5] * 2_000_000]),
    "490k-lists": lambda: _with([[1]] * 490_000),
    "490k-fields": lambda: _with({f"k{index}": index for index in range(490_000)}),
    "160k-parts": lambda: [{"role": "user", "content": [{"type": "text", "text": "hi"}] * 160_000}],
    "32mb-text": lambda: [{"role": "user", "content": "word " * 1_600_000}] * 4,
    "32mb-images": lambda: [{"role": "user", "content": [_IMAGE]}] * 4,
}


async def _stall(call: Callable[[], Awaitable[object]]) -> str:
    started = last = time.process_time()
    task, longest = asyncio.ensure_future(call()), 0.0
    while not task.done():
        await asyncio.sleep(0.001)
        longest, last = max(longest, time.process_time() - last), time.process_time()
    try:
        task.result()
    except InvalidInput:
        return f"{longest:.2f} (refused in {last - started:.2f})"
    return f"{longest:.2f}"


async def _main(urls, names):
    async with (
        Memory(*urls) as memory,
        open_server(Settings(shutdown_grace=0), *urls, None, port=0) as url,
        httpx.AsyncClient(base_url=url, trust_env=False, timeout=600) as http,
    ):

        async def post(call, body):
            reply = await http.post(f"/v1/{call}", content=body, headers={"Content-Type": "application/json"})
            if reply.status_code == httpx.codes.UNPROCESSABLE_ENTITY:
                raise InvalidInput
            reply.raise_for_status()

        for name in names:
            messages = CASES[name]()
            read = json.dumps({"session_id": f"{name} over HTTP"})
            body = json.dumps(json.loads(read) | {"messages": messages}, separators=(",", ":")).encode()
            calls = {
                "append": partial(memory.append, name, messages, idempotency_key="key"),
                "context": partial(memory.context, name),
                "history": partial(memory.history, name),
                "HTTP append": partial(post, "append", body),
                "HTTP context": partial(post, "context", read),
                "HTTP history": partial(post, "history", read),
            }
            stalls = [f"{label} {await _stall(call)}" for label, call in calls.items()]
            print(f"{name}: {', '.join(stalls)}", flush=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(Path(folder, "redis")) as redis,
        MongoServer(Path(folder, "mongo")) as mongo,
    ):
        asyncio.run(_main((redis.url, mongo.url), sys.argv[1:] or CASES))
