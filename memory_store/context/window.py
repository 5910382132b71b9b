"""The window: a session's newest messages, sendable and counted, and the text that Redis holds it as."""

import re
from collections.abc import Iterable
from functools import reduce
from operator import and_
from typing import Any, NamedTuple, Self

import orjson
from msgspec import Struct

from memory_store import large_json
from memory_store.codec import dumps
from memory_store.formats import ASSISTANT, SYSTEM, Message, content_text
from memory_store.formats.content import (
    BLOCK_CALL,
    CALL_ITEM,
    FOLLOWER,
    KIND_OF_MARK,
    MESSAGE_ITEM,
    OTHER_ITEM,
    OTHER_RESULT,
    REPLY_ITEMS,
)
from memory_store.formats.traits import ALL, CHAT, NO_THINKING, traits_of

OPENING = "i"
"""Kind of a system message that opens the session, and so is its stored instructions."""

COPY = "d"
"""Kind of a later copy of those. It keeps its seq, and has no text and no cost."""

LARGE_WINDOW = 1 << 20
"""Bytes from which a window is worked on in a thread."""
_BYTES_AT_ONCE, _COMMAS_AT_ONCE = 8 << 20, 300_000

_EXACT = 1 << 20
"""A line's flag for a message that orjson can't read back as it was, such as one with a huge integer."""

_ITEMS = re.compile(f"[{FOLLOWER}{REPLY_ITEMS}][{REPLY_ITEMS}]+")
_PIECES = re.compile(f"(?<={BLOCK_CALL})[{BLOCK_CALL}{ASSISTANT}]+(?={OTHER_RESULT})")
"""All but the first of the pieces of a streamed reply that calls tools."""


def kinds_of(marks: str) -> str:
    """The kinds of messages that follow each other, with `FOLLOWER` for those that go on with a reply."""
    marks = marks.lower()
    if OTHER_ITEM in marks or CALL_ITEM in marks:
        for item in (MESSAGE_ITEM, CALL_ITEM):  # the usual replies, without a call of Python for each
            marks = marks.replace(OTHER_ITEM + item, OTHER_ITEM + FOLLOWER)
        marks = _ITEMS.sub(_with_followers, marks)
    if BLOCK_CALL * 2 in marks or BLOCK_CALL + ASSISTANT in marks:
        marks = _PIECES.sub(lambda found: FOLLOWER * len(found[0]), marks)
    return marks.translate(KIND_OF_MARK)


def _with_followers(found: re.Match[str]) -> str:
    """Responses items in a row are one reply, but each of the messages that open them may be its own."""
    items = found[0]
    return items[: max(len(items) - len(items.lstrip(MESSAGE_ITEM)), 1)].ljust(len(items), FOLLOWER)


class Line(NamedTuple):
    """One message of the window."""

    seq: int
    """0 for a placeholder, which stands for no stored message."""
    tokens: int
    mark: str
    """The letter that is stored for the message's kind, in upper case if it is shortened."""
    message: Message

    @property
    def kind(self) -> str:
        return self.mark.lower().translate(KIND_OF_MARK)

    @property
    def is_shortened(self) -> bool:
        return self.mark.isupper()


def encode_line(cost: int, mark: str, message: Message) -> bytes:
    """A line of the window, less the leading `,seq` that Redis gives it.

    A whole line is `,seq,cost,"mark",flags,message`, so the lines make a flat JSON array.
    """
    flags = traits_of(message)
    try:
        text = orjson.dumps(message)
    except TypeError:
        text, flags = dumps(message).encode(), flags | _EXACT
    return b',%d,"%s",%d,%s\n' % (cost, mark.encode(), flags, text)


def _parse(array: bytes) -> tuple[list[Any], set[int]]:
    """The flat array, and the different flags that its lines have."""
    is_heavy = len(array) > _BYTES_AT_ONCE or (
        len(array) > LARGE_WINDOW and array.count(b",") > _COMMAS_AT_ONCE
    )
    try:
        if not is_heavy:
            flat = orjson.loads(array)
            if max(flags := set(flat[4::5]), default=0) < _EXACT:
                return flat, flags
    except ValueError:  # an integer past the range of a float, or damage
        pass
    flat = large_json.parse(array.decode())
    return flat, set(flat[4::5])


class Window(Struct):
    """Columns, not rows, so that the usual read does no work per message in Python."""

    seqs: list[int]
    costs: list[int]
    marks: str
    messages: list[Message]
    cut: int = 0
    """The highest seq that has been folded or trimmed away, if any."""
    traits: int = 0
    """Those that all its messages are known to have."""
    _kinds: str | None = None

    @classmethod
    def decode(cls, raw: bytes, cut: int) -> Self:
        flat, flags = _parse(b"".join((b"[0", raw, b"]")))
        return cls(flat[1::5], flat[2::5], "".join(flat[3::5]), flat[5::5], cut, reduce(and_, flags, ALL))

    @classmethod
    def of(cls, lines: Iterable[Line], cut: int, traits: int = 0) -> Self:
        seqs, costs, marks, messages = list(zip(*lines, strict=True)) or [()] * 4
        return cls(list(seqs), list(costs), "".join(marks), list(messages), cut, traits)

    def lines(self) -> list[Line]:
        return list(map(Line, self.seqs, self.costs, self.marks, self.messages))

    def encode(self) -> bytes:
        return b"".join(
            b",%d%s" % (line.seq, encode_line(line.tokens, line.mark, line.message)) for line in self.lines()
        )

    @property
    def is_plain_chat(self) -> bool:
        """Its messages are known to be chat messages that can be sent as they are."""
        return bool(self.traits & CHAT)

    @property
    def may_have_thinking(self) -> bool:
        return not self.traits & NO_THINKING

    @property
    def own_kinds(self) -> str:
        """Each message's kind, whatever stands before it."""
        return self.marks.lower() if self.is_plain_chat else self.marks.lower().translate(KIND_OF_MARK)

    @property
    def kinds(self) -> str:
        """Each message's kind, or `FOLLOWER` if it belongs to the reply before it."""
        if self._kinds is None:
            self._kinds = self.marks.lower() if self.traits & CHAT else kinds_of(self.marks)
        return self._kinds

    def with_traits(self, traits: int) -> "Window":
        if traits == self.traits:
            return self
        return Window(self.seqs, self.costs, self.marks, self.messages, self.cut, traits)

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
            self.seqs[opening:],
            self.costs[opening:],
            rest,
            self.messages[opening:],
            self.cut,
            self.traits,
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
        return stored, Window.of(talk, self.cut, self.traits)


def _mark_copies(opening: Iterable[Line]) -> list[Line]:
    lines: list[Line] = []
    for seq, cost, mark, message in opening:
        texts = (content_text(line.message) for line in lines if line.mark == OPENING)
        if mark == COPY or (lines and content_text(message) in texts):
            lines.append(Line(seq, 0, COPY, {}))
        else:
            lines.append(Line(seq, cost, OPENING, message))
    return lines
