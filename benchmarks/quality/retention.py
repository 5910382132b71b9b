"""Retention: does the context still hold the values that an agent's next tool call uses?"""

import asyncio
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memory_store import Memory, Policy
from memory_store.formats import Message, content_of, cost_of, sendable, text_of

BUDGETS = (500, 1000, 2000)
_AT_ONCE = 32
_PATIENCE = 900


def read_runs(folder: Path) -> list[list[Message]]:
    files = sorted(folder.rglob("*.json"))
    runs = [run["traj"] for path in files for run in json.loads(path.read_bytes())]
    return [[message for message in run if message["role"] != "system"] for run in runs]


def needs(run: list[Message], budget: int) -> dict[int, list[str]]:
    """By the index of a message with calls, past the budget: the values in them that were seen before."""
    found, history, size = {}, "", 0
    for index, message in enumerate(run):
        values = [
            value for *_, arguments in content_of(message).calls for value in _strings(json.loads(arguments))
        ]
        values = [value for value in values if len(value) >= 5 and " " not in value and value in history]
        if values and size > budget:
            found[index] = values
        history += "\n" + text_of(message)
        size += _cost(message)
    return found


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _cost(message: Message) -> int:
    return cost_of(sendable(message), "o200k_base")


def held(values: list[str], messages: list[Message]) -> int:
    text = "\n".join(map(text_of, messages))
    return sum(value in text for value in values)


async def _replayed(memory: Memory, runs: list[list[Message]], policy: Policy) -> int:
    slots = asyncio.Semaphore(_AT_ONCE)

    async def replay(name: str, run: list[Message]) -> int:
        wanted, found = needs(run, policy.max_tokens), 0
        async with slots:
            for index, message in enumerate(run[: max(wanted, default=0)], 1):
                await memory.append(name, [message])
                if policy.strategy != "window":  # which needs no worker
                    await memory.flush(name, until="summarized", timeout=_PATIENCE)
                if index in wanted:
                    found += held(wanted[index], (await memory.context(name)).messages)
        return found

    return sum(await asyncio.gather(*(replay(str(number), run) for number, run in enumerate(runs))))


def _trimmed(runs: list[list[Message]], budget: int) -> int:
    """LangChain's usual recipe, with the same token counts."""
    from langchain_core.messages import convert_to_messages, trim_messages

    found = 0
    for run in runs:
        converted = convert_to_messages([{**m, "id": str(index)} for index, m in enumerate(run)])
        costs = {str(index): _cost(message) for index, message in enumerate(run)}
        for index, values in needs(run, budget).items():
            kept = trim_messages(
                converted[:index],
                max_tokens=budget,
                token_counter=lambda messages, costs=costs: sum(costs[m.id] for m in messages),
                strategy="last",
                start_on="human",
            )
            found += held(values, [run[int(message.id)] for message in kept])
    return found


async def run(data: Path, redis_url: str, mongo_url: str, limit: int | None) -> str:
    runs = read_runs(data / "tau-bench")[:limit]
    totals = [sum(len(values) for run in runs for values in needs(run, b).values()) for b in BUDGETS]
    rows = {}
    for strategy in ("hybrid", "window"):
        found = []
        for budget in BUDGETS:
            policy, namespace = Policy(max_tokens=budget, strategy=strategy), f"retention-{strategy}-{budget}"
            async with Memory(redis_url, mongo_url, namespace=namespace, policy=policy) as memory:
                found.append(await _replayed(memory, runs, policy))
        rows[f"`{strategy}`"] = found
    rows["LangChain `trim_messages`"] = [_trimmed(runs, budget) for budget in BUDGETS]

    lines = [f"| Retention, {len(runs)} runs | {' | '.join(f'{b:,} tokens' for b in BUDGETS)} |"]
    lines.append("|---" * (len(BUDGETS) + 1) + "|")
    for name, found in rows.items():
        shares = (f"{part / total:.1%}" if total else "-" for part, total in zip(found, totals, strict=True))
        lines.append(f"| {name} | {' | '.join(shares)} |")
    return "\n".join([*lines, f"| Values asked for | {' | '.join(f'{total:,}' for total in totals)} |"])
