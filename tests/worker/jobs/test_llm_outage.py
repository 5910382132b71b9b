"""Only the summarizer's model is down."""

import pytest

from memory_store import Policy
from memory_store.storage.redis import keys
from memory_store.storage.stores import Stores
from memory_worker.runtime import metrics
from tests.notes.helpers import reply
from tests.support.chat import assert_sound, eventually, rounds, text
from tests.support.faults import key_of, samples
from tests.support.llm import ScriptedLLM, hang, server_error

POLICY = Policy(max_tokens=1000)
GOOD = reply("They talked about rain.")


def using(llm):
    return {"llm_model": "scripted", "llm_base_url": llm.url, "llm_api_key": "key"}


@pytest.mark.system
async def test_redis_stays_bounded_while_the_model_hangs(connect, start_worker, raw_redis):
    memory = await connect(policy=POLICY)
    with ScriptedLLM(default=hang()) as llm:
        worker = await start_worker(**using(llm))
        sizes = []
        for start in range(0, 1000, 20):
            await memory.append("s", rounds(20, start=start))
            await memory.flush("s")
            await eventually(lambda: llm.requests)
            sizes.append(raw_redis.strlen(keys.session(key_of("s")).window))
        await worker.stopped()
    assert max(sizes) < 10 * POLICY.max_tokens
    assert not raw_redis.exists(keys.session(key_of("s")).pending, keys.BACKLOG)
    context = await memory.context("s")
    assert context.messages[-2:] == rounds(1, start=999)
    assert context.coverage.omitted
    assert_sound(context, range(1, 2001))


async def test_a_session_that_the_model_fails_on_holds_up_no_other(connect, start_worker, urls):
    memory, stores = await connect(policy=POLICY), Stores(*urls)
    before = samples(await metrics.render(stores))
    with ScriptedLLM(lambda body: server_error() if "question 900" in str(body) else GOOD) as llm:
        await start_worker(worker_slots=1, **using(llm))
        await memory.append("bad", rounds(20, start=900))
        await eventually(lambda: stores.work.failure("compact", key_of("bad")))
        await memory.append("s", rounds(20))
        await memory.flush("s", until="summarized")
        after = samples(await metrics.render(stores))
    await stores.close()
    assert "They talked about rain." in text(await memory.context("s"))

    risen = {name for name, value in after.items() if value > before.get(name, 0)}
    assert {
        "memory_llm_tokens_total input",
        "memory_llm_tokens_total output",
        "memory_llm_calls_total",
    } <= risen
    assert {"memory_job_failures_total compact", "memory_failing_sessions compact"} <= risen
    assert any(name.startswith("memory_llm_failures_total") for name in risen)
