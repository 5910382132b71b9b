"""One namespace's backlog, or its model's failure, holds up no other namespace."""

import pytest

from memory_store import Policy
from memory_store.names import session_ref
from memory_store.storage.redis.keys import short_hash
from memory_store.storage.stores import Stores
from memory_worker.runtime.fleet import Fleet
from memory_worker.runtime.leases import Leases, Slots
from tests.support.chat import eventually, rounds, text, user
from tests.support.llm import ScriptedLLM, hang, unauthorized
from tests.worker.jobs.test_llm_outage import GOOD, using


@pytest.mark.parametrize("fault", [hang, unauthorized])
async def test_a_namespace_is_summarized_behind_anothers_backlog(connect, start_worker, fault):
    memory = await connect(policy=Policy(max_tokens=600))
    busy = memory.with_namespace("busy")
    for number in range(20):
        await busy.append(f"s{number}", rounds(15, start=900))
    with ScriptedLLM(lambda body: fault() if "question 9" in str(body) else GOOD) as llm:
        worker = await start_worker(worker_slots=2, **using(llm))
        await eventually(lambda: len(llm.requests) >= 2)
        await memory.append("s", rounds(15, start=100))
        await memory.flush("s", until="summarized")
        await worker.stopped()
    assert "They talked about rain." in text(await memory.context("s"))


@pytest.mark.system
@pytest.mark.parametrize(("hanging", "own_models"), [(4, False), (12, True)])
async def test_tenants_whose_model_hangs_hold_up_no_other(connect, start_worker, hanging, own_models):
    memory = await connect(policy=Policy(max_tokens=600))
    with ScriptedLLM(lambda body: hang() if "question 9" in str(body) else GOOD) as llm:
        names = [*(f"hanging {number}" for number in range(hanging)), "own"]
        namespaces = {name: {"llm_model": name} for name in names if own_models}
        worker = await start_worker(
            worker_slots=2, namespaces=namespaces, **using(llm) | {"llm_timeout": 600}
        )
        for number, name in enumerate(names[:-1]):
            for session in "abc":
                await memory.with_namespace(name).append(session, rounds(15, start=900))
            await eventually(lambda number=number: len(llm.requests) >= number + 2)
        for tenant in (memory, memory.with_namespace("own")):
            await tenant.append("s", rounds(15, start=100))
            await tenant.flush("s", until="summarized")
            assert "They talked about rain." in text(await tenant.context("s"))
        # The first has taken both slots, and each of the others one job.
        assert sum("question 9" in str(request.body) for request in llm.requests) == hanging + 1
        await worker.stopped()


async def test_only_the_namespaces_on_the_general_model_have_a_limit_in_common(memory, urls):
    stores = Stores(*urls)
    refs = [session_ref(f"{kind}{n}", name) for kind in ("own", "shared") for n in range(30) for name in "ab"]
    for ref in refs:
        await stores.live.ensure_state(ref, "o200k_base")
    await stores.work.wake("compact", [ref.key for ref in refs], delay=-1)
    own = {short_hash(ref.namespace) for ref in refs if "own" in ref.namespace}
    slots = {"compact": Slots(4, tuple(own))}
    claimed = await Leases(stores.redis).claim(stores.redis.home, 0, slots, "token", 60)
    started = [namespace for _, namespace, _ in claimed.jobs]
    assert sorted(name for name in started if name in own) == sorted(own)
    assert len(set(started) - own) == len(started) - len(own) == 12
    await stores.close()


async def test_namespaces_take_turns_and_each_line_keeps_its_order(memory, urls):
    stores, names = Stores(*urls), {}
    for namespace, count in {"large": 600, "small": 3, "tiny": 1}.items():
        due = {session_ref(namespace, str(number)).key: (namespace, number) for number in range(count)}
        for key, (_, number) in due.items():
            await memory.with_namespace(namespace).append(str(number), [user("hello")])
            await stores.work.wake("compact", [key], delay=number / 1000 - 60 + (namespace != "large"))
        names |= due
    slots = Slots(4)

    async def claim():
        claimed = await Leases(stores.redis).claim(stores.redis.home, 0, {"compact": slots}, "token", 60)
        for _, namespace, _ in claimed.jobs:
            slots.start(namespace)
        return sorted(names[key] for _, _, key in claimed.jobs), claimed.more

    assert await claim() == ([("large", number) for number in range(4)], True)
    # The slots are full, but each newcomer gets its equal share of them.
    taken, more = await claim()
    assert (taken, more) == ([("small", 0), ("tiny", 0)], False)
    assert await claim() == ([], False)
    load = (await Fleet(stores.redis).queue_stats()).queues["compact"]
    assert (load.due, load.running, 59 < load.oldest_due < 200) == (598, 6, True)

    slots.running.clear()
    assert await claim() == ([("large", 4), ("large", 5), ("small", 1), ("small", 2)], False)
    await stores.close()
