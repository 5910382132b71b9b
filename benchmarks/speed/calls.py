"""What `context` and `append` cost, call by call beside the floor."""

import json
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection

from benchmarks.speed.rig import BUDGET, Rig, Timed, load, timed
from benchmarks.speed.shapes import SHAPES, in_format
from benchmarks.speed.talk import Round, rounds
from memory_store import Memory
from tests.formats.talk import FORMATS
from tests.support.cluster import Cluster

Samples = dict[str, list[float]]
_FULL = 0.9
HISTORY = 50
"""Rounds: a little more than the budget holds, so that there is a summary."""
_NO_SUCH = ("openai", "tools, reasoning")


async def floor_of(rig: Rig, memory: Memory, session: str, name: str = "openai") -> Timed:
    """A GET of this session's context as compact JSON, and `json.loads`."""
    context, key = await memory.context(session, format=name), f"floor:{name}:{session}"
    messages = context.request if len(context.request) > 1 else context.messages  # with the system text
    await rig.redis.set(key, json.dumps(messages, ensure_ascii=False, separators=(",", ":")))

    async def floor() -> object:
        return json.loads(await rig.redis.get(key))

    return floor


async def top_up(memory: Memory, session: str, share: float = _FULL) -> None:
    """Append, with the workers stopped, until the context takes this share of the budget."""
    while (context := await memory.context(session)).tokens < context.budget * share:
        await load(
            memory,
            session,
            rounds(max(int(context.budget * share - context.tokens) // 150, 1), context.tokens),
        )


async def prepare(rig: Rig, memory: Memory, histories: dict[str, int]) -> None:
    """Sessions with so many rounds of history, a summary, and a nearly full window."""
    with rig.worker():
        for session, length in histories.items():
            await load(memory, session, rounds(length, session))
        await rig.settled()
    for session in histories:
        await top_up(memory, session)
        assert (await memory.context(session)).summary


def reader(memory: Memory, session: str) -> Timed:
    async def read() -> object:
        return (await memory.context(session)).messages

    return read


async def interleave(samples: Samples, calls: dict[str, Timed], times: int) -> None:
    """Each call so many times, in an order that is shuffled anew for each turn."""
    rng, order = random.Random(0), list(calls)
    for _ in range(times):
        rng.shuffle(order)
        for name in order:
            samples[name].append(await timed(calls[name]))


async def measure(rig: Rig, between: Callable[[list[Round]], Awaitable[None]]) -> Samples:
    """`between` is called after each block, for the peers to take their turn."""
    samples: Samples = defaultdict(list)
    blocks = rig.size(40)
    usual = [f"usual-{index}" for index in range(blocks * 5)]
    async with rig.memory() as memory:
        await prepare(
            rig,
            memory,
            dict.fromkeys(["read", "behind", *usual], HISTORY)
            | dict.fromkeys(["read-long", "long"], HISTORY * 100),
        )
        await load(memory, "behind", rounds(5000, "backlog"))
        floor = await floor_of(rig, memory, "read")
        reads = {
            "floor": floor,
            "context": reader(memory, "read"),
            "context, long": reader(memory, "read-long"),
        }
        for block in range(blocks):
            await interleave(samples, {**reads, "context, behind": reader(memory, "behind")}, 100)
            # Three rounds leave a usual session's window short of overflowing.
            turns = rounds(15, block)
            for index, messages in enumerate(turns):
                sessions = {
                    "": usual[block * 5 + index // 3],
                    ", long": "long",
                    ", behind": "behind",
                }
                for suffix, session in random.Random(index).sample(list(sessions.items()), 3):
                    samples["floor, between appends"].append(await timed(floor))
                    samples[f"append{suffix}"].append(await timed(partial(memory.append, session, messages)))
                    samples[f"context after append{suffix}"].append(await timed(reader(memory, session)))
            await between(turns)
    return samples


async def measure_beside_worker(rig: Rig) -> Samples:
    """One session, with a worker archiving and folding it on the same machine."""
    samples: Samples = defaultdict(list)
    async with rig.memory() as memory:
        await prepare(rig, memory, {"busy": HISTORY})
        floor = await floor_of(rig, memory, "busy")
        with rig.worker():
            for messages in rounds(rig.size(2000), "busy again"):
                calls = {"floor": floor, "append": partial(memory.append, "busy", messages)}
                await interleave(samples, {**calls, "context": reader(memory, "busy")}, 1)
    return samples


async def measure_large(rig: Rig) -> Samples:
    samples: Samples = defaultdict(list)
    async with rig.memory(128_000) as memory:
        await prepare(rig, memory, {"large": HISTORY * 128_000 // BUDGET})
        floor = await floor_of(rig, memory, "large")
        for messages in rounds(rig.size(100), "larger"):
            await interleave(samples, {"floor": floor, "context": reader(memory, "large")}, 5)
            await interleave(samples, {"append": partial(memory.append, "large", messages)}, 1)
    return samples


async def measure_cluster(rig: Rig) -> Samples:
    """The same calls on one Redis and on a cluster of three primaries, in turn."""
    samples: Samples = defaultdict(list)
    sessions = [f"either-{index}" for index in range(rig.size(100))]
    with Cluster(rig.folder / "cluster") as cluster:
        clustered = replace(rig, redis_url=cluster.url, mongo_url=f"{rig.mongo_url}/clustered")
        async with rig.memory() as on_one, clustered.memory() as on_cluster:
            clients = {"one Redis": on_one, "cluster": on_cluster}
            for each, memory in ((rig, on_one), (clustered, on_cluster)):
                with each.worker():
                    for session in sessions:
                        await load(memory, session, rounds(HISTORY, session))
                    for session in sessions:
                        await memory.flush(session, until="summarized", timeout=600)
                for session in sessions:
                    await top_up(memory, session)
            for session in sessions:
                (messages,) = rounds(1, session)
                appends = {f"append, {n}": partial(m.append, session, messages) for n, m in clients.items()}
                await interleave(samples, appends, 3)
                await interleave(
                    samples, {f"context, {n}": reader(m, session) for n, m in clients.items()}, 20
                )
    return samples


async def measure_formats(rig: Rig) -> dict[tuple[str, str], Samples]:
    """By the format that a session is stored in and the shape of its rounds: a read in each, and its floor.

    Each session has a summary and a nearly full window. Its newest rounds are appended as a backend would,
    each after a context, so that Claude's thinking is stale in the older ones and valid in these.
    """
    sessions = [(stored, shape) for shape in SHAPES for stored in FORMATS if (stored, shape) != _NO_SUCH]
    measured = {}
    async with rig.memory() as memory:
        with rig.worker():
            for stored, shape in sessions:
                history = [
                    in_format(stored, shape, each, n) for n, each in enumerate(rounds(HISTORY, stored))
                ]
                await load(memory, stored + shape, history)
            await rig.settled()
        for stored, shape in sessions:
            session = stored + shape
            while (size := (await memory.context(session, format=stored)).tokens) < BUDGET * _FULL:
                for message in in_format(stored, shape, rounds(1, size)[0], size):
                    await memory.context(session, format=stored)
                    await memory.append(session, [message])
            calls = {}
            for name in FORMATS:
                calls[name] = partial(memory.context, session, format=name)
                calls[f"floor, {name}"] = await floor_of(rig, memory, session, name)
            measured[stored, shape] = defaultdict(list)
            await interleave(measured[stored, shape], calls, rig.size(1000))
    return measured


async def measure_http(rig: Rig) -> Samples:
    """A server in a process of its own, and one kept-alive connection."""
    samples: Samples = defaultdict(list)
    async with rig.memory() as memory:
        await prepare(rig, memory, {"web": HISTORY})
        async with rig.server() as server:
            connection = HTTPConnection("127.0.0.1", server.port, timeout=10)

            async def over_http() -> object:
                connection.request(
                    "POST", "/v1/context", '{"session_id":"web"}', {"Content-Type": "application/json"}
                )
                return json.loads(connection.getresponse().read())["messages"]

            calls = {"floor": await floor_of(rig, memory, "web"), "context": over_http}
            await interleave(samples, calls, rig.size(3000))
            connection.close()
    return samples
