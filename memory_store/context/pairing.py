"""Keeping each tool call with its results."""

from dataclasses import dataclass, field
from itertools import compress

from msgspec.structs import replace

from memory_store.context.window import Hold, Line, Window
from memory_store.formats import (
    CALL,
    FORMATS,
    NO_THINKING,
    RESULT,
    SYSTEM,
    USER,
    WITHIN_STEP,
    Call,
    Result,
    cost_of,
    is_piece,
    is_ready,
    lasts,
    missing_result,
    read,
    with_results_as_text,
)


@dataclass(slots=True)
class _Step:
    number: int
    lines: list[Line] = field(default_factory=list)
    waiting: list[Call] = field(default_factory=list)
    is_closed: bool = False
    """The user has spoken beside its results, so no more of them can come."""
    guests: set[int] = field(default_factory=set)
    """The seqs of its lines that only answer calls of earlier steps."""


@dataclass(slots=True)
class _OpenCall:
    call: Call
    step: _Step
    newest_step: int
    """The number of the step that has its newest result."""
    follows_reply: bool
    """Its provider takes a result only at the start of the user's turn."""
    later: list[int] = field(default_factory=list)
    end: int = 0


def paired(window: Window, encoding: str) -> Window:
    """The window with every call followed by its results, and no result without its call.

    A result answers the nearest earlier unanswered call of its id. A call that got none has a
    placeholder, with seq 0, unless it is in the last step and so may still be answered.

    An async call, a program, and a call whose result says that it is running, are open until their final
    result. They get no placeholder, and their results stay where they came, at the end of a later step.
    """
    kinds = window.kinds
    has_tools = CALL in kinds or RESULT in kinds
    if has_tools and any(is_ready(each, window.flags, kinds, window.messages) for each in FORMATS.values()):
        return window
    settings = [Hold([seq], [], 0, True) for seq in compress(window.seqs, map(lasts, window.messages))]
    if not has_tools:
        return replace(window, holds=settings) if settings else window
    pairing = _Pairing(encoding)
    for line, letter in zip(window.lines(), window.steps, strict=True):
        if line.kind == RESULT:
            pairing.answer(line)
        else:
            pairing.add(line, opens_step=letter != WITHIN_STEP)
    done = Window.of(pairing.finish(), window.cut, window.flags & NO_THINKING)
    done.holds = sorted([*settings, *pairing.holds()])
    return done


class _Pairing:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._steps: list[_Step] = []
        self._opened: list[_OpenCall] = []
        self._open: dict[str, _OpenCall] = {}
        """Those that have no final result yet, by id. A later call with the same id ends one too."""

    def add(self, line: Line, opens_step: bool) -> None:
        if opens_step:
            self._steps.append(_Step(len(self._steps)))
        step = self._steps[-1]
        step.lines.append(line)
        for call in read(line.message).calls if line.kind == CALL else ():
            self._open.pop(call.id, None)
            if program := self._open.get(call.program):
                program.later.append(line.seq)
            if call.is_async:
                self._leave_open(call, step, call)
            else:
                step.waiting.append(call)

    def _leave_open(self, call: Call, step: _Step, opener: Call | Result) -> None:
        self._open[call.id] = _OpenCall(call, step, step.number, FORMATS[opener.format].groups_results)
        self._opened.append(self._open[call.id])

    def answer(self, line: Line) -> None:
        """Put a message of results in the step of their calls. With none, keep only what else it says."""
        steps, turn = self._steps, read(line.message)
        results = turn.results
        if not results:  # the output of a kind of Responses call that we don't know
            if steps and is_piece(steps[-1].lines[0].message):
                steps[-1].lines.append(line)
            return
        step = self._step_that_waits([r for r in results if r.id not in self._open])
        if not step and (late := [self._open[r.id] for r in results if r.id in self._open]):
            step = steps[-1]
            while step.lines[0].kind in (USER, SYSTEM) and any(each.follows_reply for each in late):
                step = steps[step.number - 1]
            step.guests.add(line.seq)
        orphans = [i for i, result in enumerate(results) if not (step and self._take(result, line.seq, step))]
        says_more = len(turn.parts) > len(results)
        if not step and not says_more:
            return
        if orphans:
            message = with_results_as_text(line.message, orphans)
            kind = RESULT if step and len(orphans) < len(results) else USER
            line = Line(line.seq, cost_of(message, self._encoding), kind, message, is_shortened=True)
        if step and line.kind == RESULT:
            step.lines.append(line)
            step.is_closed |= says_more or bool(orphans)
        else:
            steps.append(_Step(len(steps), [line]))

    def _step_that_waits(self, results: list[Result]) -> _Step | None:
        for step in reversed(self._steps) if results else ():
            if step.waiting and any(result.answers(call) for result in results for call in step.waiting):
                return step
        return None

    def _take(self, result: Result, seq: int, step: _Step) -> bool:
        """Whether a call takes the result, if that is put in this step."""
        if opened := self._open.get(result.id):
            if step.number < opened.newest_step:
                return False
            opened.newest_step = step.number
            opened.later.append(seq)
            if not result.is_running:
                opened.end = seq
                del self._open[result.id]
            return True
        for index, call in enumerate(step.waiting):
            if result.answers(call):
                del step.waiting[index]
                if result.is_running and call.id:
                    self._leave_open(call, step, result)
                return True
        return False

    def finish(self) -> list[Line]:
        for opened in list(self._open.values()):
            if opened.call.is_program and not opened.later and opened.step is not self._steps[-1]:
                opened.step.waiting.append(self._open.pop(opened.call.id).call)  # it never began
        for step in self._steps:
            if step is not self._steps[-1] or step.is_closed:
                for filler in map(missing_result, step.waiting):
                    step.lines.append(Line(0, cost_of(filler, self._encoding), RESULT, filler))
        return [line for step in self._steps for line in step.lines]

    def holds(self) -> list[Hold]:
        return [
            Hold(
                [line.seq for line in each.step.lines if line.seq and line.seq not in each.step.guests],
                each.later,
                each.end,
                self._open.get(each.call.id) is each,
            )
            for each in self._opened
        ]
