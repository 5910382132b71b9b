"""The gateway: time to the first token beside a bare proxy, open streams, and prefix reuse."""

import asyncio
import json
import resource
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import chain
from pathlib import Path

import aiohttp

from benchmarks.prefix import PrefixReuse, share
from benchmarks.speed.gateway_peers import SLOW_SECONDS, reply_to
from benchmarks.speed.report import ms, table
from benchmarks.speed.rig import BUDGET, Listener, Rig, median, progress
from benchmarks.speed.talk import Message, Round, rounds
from memory_store import Policy
from memory_worker.local import free_port
from tests.support.llm import ScriptedLLM

_ROOT = Path(__file__).parents[2]
_SYSTEM = {"role": "system", "content": "You are the shop's support agent. Answer briefly."}
_STREAMS = 500
_WARM_UP = 4
_OTHER_SESSIONS = 3
_CHATS = [
    (200, False, False),
    (200, False, True),
    (200, True, True),
    (2000, False, False),
    (2000, True, True),
]
"""The messages resent, whether there is a user, and whether each turn asks about a message to be recalled."""


@asynccontextmanager
async def _peer(rig: Rig, role: str, *arguments: str) -> AsyncIterator[Listener]:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.speed.gateway_peers", role, str(port), *arguments]
    async with rig.listening(command, port, cwd=_ROOT) as listener:
        yield listener


def _gateway(rig: Rig, url: str, budget: int = BUDGET):
    return rig.server(MEMORY_UPSTREAM_URL=url, MEMORY_GATEWAY_POLICY=json.dumps({"max_tokens": budget}))


def _body(messages: list[Message], model: str = "m") -> bytes:
    return json.dumps({"model": model, "messages": [_SYSTEM, *messages], "stream": True}).encode()


def _post(http: aiohttp.ClientSession, port: int, body: bytes, session: str, user: str | None):
    headers = {"Content-Type": "application/json", "X-Session-Id": session, "X-User-Id": user or ""}
    url = f"http://127.0.0.1:{port}/v1/chat/completions"
    return http.post(url, data=body, headers=headers, raise_for_status=True)


async def _first_token(
    http: aiohttp.ClientSession, port: int, body: bytes, session: str, user: str | None
) -> tuple[float, bool]:
    """The seconds until it came, and whether the prompt had recalled messages."""
    began = time.perf_counter()
    async with _post(http, port, body, session, user) as response:
        await response.content.readline()
        seconds = time.perf_counter() - began
        await response.read()
    if response.headers.get("x-memory-status", "ok") != "ok":
        raise RuntimeError(f"the gateway's memory was {response.headers['x-memory-status']}")
    return seconds, response.headers.get("x-request-id") == "recalled"


def _parcels(count: int, seed: str) -> list[Round]:
    """Each round is about a parcel of its own, which a later question can ask for."""
    made = rounds(count, seed)
    for number, (question, _) in enumerate(made):
        question["content"] = f"It is parcel P-{7000 + number}. {question['content']}"
    return made


def _asking_for(parcel: int) -> Message:
    return {"role": "user", "content": f"What did I say about parcel P-{7000 + parcel}?"}


async def _latency_row(
    rig: Rig, http: aiohttp.ClientSession, ports: dict[str, int], size: int, has_user: bool, asks: bool
) -> tuple[str, ...]:
    """A chat goes on from `size` messages. The worker finishes between turns, as while a user types."""
    name = f"latency-{size}-{has_user}-{asks}"
    user, talk = (
        name if has_user else None,
        [message for each in _parcels(size // 2, name) for message in each],
    )
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    turns, recalls = 2 * max(rig.size(20), 6), 0
    async with rig.memory() as memory:
        for other in range(_OTHER_SESSIONS * has_user):
            await memory.append(f"{name}-{other}", [*chain(*rounds(20, other))], user_id=user)
            await memory.flush(f"{name}-{other}", until="summarized", timeout=120)
        for turn in range(-_WARM_UP, turns):
            said = f"Parcel Q-{100 + turn} has now arrived at my new address."
            question = _asking_for(turn + _WARM_UP) if asks else {"role": "user", "content": said}
            model = ("instant", "slow")[turn // 2 % 2]
            body = _body([*talk, question], model)
            began = time.perf_counter()
            json.loads(body)
            took = {"parse": time.perf_counter() - began}
            for way, port in [*ports.items()][:: 1 if turn % 2 else -1]:
                took[way], has_recalled = await _first_token(http, port, body, name, user)
                recalls += has_recalled and turn >= 0
                await memory.flush(name, until="summarized", timeout=120)
            talk += [question, {"role": "assistant", "content": " " + reply_to(question["content"])}]
            for way, seconds in took.items() if turn >= 0 else ():
                samples[way, model].append(seconds)
        if (stored := (await memory.stats(name)).messages) != len(talk):
            raise RuntimeError(f"the session has {stored} messages, and the chat {len(talk)}")
    taken = {key: median(each) for key, each in samples.items()}
    added = (taken["gateway", model] - taken["proxy", model] for model in ("instant", "slow"))
    return (
        f"{'A user' if has_user else 'No user'}, {'questions' if asks else 'statements'}",
        f"{size:,}",
        f"{recalls} of {turns}",
        *map(ms, (taken["proxy", "instant"], *added, taken["parse", "instant"])),
    )


async def _streams_row(rig: Rig, http: aiohttp.ClientSession, gateway: Listener, url: str) -> tuple[str, str]:
    """The server's memory before the streams open, once all are open, and after they have run for a while."""
    count, seconds = rig.size(_STREAMS), 3 if rig.quick else 15
    turnstile, all_open = asyncio.Semaphore(8), asyncio.Barrier(count + 1)

    async def stream(number: int) -> None:
        talk = [message for each in rounds(10, number) for message in each][:-1]
        async with turnstile:
            response = await _post(http, gateway.port, _body(talk, "held"), f"held-{number}", None)
        reply, _ = await asyncio.gather(response.read(), all_open.wait())
        if response.headers["x-memory-status"] != "ok" or not reply.endswith(b"[DONE]\n\n"):
            raise RuntimeError("a stream had no memory, or was cut off")

    def resident() -> str:
        return f"{gateway.process.memory_info().rss / 2**20:.0f} MiB"

    before = resident()
    async with asyncio.TaskGroup() as streams:
        for number in range(count):
            streams.create_task(stream(number))
        await all_open.wait()
        at_first = resident()
        await asyncio.sleep(seconds)
        at_last = resident()
        (await http.get(url)).release()
    return (
        f"{count} open streams",
        f"{before} before, {at_first} once all are open, {at_last} {seconds} s later",
    )


async def _reuse_row(rig: Rig, http: aiohttp.ClientSession, budget: int) -> tuple[str, str]:
    """A hard case: every third message asks about an earlier round, and most others read as requests."""
    name = f"reuse-{budget}"
    talk: list[Message] = []
    reuse, found = PrefixReuse(), []
    said = _parcels(budget // 80 + max(rig.size(100), 30), "reuse")
    with ScriptedLLM(default=lambda body: said[len(talk) // 2][1]["content"]) as llm:
        async with _gateway(rig, llm.url, budget) as gateway, rig.memory(budget) as memory:
            for turn, (question, reply) in enumerate(said):
                parcel, asks = turn // 6 * 3, turn % 3 == 2
                question = _asking_for(parcel) if asks else question  # noqa: PLW2901
                await _first_token(http, gateway.port, _body([*talk, question]), name, name)
                talk += [question, reply]
                await memory.flush(name, until="summarized", timeout=120)
                prompt = llm.requests[-1].body["messages"]
                reuse.add(prompt, counts=talk[0] not in prompt)
                if asks and reuse.prompts:
                    found.append(any(said[parcel][0]["content"] in each["content"] for each in prompt))
    answered = f"{sum(found)} of {len(found)} questions got the message that they asked for"
    return f"Prefix reuse at {budget:,} tokens", f"{share([reuse])} over {reuse.prompts} turns; {answered}"


async def measure(rig: Rig) -> str:
    progress("The gateway ...")
    # Each stream takes two of the gateway's open files, and it inherits this limit.
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, 4 * _STREAMS), most))
    head = (
        *("Chat", "Messages resent", "Turns with recall", "Bare proxy", "Added, instant model"),
        *(f"Added, model of {ms(SLOW_SECONDS)}", "Parsing the request"),
    )
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        _peer(rig, "model") as model,
    ):
        url = f"http://127.0.0.1:{model.port}/v1"
        with rig.worker():
            async with _gateway(rig, url) as gateway, _peer(rig, "proxy", url) as proxy:
                ports = {"gateway": gateway.port, "proxy": proxy.port}
                latencies = [await _latency_row(rig, http, ports, *chat) for chat in _CHATS]
                streams = await _streams_row(rig, http, gateway, url)
            reuse = [await _reuse_row(rig, http, budget) for budget in (Policy().max_tokens, BUDGET)]
    return f"{table(head, latencies)}\n\n{table(('Through the gateway', 'Result'), [streams, *reuse])}"
