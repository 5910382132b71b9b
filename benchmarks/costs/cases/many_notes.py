"""A user with 500 and with 5,000 notes, which are made-up sentences written straight into the record.

The scripted LLM runs in this process, so the CPU time of a reading includes it.
"""

import random
from datetime import UTC, datetime, timedelta

from benchmarks.costs.bench import Bench
from memory_store.names import session_ref, user_ref
from memory_store.notes.record import Note, Record, Source, new_id
from memory_store.session.rebuild import rebuild
from memory_store.storage.mongo.changes import record_fields, user_fields
from tests.notes.helpers import reply, with_llm
from tests.support.costs import run_due
from tests.support.llm import ScriptedLLM

_REPEATS = 10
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


async def _measure(bench, memory, services, llm, size):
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
        await run_due(services, "archive", "profile")

    async def build(_):
        await rebuild(
            memory.stores, session_ref("default", f"{user_id} 0").key, wake=False, newest_notes=True
        )

    async def ask(_):
        await memory.context(f"{user_id} new", user_id=user_id, query=_words(chance, 4), recall_from="user")

    async def erase(number):
        await memory.delete(f"{user_id} {number}")

    calls = {"reading a session": read, "a rebuild": build, "a warm query": ask, "`delete`": erase}
    for name, call in calls.items():
        await call(0)
        with bench.row(f"By a user's notes: {name}", size, _REPEATS):
            for number in range(1, _REPEATS + 1):
                await call(number)


async def run(bench: Bench) -> None:
    with ScriptedLLM() as llm:
        async with bench.memory() as memory, bench.services(**with_llm(llm, idle_after=0.001)) as services:
            for size in bench.sizes(500, 5000):
                await _measure(bench, memory, services, llm, size)
