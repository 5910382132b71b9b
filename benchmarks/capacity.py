"""Bytes that Redis takes for a live session, and MongoDB for a message, under the default policy."""

import argparse
import asyncio
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import pymongo
import redis

from benchmarks.quality.recall_data import kdconv, locomo
from benchmarks.speed.talk import rounds
from memory_store import Memory
from memory_store.names import session_ref
from memory_store.storage.redis import keys
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, exit_on_signals

Session = Sequence[dict[str, Any]]
SHORT, LONG = 20, 400
"""Messages. A long session passes the trigger, and so is compacted."""
_AT_ONCE = 20
COLUMNS = (
    *(
        "Conversations",
        "Sessions",
        "JSON a message",
        "Redis a session",
        "Its peak",
        "Redis an idempotency key",
    ),
    *("MongoDB a message", "Of that, transcript", "Search index", "Notes", "On disk, with indexes"),
)


def workloads(data: Path | None) -> Iterator[tuple[str, list[Session]]]:
    if data is None:
        chats = {"Generated": [[m for pair in rounds(LONG // 2, seed) for m in pair] for seed in range(10)]}
    else:
        chats = {
            "LoCoMo": [chat.messages for chat in locomo(data / "locomo")],
            "KdConv": [chat.messages for chat in kdconv(data / "kdconv")],
        }
    for name, conversations in chats.items():
        for length in (SHORT, LONG):
            starts = (
                (chat, start) for chat in conversations for start in range(0, len(chat) - length + 1, length)
            )
            yield f"{name}, {length} messages", [chat[start : start + length] for chat, start in starts]
    if data:
        files = sorted((data / "tau-bench").glob("*.json"))
        yield (
            "tau-bench, whole runs",
            [run["traj"] for file in files for run in json.loads(file.read_bytes())],
        )


async def replay(memory: Memory, raw: redis.Redis, name: str, messages: Session) -> list[int]:
    """Returns the session's bytes in Redis along the way. Workers keep up, as they do with a live chat."""
    sizes, names = [], keys.session(session_ref(memory.namespace, name).key)
    for part in range(0, len(messages), SHORT):
        for start in range(part, min(part + SHORT, len(messages)), 2):
            await memory.append(name, messages[start : start + 2], user_id=name, idempotency_key=str(start))
        await memory.context(name)
        await memory.flush(name, until="summarized", timeout=600)
        sizes.append(sum(raw.memory_usage(key) or 0 for key in names))
    await memory.flush(name, until="profiled", timeout=600)
    return sizes


async def measure(sessions: list[Session], redis_url: str, mongo_url: str) -> list[float]:
    with redis.Redis.from_url(redis_url) as raw:
        async with Memory(redis_url, mongo_url) as memory:
            sizes, replays = [], (replay(memory, raw, str(n), each) for n, each in enumerate(sessions))
            while some := list(islice(replays, _AT_ONCE)):
                sizes += await asyncio.gather(*some)
        once = raw.memory_usage(next(raw.scan_iter(keys.idempotency("*", "*"))))
    with pymongo.MongoClient(mongo_url) as client:
        client.admin.command("fsync")
        database = client.get_default_database()
        held = {
            name: database.command("collStats", name)["size"] for name in database.list_collection_names()
        }
        files = database.command("dbStats", freeStorage=1)
    messages = [message for session in sessions for message in session]
    totals = (
        *(sum(held.values()), held["messages"], held["segments"], held["sessions"] + held["users"]),
        files["totalSize"] - files["totalFreeStorageSize"],
    )
    return [
        len(sessions),
        mean(len(json.dumps(message, ensure_ascii=False).encode()) for message in messages),
        # A window grows and is folded in turn, so its usual size is the mean over the session's second half.
        mean(mean(each[len(each) // 2 :]) for each in sizes),
        max(map(max, sizes)),
        once,
        *(total / len(messages) for total in totals),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.capacity", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        help="a folder with locomo/, kdconv/ and tau-bench/; by default, generated chats of few words",
    )
    loads = list(workloads(parser.parse_args().data))
    if empty := [name for name, sessions in loads if not sessions]:
        parser.error(f"that folder has nothing for: {'; '.join(empty)}")
    print("Bytes, with the extractive summarizer and no embedder.\n")
    print(f"| {' | '.join(COLUMNS)} |\n|---{'|---:' * (len(COLUMNS) - 1)}|")
    with exit_on_signals(), TemporaryDirectory() as folder, MongoServer(Path(folder, "mongo")) as mongo:
        for index, (name, sessions) in enumerate(loads):
            mongo_url = f"{mongo.url}/capacity{index}"
            with (
                RedisServer(Path(folder, f"redis{index}")) as server,
                WorkerProcess(server.url, mongo_url, isolated_in=Path(folder)),
            ):
                figures = asyncio.run(measure(sessions, server.url, mongo_url))
            print(f"| {name} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main()
