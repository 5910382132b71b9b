"""What stands ahead of the window: instructions, pins and memory."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from memory_store.codec import printable
from memory_store.context.window import OPENING, Line
from memory_store.formats import (
    FRAMING,
    Message,
    content_text,
    cost_of,
    joined_system,
    text_message,
    with_paragraph,
)
from memory_store.tokens import count_again


class RenderedNotes(NamedTuple):
    text: str = ""
    """The notes inside their tags, or nothing. A token always starts at its "<", so counts add up."""
    tokens: int = 0
    ranks: tuple[int, ...] = ()
    """One for each line: 0 for the tags, and from 1 for notes. The highest is the first to be left out.
    A heading has the lowest rank among the lines under it."""

    def within(self, limit: int, encoding: str) -> "RenderedNotes":
        """The best notes that fit the limit."""
        if self.tokens <= limit:
            return self
        levels = sorted(set(self.ranks) - {0})
        fitting = bisect_right(levels, limit, key=lambda level: self._up_to(level, encoding).tokens)
        return self._up_to(levels[fitting - 1], encoding) if fitting else NO_NOTES

    def _up_to(self, level: int, encoding: str) -> "RenderedNotes":
        lines = zip(self.text.split("\n"), self.ranks, strict=True)
        text = "\n".join(line for line, rank in lines if rank <= level)
        return RenderedNotes(
            text, count_again(text, encoding), tuple(rank for rank in self.ranks if rank <= level)
        )


NO_NOTES = RenderedNotes()

STORED = "system"
"""The name of the pin that holds a session's stored instructions."""


Pins = Mapping[str, str | None]
"""Text by name. `STORED` is present only if it was replaced, or, as None, unpinned."""


Instructions = str | list[Message]
"""Text, or sendable text parts, which may carry cache marks."""


def all_pins(stored: list[Line], pins: Pins) -> dict[str, str]:
    opening = "\n\n".join(content_text(line.message) for line in stored if line.kind == OPENING)
    return {name: text for name, text in {STORED: opening, **pins}.items() if text}


def system_message(stored: list[Line], pins: Pins, instructions: Instructions | None) -> Message | None:
    """Instructions and pins as one message. The opening messages keep their parts and unknown fields."""
    if not (stored or pins or instructions):
        return None
    openings = []
    texts: list[Instructions] = []
    if instructions is None and STORED not in pins:
        openings = [line.message for line in stored if line.kind == OPENING]
    elif text := pins[STORED] if instructions is None else instructions:
        texts.append(printable(text) if isinstance(text, str) else text)
    if pins:
        texts += [printable(text) for name, text in pins.items() if text and name != STORED]
    return joined_system(openings, texts)


class Head(Struct):
    """The messages ahead of the window, and what they are made of."""

    system: Message | None
    memory: RenderedNotes
    messages: list[Message]
    pin_tokens: int
    """The cost of `system` alone."""
    memory_tokens: int
    """What the memory adds to that."""

    @property
    def tokens(self) -> int:
        return self.pin_tokens + self.memory_tokens


def head_of(system: Message | None, memory: RenderedNotes, role: str, encoding: str) -> Head:
    """The memory ends the system message, unless there is none or the memory has the user's `role`."""
    messages, pinned = ([system], cost_of(system, encoding, count_again)) if system else ([], 0)
    if not memory.text:
        return Head(system, memory, messages, pinned, 0)
    if system is None or role == "user":
        return Head(
            system, memory, [*messages, text_message(role, memory.text)], pinned, FRAMING + memory.tokens
        )
    whole, without_memory = with_paragraph(system, memory.text)
    added = cost_of(without_memory, encoding, count_again) - pinned + memory.tokens
    return Head(system, memory, [whole], pinned, added)
