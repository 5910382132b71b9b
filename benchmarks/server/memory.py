"""The server's resident memory over time, while chats begin, go on and end."""

import asyncio
import itertools
import json
import statistics
import time
from collections.abc import Iterator

from benchmarks.server.caller import Caller, calling
from benchmarks.speed.report import table
from benchmarks.speed.rig import BUDGET, Rig, progress
from benchmarks.speed.talk import rounds
from tests.formats.talk import FORMATS

_ROUNDS = 40
"""Of one chat: enough for a compaction."""
_ROWS, _SAMPLES_A_ROW = 10, 6


class _Load:
    """Every chat has a new session, user and connection, so whatever is kept by one of them adds up."""

    def __init__(self, port: int) -> None:
        self._port = port
        self.requests = 0

    async def run(self, numbers: Iterator[int]) -> None:
        for number in numbers:
            async with calling(self._port, 1) as (caller,):
                await self._chat(caller, number)

    async def _chat(self, caller: Caller, number: int) -> None:
        user = f"user-{number}"

        async def call(name: str, status: int = 200, **arguments: object) -> None:
            session = {"session_id": f"chat-{number}", "user_id": user}
            await caller.post(f"/v1/{name}", session | arguments, status)
            self.requests += 1

        api = FORMATS[number % len(FORMATS)]
        for turn, messages in enumerate(rounds(_ROUNDS, number)):
            await call("append", messages=messages, idempotency_key=str(turn), policy={"max_tokens": BUDGET})
            await call("context", format=api)
            await call("context", instructions=f"Chat {number}, turn {turn}.")
            if turn % 10 == 9:
                await call("context", query=messages[0]["content"])
        await call("search", query="refund")
        await call("history")
        await call("stats")
        await call("context", 403, user_id="a stranger")
        await call("context", 422, max_tokens=0)
        tool = {"name": "remember", "arguments": {"text": f"Had chat {number}."}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool}
        assert not json.loads(await caller.post(f"/mcp?user={user}", request))["result"]["isError"]
        self.requests += 1
        if number % 4 == 3:
            await call("delete")


async def measure(rig: Rig, minutes: float, connections: int) -> str:
    samples: list[tuple[float, int, float, int]] = []
    with rig.worker():
        async with rig.server() as server, asyncio.TaskGroup() as group:
            load, numbers, began = _Load(server.port), itertools.count(), time.monotonic()
            chats = [group.create_task(load.run(numbers)) for _ in range(connections)]
            for _ in range(_ROWS * _SAMPLES_A_ROW):
                await asyncio.sleep(minutes * 60 / (_ROWS * _SAMPLES_A_ROW))
                minute, size = (time.monotonic() - began) / 60, server.process.memory_info().rss / 2**20
                samples.append((minute, load.requests, size, server.process.num_fds()))
                progress(f"{minute:.1f} min, {load.requests:,} requests: {size:.1f} MiB")
            for chat in chats:
                chat.cancel()
    rows = [
        (f"{minute:.1f}", f"{requests:,}", f"{size:.1f}", files)
        for minute, requests, size, files in samples[_SAMPLES_A_ROW - 1 :: _SAMPLES_A_ROW]
    ]
    times, _, sizes, _ = zip(*samples[len(samples) * 7 // 10 :], strict=True)
    slope = statistics.linear_regression(times, sizes).slope
    head = ("Minute", "Requests", "Resident MiB", "Open files")
    return f"{table(head, rows)}\n\nOver the last three tenths of the run: {slope:+.2f} MiB a minute."
