"""The demo: its processes, a replay as a backend would make it, and what the contexts held."""

import asyncio
import json
import math
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile
from pathlib import Path
from typing import Any, Literal

from pydantic import SecretStr
from rich.cells import cell_len, set_cell_size
from typer import style

from memory_settings.summarizing import Summarizing
from memory_store import Context, Memory, Policy, ranges
from memory_store.formats import REPLY_PRIMING, content_of, cost_of, sendable, text_of
from memory_worker.cli.connect import load_settings
from memory_worker.cli.errors import CommandError
from memory_worker.cli.importing import read_file
from memory_worker.cli.output import counted, one_line, plain, print_json, say
from memory_worker.local import MongoServer, RedisServer, WorkerProcess, exit_on_signals
from memory_worker.transfer.overlap import Overlap
from memory_worker.transfer.readers import FileEntry

_SESSION = "demo"
_MOST_STEPS = 30
_WORD = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_SAMPLE = Path(__file__).with_name("sample.json")
_BAR = 24
# Colour is only an aid: the parts of a bar differ in shade too.
_PARTS = {"pins": ("▒", "blue"), "memory": ("█", "magenta"), "window": ("░", "green")}
_MOST_LINES = 40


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


def run(file: Path | None, max_tokens: int | None, llm: bool | None, as_json: bool) -> None:
    env = {} if llm is False else _model_settings(required=bool(llm))
    conversations = [each.conversation for each in read_file(file or _SAMPLE, "demo", None, None)]
    chosen = max(conversations, key=lambda each: len(each.entries))
    if not chosen.entries:
        raise CommandError(f"{file} holds no messages")
    source = "a sample support chat" if file is None else file.name
    if len(conversations) > 1:
        source += f", {chosen.place} (the longest of {len(conversations):,})"

    say("Starting Redis, MongoDB and two workers, for this run only ...")
    with _temporary_service(env) as urls:
        budget = max_tokens or budget_for(chosen.entries)
        if as_json:
            print_json(asyncio.run(replay(urls, chosen.entries, budget, lambda step: None)))
            return
        print_opening(source, len(chosen.entries), budget, env.get("MEMORY_LLM_MODEL"))
        result = asyncio.run(replay(urls, chosen.entries, budget, lambda step: print_step(step, budget)))
    print_result(result)


def _model_settings(required: bool) -> dict[str, str]:
    settings = load_settings()
    if not (settings.llm_model or required):
        return {}
    if not settings.llm_model:
        raise CommandError("--llm needs MEMORY_LLM_MODEL, and MEMORY_LLM_API_KEY or MEMORY_LLM_BASE_URL.")
    given = settings.model_dump(include=set(Summarizing.model_fields), exclude_defaults=True)
    return {f"MEMORY_{name.upper()}": _as_variable(value) for name, value in given.items()}


def _as_variable(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return value if isinstance(value, str) else json.dumps(value)


@contextmanager
def _temporary_service(env: dict[str, str]) -> Iterator[tuple[str, str]]:
    with exit_on_signals(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memory-store-demo-")))
        redis, mongo = RedisServer(folder / "redis"), MongoServer(folder / "mongo")
        # Isolated, so that of the user's settings only those of the model apply.
        workers = [WorkerProcess(redis.url, mongo.url, env, folder / f"{n}.log", folder) for n in (1, 2)]
        for service in (mongo, redis, *workers):
            stack.callback(service.kill)  # nothing here is worth a clean shutdown
            service.start(wait=False)
        for service in (mongo, redis, *workers):
            service.wait_until_ready()
        yield redis.url, mongo.url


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


def print_opening(source: str, messages: int, budget: int, model: str | None) -> None:
    print(_paint(f"\nReplaying {one_line(source)}", bold=True))
    summarizer = one_line(model) if model else "the built-in summarizer, with no model or key"
    print(f"{counted(messages, 'message')}, a budget of {budget:,} tokens, and {summarizer}.\n")
    legend = "  ".join(f"{_paint(mark, colour)} {name}" for name, (mark, colour) in _PARTS.items())
    print(f"{'history':>8}{'context':>9}  {legend}", flush=True)


def print_step(step: Step, budget: int) -> None:
    bar, drawn = "", 0
    ends = accumulate(step.tokens_by_part[name] for name in _PARTS)
    for (mark, colour), end in zip(_PARTS.values(), ends, strict=True):
        cells = round(_BAR * end / budget) - drawn
        bar += _paint(mark * cells, colour)
        drawn += cells
    start = f"{step.history_tokens:>8,}{step.context_tokens:>9,}  "
    if step.folded:
        first, last = step.folded
        note = _paint(f"messages {first}-{last} fold into memory", "magenta")
    else:
        note = _paint(_cut(one_line(" ".join(step.said.split())), len(start) + _BAR + 2), dim=True)
    print(f"{start}{bar}{_paint('·' * (_BAR - drawn), dim=True)}  {note}", flush=True)


def print_result(result: Result) -> None:
    last = result.steps[-1]
    old = [each for each in result.identifiers if each.found_in != "window"]
    first = next(iter(old or result.identifiers), None)
    if result.summary:
        print(_paint("\nThe memory in the final context", bold=True))
        lines = plain(result.summary).split("\n")
        for line in lines[:_MOST_LINES]:
            print(f"  {_marked(line, first)}")
        if len(lines) > _MOST_LINES:
            print(f"  ... and {counted(len(lines) - _MOST_LINES, 'more line')}")

    print(_paint("\nChecked in this run", bold=True))
    largest = max(step.context_tokens for step in result.steps)
    _verdict(largest <= result.budget, f"The largest context took {largest:,} of {result.budget:,} tokens.")
    if (saved := last.history_tokens - last.context_tokens) > 0:
        sizes = f"{last.context_tokens:,} tokens, not {last.history_tokens:,}"
        _verdict(True, f"The next call sends {sizes}: {saved / last.history_tokens:.0%} saved.")
    else:
        _verdict(None, "No tokens were saved on so short a conversation. Try a lower --max-tokens.")
    if result.llm_tokens:
        _verdict(None, f"The summaries cost {result.llm_tokens:,} tokens in all.")
    _print_identifiers(first, old)
    whole = f"{result.archived:,} of {counted(last.messages, 'message')}"
    _verdict(result.archived == last.messages, f"MongoDB gave back {whole} word for word.")
    print("\nThe servers have stopped and their data is gone. For lasting ones: memory-store dev")


def _print_identifiers(first: Identifier | None, old: list[Identifier]) -> None:
    if first is None:
        _verdict(None, "The user gave nothing like an order number to look for.")
        return
    given = f"{_marked(first.text, first)}, from message {first.seq},"
    match first.found_in:
        case "memory":
            _verdict(True, f"{given} has left the window and is still in the context.")
        case "window":
            _verdict(None, f"{given} is still in the window, so memory wasn't needed for it.")
        case None:
            _verdict(False, f"{given} is no longer in the context.")
    if len(old) > 1:
        kept = sum(each.found_in == "memory" for each in old)
        text = f"Memory has {kept:,} of the user's {counted(len(old), 'identifier')} that left the window."
        _verdict(kept == len(old), text)


def _verdict(good: bool | None, text: str) -> None:
    mark = "-" if good is None else _paint("✓", "green") if good else _paint("✗", "red")
    print(f"  {mark} {text}")


def _marked(text: str, identifier: Identifier | None) -> str:
    if identifier is None:
        return text
    return text.replace(identifier.text, _paint(identifier.text, "yellow", bold=True))


def _cut(text: str, indent: int) -> str:
    room = max(shutil.get_terminal_size((100, 24)).columns - indent - 1, 10)
    return text if cell_len(text) <= room else set_cell_size(text, room - 1).rstrip() + "…"


def _paint(text: str, colour: str | None = None, *, bold: bool | None = None, dim: bool | None = None) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return style(text, fg=colour, bold=bold, dim=dim) if wanted else text
