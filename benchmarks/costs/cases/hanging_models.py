"""One tenant's summary, on a worker with the default slots, while the models of other tenants hang.

The size is the number of those tenants. Each has more sessions due than the worker has slots. The time is
what counts: it runs from the append until `flush` has seen the summary.
"""

import asyncio

from benchmarks.costs.bench import Bench
from memory_settings import Settings
from memory_store import FlushTimeout, Memory, Policy
from memory_store.storage.races import a_few_at_once
from memory_worker.runtime.intervals import Intervals
from memory_worker.startup import open_worker
from tests.notes.helpers import reply
from tests.support.chat import eventually, rounds
from tests.support.llm import ScriptedLLM, hang

_PATIENCE = 15
_SUMMARIES = 5
_NO_INDEXING = Intervals(index_delay=3600)
"""Or the other tenants' indexing, which waits for no model, would be counted. `flush` still indexes."""
_SESSIONS = Settings.model_fields["worker_slots"].default + 1


async def run(bench: Bench) -> None:
    for size in dict.fromkeys([0, 4, *bench.sizes(40)]):
        await _measure(bench, "A summary beside tenants whose own models hang", size, own_models=True)
    await _measure(bench, "A summary beside tenants for whom the general model hangs", 4, own_models=False)


async def _measure(bench: Bench, what: str, size: int, own_models: bool) -> None:
    names, good = [f"hanging {number}" for number in range(size)], reply("They talked about rain.")
    with ScriptedLLM(lambda body: hang() if "question 9" in str(body) else good) as llm:
        namespaces = {name: {"llm_model": name} for name in names if own_models}
        given = {"llm_model": "general", "llm_base_url": llm.url, "llm_timeout": 600, "shutdown_grace": 0}
        settings = Settings.model_validate(given | {"namespaces": namespaces})
        async with (
            bench.memory(policy=Policy(max_tokens=600)) as memory,
            open_worker(settings, *bench.urls, _NO_INDEXING) as worker,
        ):
            running = asyncio.create_task(worker.run())
            try:
                await _summarize(memory, "warm-up")
                for name in names:
                    await _hang(memory.with_namespace(name), llm)
                with bench.row(what, size, _SUMMARIES):
                    for number in range(_SUMMARIES):
                        await _summarize(memory, str(number))
            except FlushTimeout:
                print(f"| {what} | {size} | | | | | | over {_PATIENCE * 1000:,} |", flush=True)
            finally:
                worker.stop()
                await running
    bench.empty()


async def _summarize(memory: Memory, session_id: str) -> None:
    await memory.append(session_id, rounds(15, start=100))
    await memory.flush(session_id, until="summarized", timeout=_PATIENCE)


async def _hang(memory: Memory, llm: ScriptedLLM) -> None:
    """Return once the tenant has all the jobs that it gets."""
    await a_few_at_once(range(_SESSIONS), lambda number: memory.append(str(number), rounds(15, start=900)))
    await memory.flush(str(_SESSIONS - 1))

    async def is_steady() -> bool:
        seen = len(llm.requests)
        await asyncio.sleep(0.3)
        return seen == len(llm.requests)

    await eventually(is_steady)
