"""The gateway: time to the first token beside a bare proxy, open streams, and prefix reuse."""

import asyncio
import json
import resource
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import takewhile
from pathlib import Path

import aiohttp

from benchmarks.speed.gateway_peers import reply_to
from benchmarks.speed.report import ms, table
from benchmarks.speed.rig import BUDGET, Listener, Rig, median, progress
from benchmarks.speed.talk import Message, rounds
from memory_store.codec import parse
from memory_store.formats import cost_of
from memory_worker.local import free_port
from tests.support.llm import ScriptedLLM

_ROOT = Path(__file__).parents[2]
_SYSTEM = {"role": "system", "content": "You are the shop's support agent. Answer briefly."}
_STREAMS = 500


@asynccontextmanager
async def _peer(rig: Rig, role: str, *arguments: str) -> AsyncIterator[Listener]:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.speed.gateway_peers", role, str(port), *arguments]
    async with rig.listening(command, port, cwd=_ROOT) as listener:
        yield listener


def _gateway(rig: Rig, url: str):
    return rig.server(MEMORY_UPSTREAM_URL=url, MEMORY_GATEWAY_POLICY=json.dumps({"max_tokens": BUDGET}))


def _body(messages: list[Message], model: str = "m") -> bytes:
    return json.dumps({"model": model, "messages": [_SYSTEM, *messages], "stream": True}).encode()


def _post(http: aiohttp.ClientSession, port: int, body: bytes, session: str, user: str | None):
    headers = {"Content-Type": "application/json", "X-Session-Id": session, "X-User-Id": user or ""}
    url = f"http://127.0.0.1:{port}/v1/chat/completions"
    return http.post(url, data=body, headers=headers, raise_for_status=True)


async def _first_token(
    http: aiohttp.ClientSession, port: int, body: bytes, session: str, user: str | None
) -> float:
    began = time.perf_counter()
    async with _post(http, port, body, session, user) as response:
        await response.content.readline()
        seconds = time.perf_counter() - began
        await response.read()
    if response.headers.get("x-memory-status", "ok") != "ok":
        raise RuntimeError(f"the gateway's memory was {response.headers['x-memory-status']}")
    return seconds


async def _latency_row(
    rig: Rig, http: aiohttp.ClientSession, gateway: int, proxy: int, size: int, has_user: bool
) -> tuple[str, ...]:
    """A chat goes on from `size` messages. The worker finishes between turns, as while a user types."""
    name = f"latency-{size}-{has_user}"
    user, talk = name if has_user else None, [message for each in rounds(size // 2, name) for message in each]
    samples: dict[str, list[float]] = {"gateway": [], "proxy": [], "parse": []}
    warm_up = 3
    async with rig.memory() as memory:
        for turn, (question, _) in enumerate(rounds(warm_up + max(rig.size(20), 5), f"{name} later")):
            body = _body([*talk, question])
            began = time.perf_counter()
            parse(body)
            took = {"parse": time.perf_counter() - began}
            for way, port in [("gateway", gateway), ("proxy", proxy)][:: 1 if turn % 2 else -1]:
                took[way] = await _first_token(http, port, body, name, user)
                await memory.flush(name, until="summarized", timeout=120)
            talk += [question, {"role": "assistant", "content": " " + reply_to(question["content"])}]
            for way, seconds in took.items() if turn >= warm_up else ():
                samples[way].append(seconds)
        if (stored := (await memory.stats(name)).messages) != len(talk):
            raise RuntimeError(f"the session has {stored} messages, and the chat {len(talk)}")
    ours, bare, parsing = (median(each) for each in samples.values())
    return (
        f"{size:,}",
        "its user" if has_user else "the session",
        *map(ms, (bare, ours, ours - bare, parsing)),
    )


async def _streams_row(rig: Rig, http: aiohttp.ClientSession, gateway: Listener) -> tuple[str, str]:
    """The server's memory before the streams open, once all are open, and shortly before the first ends."""
    count, opened = rig.size(_STREAMS), []
    seconds, turnstile = 6 if rig.quick else 20, asyncio.Semaphore(8)

    async def stream(number: int) -> None:
        talk = [message for each in rounds(10, number) for message in each][:-1]
        async with turnstile:
            response = await _post(http, gateway.port, _body(talk, f"held:{seconds}"), f"held-{number}", None)
        opened.append(time.monotonic())
        if response.headers["x-memory-status"] != "ok" or not (await response.read()).endswith(b"[DONE]\n\n"):
            raise RuntimeError("a stream had no memory, or was cut off")

    def resident() -> str:
        return f"{gateway.process.memory_info().rss / 2**20:.0f} MiB"

    before = resident()
    async with asyncio.timeout(10 * seconds), asyncio.TaskGroup() as streams:
        for number in range(count):
            streams.create_task(stream(number))
        while len(opened) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        at_first, held = resident(), opened[0] + seconds - time.monotonic()
        await asyncio.sleep(held)
        at_last = resident()
    if held <= 0:
        return f"{count} open streams", "not measured: the first had ended before the last was open"
    return (
        f"{count} open streams",
        f"{before} before, {at_first} once all are open, {at_last} {held:.0f} s later",
    )


def _tokens(messages: list[Message]) -> int:
    return sum(cost_of(message, "o200k_base") for message in messages)


async def _reuse_row(rig: Rig, http: aiohttp.ClientSession) -> tuple[str, str]:
    """Counted from when the chat has outgrown the budget. Every third question is about an earlier round."""
    talk: list[Message] = []
    same = total = recalls = turns = 0
    said = rounds(max(rig.size(120), 60), "reuse")
    with ScriptedLLM(default=lambda body: said[len(talk) // 2][1]["content"]) as llm:
        async with _gateway(rig, llm.url) as gateway, rig.memory() as memory:
            for turn, (question, reply) in enumerate(said):
                asked = f"What did I say about parcel P-{7000 + turn // 3}?" if turn % 3 == 2 else ""
                question["content"] = asked or f"It is parcel P-{7000 + turn}. {question['content']}"
                await _first_token(http, gateway.port, _body([*talk, question]), "reuse", "reuse")
                talk += [question, reply]
                await memory.flush("reuse", until="summarized", timeout=120)
                if _tokens(talk) > BUDGET:
                    before, now = (request.body["messages"] for request in llm.requests[-2:])
                    kept = takewhile(lambda pair: pair[0] == pair[1], zip(now, before, strict=False))
                    same, total = same + _tokens([each for each, _ in kept]), total + _tokens(now)
                    recalls, turns = recalls + (now[-2]["role"] == "user"), turns + 1
    return "Prefix reuse", f"{same / total:.1%} over {turns} turns, {recalls} of them with recall"


async def measure(rig: Rig) -> str:
    progress("The gateway ...")
    # Each stream takes two of the gateway's open files, and it inherits this limit.
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, 4 * _STREAMS), most))
    head = ("Messages resent", "Recall from", "Bare proxy", "Gateway", "Added", "Parsing the request")
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        _peer(rig, "model") as model,
    ):
        url = f"http://127.0.0.1:{model.port}/v1"
        with rig.worker():
            async with _gateway(rig, url) as gateway, _peer(rig, "proxy", url) as proxy:
                latencies = [
                    await _latency_row(rig, http, gateway.port, proxy.port, size, has_user)
                    for has_user in (True, False)
                    for size in (200, 2000)
                ]
                streams = await _streams_row(rig, http, gateway)
            reuse = await _reuse_row(rig, http)
    return f"{table(head, latencies)}\n\n{table(('Through the gateway', 'Result'), [streams, reuse])}"
