"""A compaction reads documents in proportion to what it folds, whatever the budget or the history."""

import pytest

from memory_store import FlushTimeout, Policy
from memory_worker.summarizers.extractive import Extractive
from tests.notes.helpers import lookup, say, with_llm
from tests.support.chat import assert_sound, call, eventually, result, rounds, user
from tests.support.llm import ScriptedLLM, hang
from tests.support.stores import mongo_work


@pytest.mark.system
async def test_a_budget_eight_times_as_large_reads_no_more_a_message(
    connect, start_worker, raw_mongo, monkeypatch
):
    monkeypatch.setattr(Extractive, "batch_tokens", 600)
    sizes = {"small": 50, "large": 400}
    await start_worker()
    read = {}
    for name, count in sizes.items():
        memory = await connect(policy=Policy(max_tokens=count * 50))
        before = mongo_work(raw_mongo)
        await say(memory, rounds(count), name)
        read[name] = (mongo_work(raw_mongo) - before)["documents"] / count
        context = await memory.context(name)
        assert_sound(context, range(1, 2 * count + 1))
        assert context.coverage.summarized
        assert not context.coverage.omitted
    assert read["large"] < 1.5 * read["small"], read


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
