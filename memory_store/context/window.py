"""The window: a session's newest messages, sendable and counted, and the text that Redis holds it as."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import orjson

from memory_store.codec import dumps
from memory_store.formats import Message
from memory_store.formats.openai_chat import (
    CALL,
    RESULT,
    SYSTEM,
    answers_in_order,
    call_ids,
    content_text,
    missing_result,
    result_id,
)
from memory_store.messages.cost import cost_of

OPENING = "i"
"""Kind of a system message that opens the session, and so is its stored instructions."""

COPY = "d"
"""Kind of a later copy of those. It keeps its seq, and has no text and no cost."""


_TOOL_STEP = re.compile(f"{CALL}{RESULT}*|{RESULT}")


class Line(NamedTuple):
    """One message of the window."""

    seq: int
    """0 for a placeholder, which stands for no stored message."""
    tokens: int
    mark: str
    """The message's kind, in upper case if it is shortened."""
    message: Message

    @property
    def kind(self) -> str:
        return self.mark.lower()

    @property
    def is_shortened(self) -> bool:
        return self.mark.isupper()


def encode_line(cost: int, mark: str, message: Message) -> bytes:
    """A line of the window, less the leading `,seq` that Redis gives it. The lines make a flat JSON array."""
    try:
        return b',%d,"%s",%s\n' % (cost, mark.encode(), orjson.dumps(message))
    except (
        TypeError
    ):  # orjson would read an integer past 64 bits as a float: a tab tells `decode` to use json
        return b',%d,"%s",%s\t\n' % (cost, mark.encode(), dumps(message).encode())


@dataclass(slots=True)
class Window:
    """Columns, not rows, so that the usual read does no work per message in Python."""

    seqs: list[int]
    costs: list[int]
    marks: str
    messages: list[Message]
    cut: int = 0
    """The highest seq that has been folded or trimmed away, if any."""

    @classmethod
    def decode(cls, raw: bytes, cut: int) -> Self:
        flat: list[Any] = (json.loads if b"\t" in raw else orjson.loads)(b"".join((b"[0", raw, b"]")))
        return cls(flat[1::4], flat[2::4], "".join(flat[3::4]), flat[4::4], cut)

    @classmethod
    def of(cls, lines: Iterable[Line], cut: int) -> Self:
        seqs, costs, marks, messages = list(zip(*lines, strict=True)) or [()] * 4
        return cls(list(seqs), list(costs), "".join(marks), list(messages), cut)

    def lines(self) -> list[Line]:
        return list(map(Line, self.seqs, self.costs, self.marks, self.messages))

    def encode(self) -> bytes:
        return b"".join(
            b",%d%s" % (line.seq, encode_line(line.tokens, line.mark, line.message)) for line in self.lines()
        )

    @property
    def kinds(self) -> str:
        return self.marks.lower()

    def split(self, also_stored: str | None = None) -> tuple[list[Line], "Window"]:
        """The stored instructions and their copies, and the conversation without them."""
        marks = self.marks
        opening = len(marks) - len(marks.lstrip(OPENING + COPY if self.cut else OPENING + COPY + SYSTEM))
        rest = marks[opening:]
        if SYSTEM in rest or COPY in rest or OPENING in rest:
            return self._split_copies(opening, also_stored)
        if not opening:
            return [], self
        columns = (self.seqs[:opening], self.costs[:opening], marks[:opening], self.messages[:opening])
        stored = _mark_copies(map(Line, *columns))
        return stored, Window(
            self.seqs[opening:], self.costs[opening:], rest, self.messages[opening:], self.cut
        )

    def _split_copies(self, opening: int, also_stored: str | None) -> tuple[list[Line], "Window"]:
        lines = self.lines()
        stored = _mark_copies(lines[:opening])
        texts = {content_text(message) for _, _, mark, message in stored if mark == OPENING} | {also_stored}
        talk = []
        for seq, cost, mark, message in lines[opening:]:
            if mark == COPY or (mark in (SYSTEM, OPENING) and content_text(message) in texts):
                stored.append(Line(seq, 0, COPY, {}))
            else:
                talk.append(Line(seq, cost, SYSTEM if mark == OPENING else mark, message))
        return stored, Window.of(talk, self.cut)

    def paired(self, encoding: str) -> "Window":
        """The window with every call followed by its results, and no result without its call.

        A result answers the nearest earlier unanswered call of its id. A call that got none has a
        placeholder, with seq 0, unless it is in the last step and so may still be answered.
        """
        kinds = self.kinds
        if (CALL not in kinds and RESULT not in kinds) or self._is_paired(kinds):
            return self
        steps: list[tuple[list[Line], list[str]]] = []
        waiting: dict[str, list[int]] = {}
        for line, kind in zip(self.lines(), kinds, strict=True):
            message = line.message
            if kind != RESULT:
                ids = call_ids(message)
                for call_id in ids:
                    waiting.setdefault(call_id, []).append(len(steps))
                steps.append(([line], ids))
            elif waiting.get(result_id(message)):
                step, unanswered = steps[waiting[result_id(message)].pop()]
                step.append(line)
                unanswered.remove(result_id(message))
        for step, unanswered in steps[:-1]:
            for call_id in unanswered:
                filler = missing_result(call_id)
                step.append(Line(0, cost_of(filler, encoding), RESULT, filler))
        return Window.of((line for step, _ in steps for line in step), self.cut)

    def _is_paired(self, kinds: str) -> bool:
        """A quick yes for results that directly follow their calls, in the same order."""
        messages = self.messages
        for step in _TOOL_STEP.finditer(kinds):
            start, end = step.span()
            if not answers_in_order(messages[start], messages[start + 1 : end], end == len(kinds)):
                return False
        return True


def _mark_copies(opening: Iterable[Line]) -> list[Line]:
    lines: list[Line] = []
    for seq, cost, mark, message in opening:
        texts = (content_text(line.message) for line in lines if line.mark == OPENING)
        if mark == COPY or (lines and content_text(message) in texts):
            lines.append(Line(seq, 0, COPY, {}))
        else:
            lines.append(Line(seq, cost, OPENING, message))
    return lines
