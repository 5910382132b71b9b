"""What summaries cost: the provider's prompt cache, and the summarizer's input, on LoCoMo."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, cycle, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from benchmarks.quality.recall_data import Conversation, locomo
from memory_store import Memory, Policy
from memory_store.formats import Message, cost_of

_POLICY = Policy(max_tokens=4000)
_PATIENCE = 900


class Round(NamedTuple):
    at: datetime | None
    messages: list[Message]


def _rounds(conversation: Conversation) -> Iterator[Round]:
    for at, messages in conversation.sittings:
        starts = [index for index, message in enumerate(messages) if not index or message["role"] == "user"]
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            yield Round(at, messages[start:end])


def _tokens(messages: list[Message]) -> int:
    return sum(cost_of(message, _POLICY.encoding) for message in messages)


async def _replay(memory: Memory, name: str, rounds: list[Round], folds: bool) -> list[tuple[int, int]]:
    """For each round since the window first filled: tokens of the unchanged prefix, and all tokens."""
    reuse, before = [], []
    for at, messages in rounds:
        await memory.append(name, messages, at=at)
        if folds:
            await memory.flush(name, until="summarized", timeout=_PATIENCE)
        context = await memory.context(name)
        if context.coverage and (context.coverage.summarized or context.coverage.omitted):
            same = takewhile(lambda pair: pair[0] == pair[1], zip(context.messages, before, strict=False))
            reuse.append((_tokens([message for message, _ in same]), _tokens(context.messages)))
        before = context.messages
    return reuse


async def _input_ratio(memory: Memory, name: str) -> str:
    stats = await memory.stats(name)
    ratio = f"{stats.summarizer_input_tokens / stats.tokens:.2f}"
    billed = stats.llm_input_tokens / stats.tokens
    return f"{ratio} ({billed:.2f} billed, with the instructions)" if billed else ratio


async def run(data: Path, redis_url: str, mongo_url: str, limit: int | None) -> str:
    chats = [list(_rounds(conversation)) for conversation in islice(locomo(data / "locomo"), limit)]
    long = list(islice(cycle(chain(*chats)), 10 * len(chats[0])))
    lines = ["| LoCoMo at 4,000 tokens | `hybrid` | `window` |", "|---|---|---|"]
    shares = []
    for strategy in ("window", "hybrid"):
        policy = _POLICY.model_copy(update={"strategy": strategy})
        async with Memory(redis_url, mongo_url, namespace=f"cost-{strategy}", policy=policy) as memory:
            replays = await asyncio.gather(
                *(_replay(memory, str(n), chat, strategy != "window") for n, chat in enumerate(chats))
            )
        same, total = (sum(pair[side] for pair in chain(*replays)) for side in (0, 1))
        shares.insert(0, f"{same / total:.1%}" if total else "-")
    lines.append(f"| Prefix reuse, {len(chats)} conversations | {' | '.join(shares)} |")
    async with Memory(redis_url, mongo_url, namespace="cost-hybrid", policy=_POLICY) as memory:
        await _replay(memory, "long", long, folds=True)
        for name, length in (("0", len(chats[0])), ("long", len(long))):
            ratio = await _input_ratio(memory, name)
            lines.append(f"| Summarizer input tokens per appended token, {length:,} rounds | {ratio} | 0 |")
    return "\n".join(lines)
