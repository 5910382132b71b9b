"""Promise 6: Redis can be rebuilt, and seqs never collide."""

import asyncio

import pytest

from memory_store import Forbidden, Policy
from memory_store.session import read
from tests.support.chat import assert_sound, entries, eventually, rounds, system, text, transcript, user


def session_keys(raw_redis):
    return raw_redis.keys("memory:s:*")


async def test_an_idle_session_expires_and_comes_back_the_same(connect, start_worker, raw_redis):
    memory = await connect(policy=Policy(strategy="window", max_tokens=300))
    await start_worker(session_ttl=0.3)
    await memory.append("s", [system("Be brief."), *rounds(20)], user_id="u")
    await memory.pin("s", "The shop closes at six.")
    await memory.flush("s")
    before = await memory.context("s")
    await eventually(lambda: not session_keys(raw_redis))

    after = await (await connect()).context("s")
    assert (after.messages, after.coverage, after.budget) == (before.messages, before.coverage, 300)
    with pytest.raises(Forbidden):
        await memory.context("s", user_id="other")


async def test_an_unarchived_session_never_expires(memory, start_worker, raw_redis):
    worker = await start_worker(session_ttl=60)
    await memory.append("s", rounds(1))
    await memory.flush("s")
    await memory.context("s")
    await worker.stopped()
    assert all(raw_redis.ttl(key) > 0 for key in session_keys(raw_redis))
    await memory.append("s", rounds(1))
    assert {raw_redis.ttl(key) for key in session_keys(raw_redis)} == {-1}


@pytest.mark.parametrize("read_first", [True, False])
async def test_appends_after_a_wipe_continue_the_numbering(memory, start_worker, raw_redis, read_first):
    worker = await start_worker()
    await memory.append("s", [system("Be brief."), *rounds(2)])
    await memory.flush("s")
    await worker.stopped()
    raw_redis.flushall()

    later = [system("A change of plan."), *rounds(1, start=2)]
    await memory.append("s", later)
    if not read_first:
        await start_worker()
        await memory.flush("s")
    context = await memory.context("s")
    assert context.messages == [system("Be brief."), *rounds(2), *later]
    assert_sound(context, range(1, 9))
    assert [entry.seq for entry in await entries(memory, "s")] == list(range(1, 9))


async def test_a_keyed_append_sent_again_after_a_wipe_is_stored_once(memory, worker, raw_redis):
    first = await memory.append("s", rounds(1), idempotency_key="k")
    await memory.flush("s")
    raw_redis.flushall()
    await memory.context("s")
    assert (await memory.append("s", rounds(1), idempotency_key="k")).ids == first.ids
    await memory.append("s", [user("next")])
    await memory.flush("s")
    assert await transcript(memory, "s") == (await memory.context("s")).messages == [*rounds(1), user("next")]


async def test_another_users_append_to_an_expired_session_is_kept_out_of_it(memory, start_worker, raw_redis):
    worker = await start_worker()
    await memory.append("s", [user("mine")], user_id="owner")
    await memory.flush("s")
    await worker.stopped()
    raw_redis.flushall()

    await memory.append("s", [user("not mine")], user_id="other")
    await memory.append("s", [user("mine again")], user_id="owner")
    assert (await memory.context("s")).messages == [user("mine"), user("mine again")]
    assert (await memory.stats("s")).refused == 1
    with pytest.raises(Forbidden):
        await memory.append("s", [user("again")], user_id="other")


async def test_the_encoding_of_an_expired_session_outlasts_a_client_with_another(connect, worker, raw_redis):
    first = await connect(policy=Policy(encoding="cl100k_base"))
    message = user("请帮我查一下昨天下午订的那张去上海的火车票。" * 5)
    await first.append("s", [message])
    await first.append("twin", [message, message])
    await first.flush("s")
    expected = (await first.context("twin")).tokens
    raw_redis.flushall()
    other = await connect(policy=Policy())
    await other.append("s", [message])
    assert (await other.context("s")).tokens == expected


@pytest.mark.parametrize("part", ["window", "frame"])
async def test_an_evicted_key_is_rebuilt(memory, worker, raw_redis, part):
    await memory.append("s", rounds(2))
    await memory.pin("s", "pinned words")
    await memory.flush("s")
    raw_redis.delete(*raw_redis.keys(f"memory:s:*:{part}"))
    context = await memory.context("s")
    assert context.messages[1:] == rounds(2)
    assert "pinned words" in text(context)


@pytest.mark.system
async def test_a_burst_of_first_reads_is_not_taken_for_an_outage(
    memory, start_worker, raw_redis, monkeypatch
):
    # On a busy machine the burst may outlast the default.
    monkeypatch.setattr(read, "_PATIENCE_IN_A_BURST", 90)
    names = [f"s{index}" for index in range(400)]
    worker = await start_worker()
    for name in names:
        await memory.append(name, rounds(1))
    for name in names:
        await memory.flush(name)
    await worker.stopped()
    raw_redis.flushall()
    contexts = await asyncio.gather(*map(memory.context, names))
    assert [(context.degraded, context.messages) for context in contexts] == [([], rounds(1))] * len(names)
