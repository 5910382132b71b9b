"""Replay tau-bench runs under each strategy, and check every context and every transcript."""

import argparse
import asyncio
import json
from collections import Counter
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memory_store import Memory, Policy
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, exit_on_signals
from tests.support.chat import assert_sendable, least_tokens, seqs, transcript

COLUMNS = ("runs", "contexts", "over budget", "broken tool pairs", "coverage wrong", "history differs")
_AT_ONCE = 10


async def replay(memory: Memory, session: str, messages: list[dict[str, Any]], found: Counter[str]) -> None:
    """A context is read straight after each append, and after each round once the workers have caught up."""
    for count, message in enumerate(messages, 1):
        await memory.append(session, [message])
        contexts = [await memory.context(session)]
        if count == len(messages) or messages[count]["role"] == "user":
            await memory.flush(session, until="summarized", timeout=120)
            contexts.append(await memory.context(session))
        for context in contexts:
            found["contexts"] += 1
            found["over budget"] += max(least_tokens(context.messages), context.tokens) > context.budget
            try:
                assert_sendable(context.messages)
            except AssertionError:
                found["broken tool pairs"] += 1
            parts = context.coverage
            covered = parts and seqs(parts.verbatim + parts.shortened + parts.summarized + parts.omitted)
            found["coverage wrong"] += sorted(covered or ()) != list(range(1, count + 1))
    found["history differs"] += await transcript(memory, session) != messages
    found["runs"] += 1


async def run(runs: list[list[dict[str, Any]]], redis_url: str, mongo_url: str) -> bool:
    print("| Strategy | Budget | " + " | ".join(map(str.capitalize, COLUMNS)) + " |\n" + "|---" * 8 + "|")
    sound = True
    for strategy, budget in product(("window", "summary", "hybrid"), (2000, 4000)):
        found: Counter[str] = Counter()
        policy = Policy(strategy=strategy, max_tokens=budget)
        async with Memory(redis_url, mongo_url, namespace=f"{strategy}-{budget}", policy=policy) as memory:
            for group in range(0, len(runs), _AT_ONCE):
                numbered = enumerate(runs[group : group + _AT_ONCE], group)
                await asyncio.gather(*(replay(memory, str(n), messages, found) for n, messages in numbered))
        print(
            f"| {strategy} | {budget:,} | " + " | ".join(f"{found[c]:,}" for c in COLUMNS) + " |", flush=True
        )
        sound &= not any(found[column] for column in COLUMNS[2:])
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds tau-bench/*.json")
    files = sorted((parser.parse_args().data / "tau-bench").glob("*.json"))
    if not files:
        parser.error("no tau-bench/*.json in that folder")
    runs = [each["traj"] for file in files for each in json.loads(file.read_bytes())]
    with (
        exit_on_signals(),
        TemporaryDirectory() as folder,
        RedisServer(Path(folder, "redis")) as redis,
        MongoServer(Path(folder, "mongo")) as mongo,
        WorkerProcess(redis.url, mongo.url, isolated_in=Path(folder)),
    ):
        raise SystemExit(not asyncio.run(run(runs, redis.url, mongo.url)))


main()
