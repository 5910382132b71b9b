"""The server's growth under ten appends of 20 MB at once: `python -m benchmarks.in_flight`.

Set MEMORY_HTTP_MAX_IN_FLIGHT to compare caps. The peak is the kernel's own record, so this needs Linux.
"""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from memory_worker.local import MongoServer, RedisServer

_IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 5_000_000}}
_MESSAGES = json.dumps([{"role": "user", "content": [_IMAGE]}] * 4)


def _megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


async def _measure(server: subprocess.Popen, port: int) -> None:
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as http:

        async def append(body: bytes) -> tuple[int, float]:
            began = time.monotonic()
            reply = await http.post("/v1/append", content=body, headers={"Content-Type": "application/json"})
            return reply.status_code, round(time.monotonic() - began, 2)

        while server.poll() is None:
            try:
                await append(b'{"session_id": "first", "messages": [{"role": "user", "content": "Hello."}]}')
                break
            except httpx.ConnectError:
                await asyncio.sleep(0.2)
        bodies = [f'{{"session_id": "s{number}", "messages": {_MESSAGES}}}'.encode() for number in range(10)]
        before = _megabytes(server.pid, "VmRSS")
        print("Status and seconds:", sorted(await asyncio.gather(*map(append, bodies))))
        print(f"The server grew by {_megabytes(server.pid, 'VmHWM') - before:.0f} MB, from {before:.0f} MB.")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(Path(folder, "redis")) as redis,
        MongoServer(Path(folder, "mongo")) as mongo,
    ):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        urls = {"MEMORY_REDIS_URL": redis.url, "MEMORY_MONGO_URL": mongo.url}
        command = [sys.executable, "-m", "memory_worker", "serve", "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, env=os.environ | urls) as server:
            try:
                asyncio.run(_measure(server, port))
            finally:
                server.terminate()
