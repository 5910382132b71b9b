"""Keeping each tool call with its results."""

from dataclasses import dataclass, field

from memory_store.context.window import Line, Window
from memory_store.formats import (
    CALL,
    FORMATS,
    NO_THINKING,
    RESULT,
    USER,
    WITHIN_STEP,
    Call,
    cost_of,
    is_piece,
    is_ready,
    missing_result,
    read,
    with_results_as_text,
)


@dataclass(slots=True)
class _Step:
    lines: list[Line] = field(default_factory=list)
    waiting: list[Call] = field(default_factory=list)
    is_closed: bool = False
    """The user has spoken beside its results, so no more of them can come."""


def paired(window: Window, encoding: str) -> Window:
    """The window with every call followed by its results, and no result without its call.

    A result answers the nearest earlier unanswered call of its id. A call that got none has a
    placeholder, with seq 0, unless it is in the last step and so may still be answered.
    """
    kinds = window.kinds
    if CALL not in kinds and RESULT not in kinds:
        return window
    if any(is_ready(each, window.flags, kinds, window.messages) for each in FORMATS.values()):
        return window
    steps: list[_Step] = []
    for line, letter in zip(window.lines(), window.steps, strict=True):
        if line.kind == RESULT:
            _answer(steps, line, encoding)
            continue
        if letter != WITHIN_STEP:
            steps.append(_Step())
        steps[-1].lines.append(line)
        if line.kind == CALL:
            steps[-1].waiting += read(line.message).calls
    for step in steps:
        if step is not steps[-1] or step.is_closed:
            for filler in map(missing_result, step.waiting):
                step.lines.append(Line(0, cost_of(filler, encoding), RESULT, filler))
    return Window.of((line for step in steps for line in step.lines), window.cut, window.flags & NO_THINKING)


def _answer(steps: list[_Step], line: Line, encoding: str) -> None:
    """Put a message of results in the step of their calls. If it has none, keep only what else it says."""
    turn = read(line.message)
    results = turn.results
    if not results:  # the output of a kind of Responses call that we don't know
        if steps and is_piece(steps[-1].lines[0].message):
            steps[-1].lines.append(line)
        return
    step = next(
        (s for s in reversed(steps) if s.waiting and any(r.answers(c) for r in results for c in s.waiting)),
        None,
    )
    waiting = step.waiting if step else []
    orphans = []
    for position, result in enumerate(results):
        found = next((index for index, call in enumerate(waiting) if result.answers(call)), None)
        if found is None:
            orphans.append(position)
        else:
            del waiting[found]
    says_more = len(turn.parts) > len(results)
    if not step and not says_more:
        return
    if orphans:
        message = with_results_as_text(line.message, orphans)
        line = Line(
            line.seq, cost_of(message, encoding), RESULT if step else USER, message, is_shortened=True
        )
    if step:
        step.lines.append(line)
        step.is_closed |= says_more or bool(orphans)
    else:
        steps.append(_Step([line]))
