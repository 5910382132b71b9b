"""What summaries cost: the provider's prompt cache on LoCoMo, and the LLM's input there and on tau-bench.

Unless a model is named, the LLM is a script that writes notes as fast as a real one, so that requests are
as large as they get. It says nothing about the quality of notes.
"""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.prefix import PrefixReuse, share
from benchmarks.quality.recall_data import Conversation, locomo
from benchmarks.quality.retention import read_runs
from memory_store import Memory, Policy, tokens
from memory_store.formats import FRAMING, Message
from memory_worker.local import WorkerProcess
from tests.support.llm import Raw, ScriptedLLM

_POLICY = Policy(max_tokens=4000)
_PATIENCE = 900
_MOST_INPUT = 1.6
"""The target: input tokens of the LLM, instructions included, for each appended token."""
_AT_ONCE = 10


class Round(NamedTuple):
    at: datetime | None
    messages: list[Message]


def _rounds(conversation: Conversation) -> Iterator[Round]:
    for at, messages in conversation.sittings:
        starts = [index for index, message in enumerate(messages) if not index or message["role"] == "user"]
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            yield Round(at, messages[start:end])


async def _replay(memory: Memory, name: str, rounds: list[Round], folds: bool) -> PrefixReuse:
    reuse = PrefixReuse()
    for at, messages in rounds:
        await memory.append(name, messages, at=at)
        if folds:
            await memory.flush(name, until="summarized", timeout=_PATIENCE)
        context = await memory.context(name)
        coverage = context.coverage
        reuse.add(context.messages, counts=bool(coverage and (coverage.summarized or coverage.omitted)))
    return reuse


def _scripted(body: dict[str, Any]) -> Raw:
    """Notes every third message, every other time as a fact about the user, and writes a 60-word summary."""
    said = re.findall(r"(?m)^\[(\d+)\] (user|assistant)[^:\n]*: (.+)", body["messages"][-1]["content"])
    changes = []
    for number, (seq, role, text) in enumerate(said[::3]):
        words = " ".join(text.split()[:12])
        about = "user" if role == "user" and number % 2 else "session"
        change = {"op": "add", "about": about, "section": "done", "text": words, "quote": words}
        changes.append(change | {"first": int(seq), "last": int(seq)})
    summary = " ".join(" ".join(text for *_, text in said).split()[:60])
    read = sum(tokens.count(message["content"], _POLICY.encoding) + FRAMING for message in body["messages"])
    answer = {"message": {"content": json.dumps({"changes": changes, "summary": summary})}}
    return Raw(200, {"choices": [answer], "usage": {"prompt_tokens": read}})


async def _input_row(memory: Memory, name: str, sessions: list[list[Round]]) -> str:
    """Each session has an owner. It is folded as it grows, and its end is read as if it had gone idle."""
    slots, spent = asyncio.Semaphore(_AT_ONCE), Counter[str]()

    async def replay(session: str, rounds: list[Round]) -> None:
        async with slots:
            for at, messages in rounds:
                await memory.append(session, messages, at=at, user_id=session)
                await memory.flush(session, until="summarized", timeout=_PATIENCE)
            await memory.flush(session, until="profiled", timeout=_PATIENCE)
            stats = await memory.stats(session)
        spent.update(appended=stats.tokens, calls=stats.llm_calls, read=stats.llm_input_tokens)

    await asyncio.gather(*(replay(f"{name} {number}", rounds) for number, rounds in enumerate(sessions)))
    ratio = spent["read"] / spent["appended"]
    verdict = "met" if ratio <= _MOST_INPUT else "MISSED"
    return (
        f"| {name} | {len(sessions)} | {spent['appended']:,} | {spent['calls']} | {ratio:.2f} | {verdict} |"
    )


async def _input_table(chats: list[list[Round]], runs: list[list[Round]], urls: tuple[str, str]) -> str:
    lines = [
        f"| At 4,000 tokens | Sessions | Appended | LLM calls | Input per token | Target of {_MOST_INPUT} |",
        "|---|--:|--:|--:|--:|---|",
    ]
    async with Memory(*urls, namespace="cost-input", policy=_POLICY) as memory:
        lines.append(await _input_row(memory, "LoCoMo", chats))
        lines.append(await _input_row(memory, "LoCoMo, joined into one chat", [list(chain(*chats))]))
        lines.append(await _input_row(memory, "tau-bench", runs))
    return "\n".join(lines)


async def _prefix_table(chats: list[list[Round]], urls: tuple[str, str]) -> str:
    shares = []
    for strategy in ("hybrid", "window"):
        policy = _POLICY.model_copy(update={"strategy": strategy})
        async with Memory(*urls, namespace=f"cost-{strategy}", policy=policy) as memory:
            replays = await asyncio.gather(
                *(_replay(memory, str(n), chat, strategy != "window") for n, chat in enumerate(chats))
            )
        shares.append(share(replays))
    row = f"| Prefix reuse, {len(chats)} conversations | {' | '.join(shares)} |"
    return "\n".join(["| LoCoMo at 4,000 tokens | `hybrid` | `window` |", "|---|---|---|", row])


async def run(data: Path, redis_url: str, mongo_url: str, limit: int | None, llm: dict[str, str]) -> str:
    """It starts its own workers. `llm` has the settings of the model, if one was named."""
    urls = redis_url, mongo_url
    chats = [list(_rounds(conversation)) for conversation in islice(locomo(data / "locomo"), limit)]
    runs = [list(_rounds(Conversation([(None, run)], []))) for run in read_runs(data / "tau-bench")[:limit]]
    with WorkerProcess(*urls, llm):
        prefix = await _prefix_table(chats, urls)
    with ScriptedLLM(_scripted) as script:
        scripted = {
            "MEMORY_LLM_MODEL": "scripted",
            "MEMORY_LLM_BASE_URL": script.url,
            "MEMORY_LLM_API_KEY": "none",
        }
        with WorkerProcess(*urls, llm if llm["MEMORY_LLM_MODEL"] else scripted):
            return f"{prefix}\n\n{await _input_table(chats, runs, urls)}"
