"""One whole compaction at a budget of 4,000 and of 40,000 tokens. The scripted LLM runs in this process."""

from benchmarks.costs.bench import Bench
from benchmarks.speed.talk import rounds
from memory_store import Policy
from tests.notes.helpers import reply, with_llm
from tests.support.costs import run_due
from tests.support.llm import ScriptedLLM

_TOKENS_A_ROUND = 100
_CASES = (
    ("no LLM", False, "hybrid", 0.85),
    ("an LLM", True, "hybrid", 0.85),
    ("an LLM, `summary` strategy", True, "summary", 0.85),
    ("an LLM, a backlog of three budgets", True, "hybrid", 3),
)
"""A name, whether an LLM summarizes, the strategy, and the size of the conversation in budgets."""


async def run(bench: Bench) -> None:
    with ScriptedLLM(default=reply(summary="A support chat.")) as llm:
        for name, has_llm, strategy, budgets in _CASES:
            for size in (2000, 20_000) if bench.quick else (4000, 40_000):
                policy, settings = (
                    Policy(max_tokens=size, strategy=strategy),
                    with_llm(llm) if has_llm else {},
                )
                async with bench.memory(policy=policy) as memory, bench.services(**settings) as services:
                    for each in rounds(int(size * budgets / _TOKENS_A_ROUND)):
                        await memory.append("s", each, user_id="u")
                    await run_due(services, "archive")
                    with bench.row(f"A compaction by its budget, {name}", size):
                        await run_due(services, "compact")
                    coverage = (await memory.context("s")).coverage
                    if coverage.omitted or not coverage.summarized:
                        raise RuntimeError(f"the compaction has not finished: {coverage}")
                bench.empty()
