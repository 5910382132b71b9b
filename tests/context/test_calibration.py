"""`append(prompt_tokens=)`: the budget by the provider's own count."""

import random
from statistics import mean

import pytest

from memory_store import InvalidInput, Policy, SyncMemory
from tests.support.providers_count import KINDS, providers_count, text_of_kind
from tests.support.seeds import seeds

BUDGET = 2000
WINDOW = Policy(strategy="window", max_tokens=BUDGET)
TOOLS = [{"type": "function", "function": {"name": "track", "description": "Finds a parcel. " * 10}}]


def said(rng, role, kind, words):
    return [{"role": role, "content": text_of_kind(rng, kind, words)}]


async def turn(memory, rng, kind="hindi", words=30, *, appender=None, counted=None, **arguments):
    """One round. Returns its context and what the provider counted for it."""
    await memory.append("s", said(rng, "user", kind, words))
    context = await memory.context("s", **arguments)
    true = providers_count(context.messages, arguments.get("tools"))
    reply = said(rng, "assistant", kind, words)
    await (appender or memory).append("s", reply, prompt_tokens=true if counted is None else counted)
    return context, true


async def filled(memory, rng, kind="hindi"):
    """A session that is far over the budget by the provider's count, and has had its first reply."""
    await memory.append(
        "s", [m for _ in range(30) for r in ("user", "assistant") for m in said(rng, r, kind, 30)]
    )
    _, counted = await turn(memory, rng, kind)
    assert counted > 1.5 * BUDGET


@pytest.mark.parametrize("seed", seeds(40, quick=8))
async def test_after_the_first_reply_no_context_is_over_budget(connect, start_worker, seed):
    rng = random.Random(seed)
    policy = Policy(strategy=["window", "hybrid"][seed % 2], max_tokens=BUDGET)
    if seed % 4 == 1:
        await start_worker()
    memory = await connect(policy=policy)
    appender = await connect(policy=policy) if seed % 3 == 2 else memory
    arguments = rng.choice([{}, {"instructions": text_of_kind(rng, "english", 60), "tools": TOOLS}])
    kind = rng.choice(KINDS)
    await turn(memory, rng, kind, rng.choice([1, 30, 2000]), appender=appender, **arguments)
    for _ in range(40):
        kind = rng.choice(KINDS) if rng.random() < 0.2 else kind
        words = rng.choice([1, 5, 30, 30, 100, 100, 600])
        context, counted = await turn(memory, rng, kind, words, appender=appender, **arguments)
        assert counted <= BUDGET == context.budget
        assert context.messages[-1]["role"] == "user"


@pytest.mark.parametrize("kind", KINDS)
async def test_most_of_the_budget_is_still_used(connect, kind):
    memory, rng = await connect(policy=WINDOW), random.Random(0)
    counts = [(await turn(memory, rng, kind, 6))[1] for _ in range(60)]
    assert 0.78 * BUDGET < mean(counts[-10:]) <= max(counts) <= BUDGET


@pytest.mark.system
async def test_workers_compact_in_time_and_the_start_changes_only_then(connect, worker):
    memory, rng = await connect(policy=Policy(max_tokens=6000)), random.Random(0)
    before, compactions = None, 0
    for _ in range(25):
        context, counted = await turn(memory, rng, words=15)
        assert counted <= 6000
        assert not context.coverage.omitted
        if before and context.coverage.summarized == before.coverage.summarized:
            assert context.messages[: len(before.messages)] == before.messages
        else:
            compactions += bool(before)
        before = context
        await memory.flush("s", until="summarized")
    assert 1 <= compactions <= 8


async def test_recalled_messages_fit_too(connect, worker):
    memory, rng = await connect(policy=WINDOW), random.Random(0)
    await memory.append(
        "s", [{"role": "user", "content": f"invoice {text_of_kind(rng, 'hindi', 12)}"} for _ in range(40)]
    )
    for _ in range(25):
        await turn(memory, rng, "english", 40)
    await memory.flush("s", until="summarized")
    context = await memory.context("s", query="Which invoice was that?", recall_tokens=400)
    assert context.coverage.recalled
    assert providers_count(context.messages) <= BUDGET


async def test_a_question_may_be_appended_with_its_reply(connect):
    memory, rng = await connect(policy=WINDOW), random.Random(0)
    for _ in range(12):
        question = said(rng, "user", "numbers", 60)
        counted = providers_count([*(await memory.context("s")).messages, *question])
        await memory.append("s", question + said(rng, "assistant", "numbers", 30), prompt_tokens=counted)
    assert 0.7 * BUDGET < providers_count((await memory.context("s")).messages) <= BUDGET


@pytest.mark.parametrize("absurd", [0, 1, 10**6, 2**53])
async def test_a_count_that_no_tokenizer_explains_changes_nothing(connect, absurd):
    memory, rng = await connect(policy=WINDOW), random.Random(0)
    await filled(memory, rng, "numbers")
    await turn(memory, rng, "numbers", counted=absurd)
    assert 0.8 * BUDGET < (await turn(memory, rng, "numbers"))[1] <= BUDGET


async def test_a_count_that_leaves_no_room_for_the_instructions_is_corrected_by_the_next(connect):
    memory, rng = await connect(policy=WINDOW), random.Random(0)
    instructions = text_of_kind(rng, "english", 400)
    for _ in range(10):
        context, _ = await turn(memory, rng, "english", instructions=instructions)
    await turn(memory, rng, "english", instructions=instructions, counted=context.tokens * 10)
    small, _ = await turn(memory, rng, "english", instructions=instructions)
    assert small.messages[-1]["role"] == "user"
    assert small.tokens < context.tokens
    assert (await turn(memory, rng, "english", instructions=instructions))[1] > 0.8 * BUDGET


async def test_it_outlasts_redis_and_goes_to_a_fork_but_not_past_a_deletion(connect, worker, raw_redis):
    memory, rng = await connect(policy=WINDOW), random.Random(0)
    await filled(memory, rng)
    await memory.flush("s", until="summarized")
    await worker.stopped()
    raw_redis.flushall()
    other = await connect(policy=WINDOW)
    await other.fork("s", "copy")
    for name in ("s", "copy"):
        assert 0.7 * BUDGET < providers_count((await other.context(name)).messages) <= BUDGET
    await other.delete("s")
    await filled(other, rng)


async def test_the_blocking_client_takes_it(urls, connect):
    rng = random.Random(0)
    with SyncMemory(*urls, policy=WINDOW) as memory:
        memory.append("s", said(rng, "user", "hindi", 1000))
        counted = providers_count(memory.context("s").messages)
        memory.append("s", said(rng, "assistant", "hindi", 10), prompt_tokens=counted)
        assert providers_count(memory.context("s").messages) <= BUDGET < counted


@pytest.mark.parametrize("bad", [-1, 1.5, "12", True])
async def test_a_count_must_be_a_whole_number(memory, bad):
    with pytest.raises(InvalidInput, match="prompt_tokens"):
        await memory.append("s", [{"role": "assistant", "content": "Hello"}], prompt_tokens=bad)
    assert not (await memory.history("s")).items
