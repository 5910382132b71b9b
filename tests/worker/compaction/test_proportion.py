"""A compaction reads documents in proportion to what it folds, whatever the budget or the history."""

import pytest

from memory_store import FlushTimeout, Policy
from memory_worker.jobs.base import AGAIN
from memory_worker.jobs.compact import compact_session
from memory_worker.summarizers.extractive import Extractive
from tests.notes.helpers import lookup, say, with_llm
from tests.support.chat import assert_sound, call, eventually, result, rounds, user
from tests.support.costs import open_services, run_due
from tests.support.faults import key_of
from tests.support.llm import ScriptedLLM, hang
from tests.support.stores import mongo_work


@pytest.fixture
async def services(urls):
    async with open_services(urls) as services:
        yield services


@pytest.mark.parametrize(
    ("strategy", "budgets"),
    [
        ("hybrid", 0.9),
        pytest.param("summary", 0.9, marks=pytest.mark.system),
        pytest.param("hybrid", 3, marks=pytest.mark.system),
    ],
)
async def test_a_compaction_in_many_steps_reads_no_more_a_message_than_one_in_a_single_step(
    connect, services, raw_mongo, monkeypatch, strategy, budgets
):
    monkeypatch.setattr(Extractive, "batch_tokens", 1500)
    read = []
    for budget in (600, 6000):
        memory, session = await connect(policy=Policy(max_tokens=budget, strategy=strategy)), str(budget)
        said = rounds(int(budget * budgets / 55))
        for start in range(0, len(said), 1000):
            await memory.append(session, said[start : start + 1000])
        await run_due(services, "archive")
        before = mongo_work(raw_mongo)
        await run_due(services, "compact")
        read.append((mongo_work(raw_mongo) - before)["documents"])
        context = await memory.context(session)
        assert_sound(context, range(1, len(said) + 1))
        assert (bool(context.coverage.summarized), context.coverage.omitted) == (True, [])
    assert read[1] <= 12 * read[0], read


async def test_steps_are_shown_early_only_once_the_window_overflows(connect, services, monkeypatch):
    monkeypatch.setattr(Extractive, "batch_tokens", 500)
    memory = await connect(policy=Policy(max_tokens=3000))
    await memory.append("s", rounds(48))
    await run_due(services, "archive")
    for _ in range(4):
        assert await compact_session(services, key_of("s")) == AGAIN
    assert not (await memory.context("s")).coverage.summarized

    await memory.append("s", rounds(12, start=48))
    assert (await memory.context("s")).coverage.omitted
    await compact_session(services, key_of("s"))
    coverage = (await memory.context("s")).coverage
    assert (bool(coverage.summarized), coverage.omitted) == (True, [])
    assert (await memory.stats("s")).summarized_through > coverage.summarized[-1][1]


@pytest.mark.system
async def test_late_steps_of_a_long_round_read_no_more_than_early_ones(connect, worker, raw_mongo):
    memory = await connect(policy=Policy(max_tokens=1500, keep_tools=["plan", "never_called"]))
    task, plan = user("Check every order."), [call("p", name="plan"), result("p", "First this, then that.")]
    await say(memory, [task, *plan])
    read = []
    for start in range(0, 400, 25):
        before = mongo_work(raw_mongo)
        await say(memory, [message for step in range(start, start + 25) for message in lookup(step, 20)])
        read.append((mongo_work(raw_mongo) - before)["documents"])
    assert min(read[-4:]) < 1.5 * min(read[1:5]), read
    shown = (await memory.context("s")).messages
    assert task in shown
    assert "First this, then that." in str(shown)

    await memory.delete("s")
    await say(memory, [*rounds(3), task, *(message for step in range(60) for message in lookup(step, 20))])
    assert task in (await memory.context("s")).messages


async def test_a_flush_that_times_out_tells_a_busy_worker_from_none(connect, start_worker):
    memory = await connect(policy=Policy(max_tokens=600))
    await memory.append("s", rounds(30))
    with pytest.raises(FlushTimeout, match="Is a worker running"):
        await memory.flush("s", timeout=0)
    with ScriptedLLM(default=hang()) as llm:
        await start_worker(**with_llm(llm))
        await eventually(lambda: llm.requests)
        with pytest.raises(FlushTimeout, match="still busy"):
            await memory.flush("s", until="summarized", timeout=0)
