"""The promises about contexts, on seeded random conversations in and out of every format."""

import json
import random

import pytest

from memory_store import tokens
from tests.context.test_promises import STRATEGIES, random_policy
from tests.formats.rules import assert_accepted, assert_typed, least_tokens
from tests.formats.talk import FORMATS, conversation, secret_start
from tests.support.chat import seqs, transcript
from tests.support.seeds import seeds

SOURCES = [*([name] for name in FORMATS), FORMATS]


async def assert_promises(memory, name, sent, **arguments):
    context = await memory.context("s", format=name, **arguments)
    request = context.request
    assert_accepted(name, request)
    assert least_tokens(request, tokens.load("o200k_base")) <= context.tokens <= context.budget
    coverage = context.coverage
    parts = (coverage.verbatim, coverage.shortened, coverage.summarized, coverage.omitted)
    assert sorted(seq for part in parts for seq in seqs(part)) == list(range(1, len(sent) + 1))
    text = json.dumps(request)
    assert not any(secret_start(other) in text for other in FORMATS if other != name), "another's reasoning"
    assert name != "openai" or "pondering" not in text
    assert "pondering" not in context.summary
    return context


async def after_a_wipe(memory, raw_redis):
    raw_redis.delete(*raw_redis.keys("memory:s:*"))
    return await memory.context("s")


def without_notes(context):
    return json.dumps(context.messages).replace(json.dumps(context.summary)[1:-1], "")


@pytest.mark.parametrize("open_calls", [0, 0.4])
@pytest.mark.parametrize("seed", seeds(10, quick=3))
async def test_with_no_worker_every_request_is_accepted_and_fits(connect, seed, open_calls):
    rng = random.Random(seed)
    memory = await connect(
        policy=random_policy(rng, STRATEGIES[seed % 3]).model_copy(update={"max_tokens": 6000})
    )
    sent = []
    for step, messages in enumerate(conversation(rng, SOURCES[seed % 5], 30, open_calls=open_calls)):
        await memory.append("s", messages)
        sent += messages
        for name in FORMATS:
            context = await assert_promises(memory, name, sent, max_tokens=rng.choice([80, 200, 700, 6000]))
            if step % 10 == 9:
                assert_typed(name, context.request)
        assert_accepted("anthropic", context.to_anthropic())
    assert await transcript(memory, "s") == sent


@pytest.mark.system
@pytest.mark.parametrize("open_calls", [0, 0.4])
@pytest.mark.parametrize("seed", seeds(5, quick=2))
async def test_with_a_worker_every_request_is_accepted_and_fits(connect, worker, raw_redis, seed, open_calls):
    rng = random.Random(1000 + seed)
    memory = await connect(policy=random_policy(rng, STRATEGIES[1 + seed % 2]))
    sent = []
    for step, messages in enumerate(conversation(rng, SOURCES[seed], 24, open_calls=open_calls)):
        await memory.append("s", messages)
        sent += messages
        if step % 6 == 5:
            await memory.flush("s", until="summarized")
        contexts = [await assert_promises(memory, name, sent) for name in FORMATS]
        if step % 12 == 11:
            before, rebuilt = contexts[0], await after_a_wipe(memory, raw_redis)
            # Redis's estimate lacks the placeholders for missing results, so a worker may find more to fold.
            if rebuilt.coverage.summarized <= before.coverage.summarized:
                assert without_notes(rebuilt) == without_notes(before)
                # A call left open since the last rebuild takes its room from the notes only at the next one.
                assert open_calls or rebuilt.messages == before.messages
            await memory.flush("s", until="summarized")
            settled = await memory.context("s")
            assert (await after_a_wipe(memory, raw_redis)).messages == settled.messages
    assert await transcript(memory, "s") == sent
    assert (await memory.stats("s")).last_error is None
