"""Keeping each tool call with its results."""

import re
from dataclasses import dataclass, field

from memory_store.context.window import Line, Window
from memory_store.formats import CALL, RESULT, USER
from memory_store.formats.content import FOLLOWER, REPLY_ITEMS
from memory_store.formats.message import missing_result, read, tool_ids, with_results_as_text
from memory_store.formats.parts import Call
from memory_store.formats.traits import NO_THINKING, with_steps_checked
from memory_store.messages.cost import cost_of

_STEP = re.compile(f"([^{RESULT}{FOLLOWER}]{FOLLOWER}+|{CALL})({RESULT}*)|{RESULT}")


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
    window = window.with_traits(with_steps_checked(window.traits, window.marks.lower(), window.messages))
    return window if window.traits & ~NO_THINKING or _is_paired(window) else _pair(window, encoding)


def _is_paired(window: Window) -> bool:
    """A quick yes for results that directly follow their calls, in the same order."""
    messages, kinds = window.messages, window.kinds
    if RESULT not in kinds and CALL not in window.own_kinds:
        return True
    own_kinds = window.own_kinds
    for step in _STEP.finditer(kinds):
        (start, end), results = step.span(), step.start(2)
        if results < 0:
            return False
        if end - start == 2 and results < end:
            if tool_ids(messages[start]) != tool_ids(messages[results]):
                return False
            continue
        calls = [
            each for i in range(start, results) if own_kinds[i] == CALL for each in tool_ids(messages[i])
        ]
        if calls != [each for message in messages[results:end] for each in tool_ids(message)]:
            return False
    return True


def _pair(window: Window, encoding: str) -> Window:
    steps: list[_Step] = []
    for line, kind in zip(window.lines(), window.kinds, strict=True):
        if kind == RESULT:
            _answer(steps, line, encoding)
            continue
        if kind != FOLLOWER:
            steps.append(_Step())
        steps[-1].lines.append(line)
        if line.kind == CALL:
            steps[-1].waiting += read(line.message).calls
    for step in steps:
        if step is not steps[-1] or step.is_closed:
            for filler in map(missing_result, step.waiting):
                step.lines.append(Line(0, cost_of(filler, encoding), RESULT, filler))
    return Window.of((line for step in steps for line in step.lines), window.cut, window.traits & NO_THINKING)


def _answer(steps: list[_Step], line: Line, encoding: str) -> None:
    """Put a message of results in the step of their calls. If it has none, keep only what else it says."""
    turn = read(line.message)
    results = turn.results
    if not results:  # the output of a kind of Responses call that we don't know
        if steps and steps[-1].lines[0].mark.lower() in REPLY_ITEMS:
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
        line = Line(line.seq, cost_of(message, encoding), (line.mark if step else USER).upper(), message)
    if step:
        step.lines.append(line)
        step.is_closed |= says_more or bool(orphans)
    else:
        steps.append(_Step([line]))
