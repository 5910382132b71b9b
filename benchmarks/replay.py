"""Replay recorded requests in each format and tau-bench runs under each strategy, and check the contexts."""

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
from tests.formats.rules import assert_accepted
from tests.formats.talk import FORMATS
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


def _as_sent(message: dict[str, Any]) -> dict[str, Any]:
    """Without two empty fields of a chat response, which other providers' chat endpoints refuse."""
    return {name: value for name, value in message.items() if value or name not in ("refusal", "annotations")}


async def round_trips(folder: Path, redis_url: str, mongo_url: str) -> bool:
    """Each request is read in its own format, and in the other three against their providers' rules."""
    print("| Format | Requests | Changed | Conversions that break a rule |\n" + "|---" * 4 + "|")
    sound = True
    async with Memory(redis_url, mongo_url, policy=Policy(max_tokens=100_000)) as memory:
        for name in FORMATS:
            requests = json.loads((folder / f"{name}.json").read_bytes())
            changed, broken = [], []
            for case, messages in requests.items():
                await memory.append(f"{name} {case}", messages)
                for other in FORMATS:
                    context = await memory.context(f"{name} {case}", format=other)
                    if other == name:
                        changed += [case] * (context.messages != list(map(_as_sent, messages)))
                        continue
                    try:
                        assert_accepted(other, context.request)
                    except (AssertionError, LookupError, ValueError):
                        broken.append(f"{case} as {other}")
            print(f"| {name} | {len(requests)} | {', '.join(changed) or 0} | {', '.join(broken) or 0} |")
            sound &= not (changed or broken)
    print(flush=True)
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="a folder with requests/, tau-bench/ or both"
    )
    data = parser.parse_args().data
    files, requests = sorted((data / "tau-bench").glob("*.json")), data / "requests"
    if not (files or requests.is_dir()):
        parser.error("no requests/ and no tau-bench/*.json in that folder")
    runs = [each["traj"] for file in files for each in json.loads(file.read_bytes())]
    with (
        exit_on_signals(),
        TemporaryDirectory() as folder,
        RedisServer(Path(folder, "redis")) as redis,
        MongoServer(Path(folder, "mongo")) as mongo,
        WorkerProcess(redis.url, mongo.url, isolated_in=Path(folder)),
    ):
        unchanged = not requests.is_dir() or asyncio.run(round_trips(requests, redis.url, mongo.url))
        sound = not runs or asyncio.run(run(runs, redis.url, mongo.url))
    raise SystemExit(not (unchanged and sound))


main()
