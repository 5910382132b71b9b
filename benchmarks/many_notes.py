"""What a reading, a rebuild, a warm query and an erasure cost, by how many notes the user has.

The client, the worker and a scripted LLM run in this process, so its CPU time covers all three. The notes are
made-up sentences, written straight into the record.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pymongo
import structlog

from memory_store.names import session_ref, user_ref
from memory_store.notes.record import Note, Record, Source, new_id
from memory_store.service import ServiceMemory
from memory_store.session.rebuild import rebuild
from memory_store.storage.mongo.changes import record_fields, user_fields
from memory_store.tokens import count
from memory_worker.local import MongoServer, RedisServer, exit_on_signals
from tests.notes.helpers import reply, with_llm
from tests.support.llm import ScriptedLLM
from tests.support.stores import mongo_commands
from tests.support.workers import open_test_worker

_VERBS = ("Likes", "Owns", "Visited", "Is learning about", "Wants to try", "Avoids", "Bought", "Collects")
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def _words(chance, number):
    """Of 3,000 made-up words, some far more common than others."""
    ranks = (int(3000 ** chance.random()) for _ in range(number))
    return " ".join("".join(random.Random(rank).choices(_SYLLABLES, k=3)) for rank in ranks)


async def _fill(stores, user, size, chance):
    start, notes = datetime(2024, 1, 1, tzinfo=UTC), []
    for number in range(size):
        words, source = _words(chance, 5), Source(session_id=f"old {number // 10}", first=1, last=1)
        fields = {"text": f"{chance.choice(_VERBS)} {words}.", "quote": words, "sources": (source,)}
        at, weight = start + timedelta(hours=number), chance.randint(1, 9)
        notes.append(Note(id=new_id(), section="goals", origin="llm", at=at, weight=weight, **fields))
    await stores.users.edit(user.key, lambda _: record_fields(Record(notes=notes)) | user_fields(user))


def _totals(database):
    status = database.command("serverStatus")
    usage = status["extra_info"]
    return Counter(
        {
            "MongoDB ms": (usage["user_time_us"] + usage["system_time_us"]) / 1000,
            "CPU ms": time.process_time() * 1000,
            "commands": mongo_commands(database).total(),
            "documents": status["metrics"]["queryExecutor"]["scannedObjects"],
        }
    )


async def _measure(memory, llm, database, size, repeats):
    chance, user_id = random.Random(0), f"user {size}"
    await _fill(memory.stores, user_ref("default", user_id), size, chance)

    async def read(number):
        said = _words(chance, 5)
        llm.default = reply({"op": "add", "text": f"Likes {said}.", "quote": said})
        texts = (f"I like {said}.", _words(chance, 60))
        messages = [
            {"role": role, "content": text} for role, text in zip(("user", "assistant"), texts, strict=True)
        ]
        await memory.append(f"{user_id} {number}", messages, user_id=user_id)
        await memory.flush(f"{user_id} {number}", until="profiled")

    async def build(_):
        await rebuild(
            memory.stores, session_ref("default", f"{user_id} 0").key, wake=False, newest_notes=True
        )

    async def ask(_):
        await memory.context(f"{user_id} new", user_id=user_id, query=_words(chance, 4), recall_from="user")

    async def erase(number):
        await memory.delete(f"{user_id} {number}")

    for name, call in {
        "reading": read,
        "rebuild": build,
        "warm query": ask,
        "deleting a session": erase,
    }.items():
        await call(0)
        before = _totals(database)
        for number in range(1, repeats + 1):
            await call(number)
        costs = [
            f"{(total - before[what]) / repeats:.1f} {what}" for what, total in _totals(database).items()
        ]
        if call is read:
            prompt = "".join(message["content"] for message in llm.requests[-1].body["messages"])
            costs.append(f"{count(prompt, 'o200k_base')} tokens in the last prompt")
        print(f"{size:>6} notes, {name}: {', '.join(costs)}", flush=True)


async def _run(urls, options):
    with ScriptedLLM() as llm, pymongo.MongoClient(urls[1]) as client:
        async with open_test_worker(with_llm(llm), urls) as worker, ServiceMemory(*urls) as memory:
            running = asyncio.create_task(worker.run())
            for size in options.notes:
                await _measure(memory, llm, client["memory_store"], size, options.repeats)
            worker.stop()
            await running


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, nargs="+", default=[50, 500, 5000])
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    exit_on_signals()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    with (
        tempfile.TemporaryDirectory(prefix="memory-notes-") as folder,
        RedisServer(Path(folder) / "redis") as redis,
        MongoServer(Path(folder) / "mongo") as mongo,
    ):
        asyncio.run(_run((redis.url, mongo.url), options))


if __name__ == "__main__":
    main()
