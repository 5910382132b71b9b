"""What the demo prints. Colour is only an aid: the parts of a bar differ in shade too."""

import os
import shutil
import sys
from itertools import accumulate

from rich.cells import cell_len, set_cell_size
from typer import style

from memory_worker.cli.demo.replay import Identifier, Result, Step
from memory_worker.cli.output import counted, one_line, plain

_BAR = 24
_PARTS = {"pins": ("▒", "blue"), "memory": ("█", "magenta"), "window": ("░", "green")}
_MOST_LINES = 40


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
