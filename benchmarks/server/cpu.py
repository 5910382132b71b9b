"""The CPU time that a server's process spends on one `context`."""

import asyncio
import json
import random
import sys
from collections import defaultdict

import psutil

from benchmarks.server.caller import Caller, calling
from benchmarks.speed.calls import HISTORY, prepare
from benchmarks.speed.report import table
from benchmarks.speed.rig import Rig, median
from memory_worker.local import free_port

_OURS = "`/v1/context`"
_CONNECTIONS = 8
_BLOCK = 1000
"""Requests between two readings of the CPU time, which moves in steps of 10 ms."""
_BODY = {"session_id": "web"}


async def measure(rig: Rig) -> str:
    async with rig.memory() as memory:
        await prepare(rig, memory, {"web": HISTORY})
        messages = (await memory.context("web")).messages
    await rig.redis.set("bare", json.dumps({"messages": messages}, ensure_ascii=False, separators=(",", ":")))
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.server.bare", str(port), rig.redis_url, "bare"]
    async with rig.server() as ours, rig.listening(command, port) as bare:
        routes = {
            _OURS: (ours, "/v1/context"),
            "FastAPI, one Redis GET": (bare, "/redis"),
            "FastAPI, one Redis GET, the body ignored": (bare, "/unread"),
            "FastAPI, a constant reply": (bare, "/constant"),
        }
        samples, order = defaultdict(list), list(routes)
        for turn in range(rig.size(30) + 1):
            random.Random(turn).shuffle(order)
            for name in order:
                server, path = routes[name]
                async with calling(server.port, _CONNECTIONS) as callers:
                    assert json.loads(await callers[0].post(path, _BODY))["messages"] == messages
                    samples[name].append(await _block(server.process, callers, path))
    costs = {name: median(samples[name][1:]) for name in routes}  # the first turn warms up
    rows = ((name, f"{cost * 1e6:.0f}", f"{costs[_OURS] / cost:.2f}") for name, cost in costs.items())
    return table((f"Route, on {_CONNECTIONS} connections", "CPU a request, µs", "Ours over it"), rows)


async def _block(process: psutil.Process, callers: list[Caller], path: str) -> float:
    each = _BLOCK // len(callers)

    async def ask(caller: Caller) -> None:
        for _ in range(each):
            await caller.post(path, _BODY)

    before = sum(process.cpu_times()[:2])
    await asyncio.gather(*map(ask, callers))
    return (sum(process.cpu_times()[:2]) - before) / (each * len(callers))
