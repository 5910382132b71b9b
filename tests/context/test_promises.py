"""Promises 2 to 5, 7 and 9, on seeded random conversations."""

import json
import random

import pytest

from memory_store import Policy
from tests.support.chat import assert_sound, eventually, seqs, transcript, words
from tests.support.conversations import conversation, in_appends
from tests.support.faults import key_of
from tests.support.seeds import seeds

STRATEGIES = ["window", "summary", "hybrid"]


def assert_promises(context, sent):
    assert_sound(context, range(1, len(sent) + 1))
    coverage = context.coverage
    shown = seqs(coverage.verbatim + coverage.shortened)
    users = [seq for seq, message in enumerate(sent, 1) if message["role"] == "user"]
    assert not users or users[-1] in shown, "the newest user message is missing"

    memory = {"role": "user", "content": context.summary or None}
    talk = [message for message in context.messages if message["role"] != "system" and message != memory]
    greeted = [seq for seq in range(1, users[0] if users else 0) if sent[seq - 1]["role"] != "system"]
    if users and not set(greeted) & set(shown):
        assert talk[0]["role"] == "user"
    for message in talk:
        for tool_call in message.get("tool_calls", ()):
            json.loads(tool_call["function"]["arguments"])
    texts = [message.get("content") for message in talk]
    for seq in seqs(coverage.verbatim):
        content = sent[seq - 1]["content"]
        if sent[seq - 1]["role"] != "system" and isinstance(content, str):
            assert content.replace("\ud800", "\ufffd") in texts, f"message {seq} is not verbatim"


def random_policy(rng, strategy):
    return Policy(
        strategy=strategy,
        max_tokens=rng.choice([150, 400, 1000, 3000]),
        compress_at=rng.choice([0.3, 0.7, 1.0]),
        keep_rounds=rng.choice([1, 5]),
        max_rounds=rng.choice([None, None, 4]),
        max_messages=rng.choice([None, None, 9]),
        memory_role=rng.choice(["system", "user"]),
    )


@pytest.mark.parametrize("seed", seeds(30, quick=6))
async def test_with_no_worker_every_context_fits_and_accounts_for_all(connect, seed):
    rng = random.Random(seed)
    memory = await connect(policy=random_policy(rng, STRATEGIES[seed % 3]))
    sent = []
    for messages in in_appends(rng, conversation(rng, 120)):
        await memory.append("s", messages)
        sent += messages
        assert_promises(await memory.context("s"), sent)
        assert_promises(
            await memory.context("s", max_tokens=rng.randint(50, 600), instructions=words(20)), sent
        )
    assert await transcript(memory, "s") == sent


@pytest.mark.system
@pytest.mark.parametrize("seed", seeds(12, quick=3))
async def test_with_a_worker_every_context_fits_and_accounts_for_all(connect, worker, raw_redis, seed):
    rng = random.Random(1000 + seed)
    memory = await connect(policy=random_policy(rng, STRATEGIES[seed % 3]))
    sent = []
    for messages in in_appends(rng, conversation(rng, 80)):
        await memory.append("s", messages, user_id="u" if seed % 2 else None)
        sent += messages
        assert_promises(await memory.context("s", max_tokens=rng.randint(50, 3000)), sent)
        if rng.random() < 0.4:
            await memory.flush("s", until="summarized")
            context = await memory.context("s")
            assert_promises(context, sent)
            if rng.random() < 0.3:
                raw_redis.delete(*raw_redis.keys("memory:s:*"))
                assert (await memory.context("s")).messages == context.messages
    assert await transcript(memory, "s") == sent
    assert (await memory.stats("s")).last_error is None


@pytest.mark.system
@pytest.mark.parametrize("seed", seeds(4, quick=1))
async def test_a_context_only_grows_at_its_end_between_compactions(connect, worker, seed):
    rng = random.Random(2000 + seed)
    memory = await connect(policy=Policy(strategy=STRATEGIES[1 + seed % 2], max_tokens=2000))
    before, compactions, steps = await memory.context("s"), 0, 0

    async def is_compacted():
        """`until="summarized"` would also have each message indexed, which takes most of the time."""
        return not await memory._stores.work.make_due_now(("archive", "compact"), key_of("s"))

    for message in conversation(rng, 160, longest=60, tidy=True):
        await memory.append("s", [message])
        await memory.flush("s")
        await eventually(is_compacted)
        after = await memory.context("s")
        assert after.coverage.omitted == []
        was = before.coverage
        # The new message may count as shortened: an empty one is left out.
        earlier = [(first, min(last, steps)) for first, last in after.coverage.shortened if first <= steps]
        if (after.coverage.summarized, earlier) == (was.summarized, was.shortened):
            assert before.messages in (after.messages[:-1], after.messages)
        else:
            compactions += 1
        before, steps = after, steps + 1
    assert 1 < compactions < steps / 8
