"""Replaying a conversation as a backend would, and measuring what its contexts hold."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any, Literal

from memory_store import Context, Memory, Policy, ranges
from memory_store.formats import content_of, sendable, text_of
from memory_store.messages.cost import REPLY_PRIMING, cost_of
from memory_worker.cli.formats import FileEntry
from memory_worker.cli.transfer.overlap import Overlap

_SESSION = "demo"
_MOST_STEPS = 30
_WORD = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")


@dataclass(frozen=True, slots=True)
class Step:
    """The context after some more rounds."""

    messages: int
    said: str
    """The message that opens them."""
    history_tokens: int
    context_tokens: int
    tokens_by_part: dict[str, int]
    folded: tuple[int, int] | None
    """The seqs that went into memory in this step."""


@dataclass(frozen=True, slots=True)
class Identifier:
    """Something like an order number that the user gave, and where the final context has it."""

    text: str
    seq: int
    found_in: Literal["window", "memory"] | None


@dataclass(frozen=True, slots=True)
class Result:
    budget: int
    steps: list[Step]
    messages: list[dict[str, Any]]
    """The final context."""
    summary: str
    identifiers: list[Identifier]
    archived: int
    """Messages that MongoDB gave back equal to the file's."""
    llm_tokens: int


def budget_for(entries: Sequence[FileEntry]) -> int:
    """Room for the instructions and about two fifths of the rest."""
    opening = sum(map(_tokens, takewhile(lambda e: content_of(e.message).role == "system", entries)))
    room = min(max((sum(map(_tokens, entries)) - opening) * 0.4, 300), Policy().max_tokens)
    return math.ceil((opening + room) / 100) * 100


async def replay(
    urls: tuple[str, str], entries: Sequence[FileEntry], budget: int, show: Callable[[Step], None]
) -> Result:
    steps: list[Step] = []
    total, through = REPLY_PRIMING, 0
    async with Memory(*urls, policy=Policy(max_tokens=budget)) as memory:
        for start, stop in pairwise(_cuts(entries)):
            new = entries[start:stop]
            for _, batch in Overlap(_SESSION, new).appends():
                messages = [entry.message for entry in batch]
                await memory.append(_SESSION, messages, at=batch[0].at, importance=batch[0].importance)
            # A backend wouldn't wait. Here it makes each line show the workers' finished result.
            await memory.flush(_SESSION, until="summarized", timeout=300)
            context = await memory.context(_SESSION)
            total += sum(map(_tokens, new))
            summarized = context.coverage.summarized if context.coverage else []
            fresh = [part for span in summarized for part in ranges.subtract(span, [(0, through)])]
            folded = (fresh[0][0], through := fresh[-1][1]) if fresh else None
            said = text_of(next((e for e in new if content_of(e.message).role == "user"), new[0]).message)
            steps.append(Step(stop, said, total, context.tokens, context.tokens_by_part, folded))
            show(steps[-1])

        archived = 0
        for first in range(1, len(entries) + 1, 1000):
            stored = await memory.expand(_SESSION, first, first + 999)
            archived += sum(entry.message == entries[entry.seq - 1].message for entry in stored)
        stats = await memory.stats(_SESSION)
    found = _identifiers(entries, context)
    llm_tokens = stats.llm_input_tokens + stats.llm_output_tokens
    return Result(budget, steps, context.messages, context.summary, found, archived, llm_tokens)


def _tokens(entry: FileEntry) -> int:
    return cost_of(sendable(entry.message), Policy().encoding)


def _cuts(entries: Sequence[FileEntry]) -> list[int]:
    """Where steps begin and end: at rounds, and at an agent's tool steps too where rounds are few."""
    roles = [content_of(entry.message).role for entry in entries]
    starts = [index for index, role in enumerate(roles) if role == "user"]
    if len(starts) < _MOST_STEPS // 3:
        answered = [i for i, pair in enumerate(pairwise(roles), 1) if pair == ("tool", "assistant")]
        starts = sorted(starts + [index for index in answered if content_of(entries[index].message).calls])
    stride = max(math.ceil(len(starts) / _MOST_STEPS), 1)
    return [0, *starts[stride::stride], len(entries)]


def _identifiers(entries: Sequence[FileEntry], context: Context) -> list[Identifier]:
    """All that the user gave, in order. The rule is blind to the outcome, and to how notes are made."""
    seqs: dict[str, int] = {}
    for seq, entry in enumerate(entries, 1):
        for word in _WORD.findall(text_of(entry.message)) if content_of(entry.message).role == "user" else ():
            if 5 <= len(word) <= 64 and any(map(str.isdigit, word)):
                seqs.setdefault(word, seq)
    whole = "\n".join(map(text_of, context.messages))
    window = set(_WORD.findall(whole.replace(context.summary, "", 1)))
    memory = set(_WORD.findall(context.summary))
    return [
        Identifier(word, seq, "window" if word in window else "memory" if word in memory else None)
        for word, seq in seqs.items()
    ]
