"""`usage` is exact, whichever write fails and whenever a worker dies."""

import asyncio
from itertools import count

import pytest

from memory_store import Memory, Policy, Unavailable
from memory_store.codec import dumps
from memory_store.storage.mongo import usage
from memory_store.storage.stores import Stores
from tests.notes.helpers import reply, with_llm
from tests.support.chat import eventually, rounds
from tests.support.faults import breaking_link
from tests.support.llm import ScriptedLLM

SIDES = pytest.mark.parametrize("after", [False, True], ids=["the write is lost", "its reply is lost"])


async def used(memory):
    return sum(day.messages for day in await memory.usage())


def nth_write(number):
    seen = count()
    return lambda _: next(seen) == number


@pytest.mark.system
@SIDES
async def test_a_process_that_ends_at_any_write_leaves_the_count_exact(memory, urls, after):
    other = memory.with_namespace("other")
    for number in count():
        for name in ("old", f"new {number}"):
            await memory.append(name, rounds(1))
        await other.append("s", rounds(3))
        async with (
            breaking_link(urls[1], nth_write(number), after=after) as link,
            Memory(urls[0], link.url) as dying,
        ):
            failure = (await asyncio.gather(dying.usage(), return_exceptions=True))[0]
        assert isinstance(failure, Unavailable) == link.has_broken
        # The other tenant comes first, and so finishes the round that was left open.
        await memory.append("old", rounds(1))
        await memory.sessions()
        assert (await used(other), await used(memory)) == (6 * (number + 1), 6 * (number + 1))
        if not link.has_broken:
            break
    assert number >= 7  # it has broken the archiving, and each step of a round


@pytest.mark.system
@SIDES
async def test_a_models_bill_is_counted_once(connect, make_worker, urls, after):
    memory = await connect(policy=Policy(max_tokens=600))
    await memory.append("s", rounds(15))
    async with breaking_link(urls[1], lambda write: write.get("update") == "usage", after=after) as link:
        with ScriptedLLM(reply("They talked about rain.")) as llm:
            async with make_worker(with_llm(llm, tick=0.1), (urls[0], link.url)) as worker:
                running = asyncio.create_task(worker.run())
                await memory.flush("s", until="summarized")
                worker.stop()
                await running
    assert link.has_broken
    assert sum(day.llm_calls for day in await memory.usage()) == len(llm.requests) > 0


@pytest.mark.system
async def test_killed_workers_lose_and_double_nothing(memory, spawn, raw_mongo):
    stored = 0
    for _ in range(2):
        worker, before = await asyncio.to_thread(spawn, lease=1), raw_mongo.messages.count_documents({})
        while raw_mongo.messages.count_documents({}) < before + 200:
            await asyncio.gather(*(memory.append(f"s{number}", rounds(1)) for number in range(20)))
            stored += 40
        worker.kill()
    assert await used(memory) == stored


async def test_a_round_that_is_carried_out_late_changes_nothing(memory, urls):
    paused = Stores(*urls)
    carry_out, rounds_recorded = paused.usage._carry_out, []

    async def pause(*recorded):
        rounds_recorded.append(recorded)

    paused.usage._carry_out = pause
    await memory.append("s", rounds(2))
    await memory.sessions()
    await paused.usage.settle(dumps("default"))
    for expected in (6, 8):
        await memory.append("s", rounds(1))
        assert await used(memory) == expected
        await carry_out(*rounds_recorded[0])
    await memory.delete_namespace()
    await carry_out(*rounds_recorded[0])
    await paused.close()
    assert await memory.usage() == []


async def test_workers_settle_counts_that_nobody_asks_for(memory, start_worker, raw_mongo, monkeypatch):
    monkeypatch.setattr(usage, "_SETTLED_EVERY", 0)
    monkeypatch.setattr(usage, "_SESSIONS_A_ROUND", 2)
    for number in range(5):
        await memory.append(f"s{number}", rounds(1))
    await start_worker(tick=0.05)
    # Midnight may fall between the appends.
    await eventually(lambda: sum(day.get("messages", 0) for day in raw_mongo.usage.find()) == 10)
    await eventually(lambda: not raw_mongo.sessions.find_one({"uncounted": {"$exists": True}}))
