"""The window: a session's newest messages, sendable and counted, and the text that Redis holds it as."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import compress
from operator import and_, or_
from typing import Any, NamedTuple, Self

from msgspec import Struct

from memory_store import codec
from memory_store.formats import ALL_FLAGS, SYSTEM, Message, content_text, flags_of, steps_of

OPENING = "i"
"""Kind of a system message that opens the session, and so is its stored instructions."""

COPY = "d"
"""Kind of a later copy of those. It keeps its seq, and has no text and no cost."""

LARGE_WINDOW = 1 << 20
"""Bytes from which a window is worked on in a thread."""

# A line's flags are those of `flags_of`, and these two.
_SHORTENED = 1 << 19
_EXACT = 1 << 20
"""`codec.parse_quickly` can't read the message back as it was, for example because it has a huge integer."""

_NO_SEQS = frozenset[int]()


class Line(NamedTuple):
    """One message of the window."""

    seq: int
    """0 for a placeholder, which stands for no stored message."""
    tokens: int
    kind: str
    message: Message
    is_shortened: bool = False

    def encode(self) -> bytes:
        return b",%d%s" % (self.seq, encode_line(self.tokens, self.kind, self.message, self.is_shortened))


class Hold(NamedTuple):
    """What must be sent even when newer messages are not: a call that stays open, or a lasting setting."""

    seqs: list[int]
    """The setting; or the call's step, with its first results."""
    later: list[int]
    """The messages of later steps that can't be sent without it: more results, and a program's calls."""
    end: int
    """The one of those that has the final result, or 0."""
    is_open: bool


def encode_line(cost: int, kind: str, message: Message, is_shortened: bool = False) -> bytes:
    """A line of the window, less the leading `,seq` that Redis gives it.

    A whole line is `,seq,cost,"kind",flags,message`, so the lines make a flat JSON array.
    """
    text, is_quick = codec.encode(message)
    flags = flags_of(message) | _SHORTENED * is_shortened | _EXACT * (not is_quick)
    return b',%d,"%s",%d,%s\n' % (cost, kind.encode(), flags, text)


def _parse(array: bytes) -> tuple[list[Any], set[int]]:
    """The flat array, and the different flags that its lines have."""
    flat = codec.parse_quickly(array)
    flags = set(flat[4::5])
    return (flat if max(flags, default=0) < _EXACT else codec.parse(array)), flags


class Window(Struct):
    """Columns, not rows, so that the usual read does no work per message in Python."""

    seqs: list[int]
    costs: list[int]
    kinds: str
    messages: list[Message]
    cut: int = 0
    """The highest seq that has been folded or trimmed away, if any."""
    flags: int = 0
    """The flags that all of its messages are known to have."""
    shortened: frozenset[int] = _NO_SEQS
    """The seqs of the lines that are shortened."""
    holds: Sequence[Hold] = ()
    """Only a window that comes from pairing has them."""
    _steps: str | None = None

    @classmethod
    def decode(cls, raw: bytes, cut: int) -> Self:
        flat, flags = _parse(b"".join((b"[0", raw, b"]")))
        window = cls(
            flat[1::5], flat[2::5], "".join(flat[3::5]), flat[5::5], cut, reduce(and_, flags, ALL_FLAGS)
        )
        if reduce(or_, flags, 0) & _SHORTENED:
            window.shortened = frozenset(compress(window.seqs, map(_SHORTENED.__and__, flat[4::5])))
        return window

    @classmethod
    def of(cls, lines: Iterable[Line], cut: int, flags: int = 0) -> Self:
        seqs, costs, kinds, messages, are_shortened = list(zip(*lines, strict=True)) or [()] * 5
        shortened = frozenset(filter(None, compress(seqs, are_shortened)))
        return cls(list(seqs), list(costs), "".join(kinds), list(messages), cut, flags, shortened)

    def lines(self) -> list[Line]:
        are_shortened = map(self.shortened.__contains__, self.seqs)
        return list(map(Line, self.seqs, self.costs, self.kinds, self.messages, are_shortened))

    def pick(self, indexes: Iterable[int]) -> list[Line]:
        return [
            Line(self.seqs[i], self.costs[i], self.kinds[i], self.messages[i], self.seqs[i] in self.shortened)
            for i in indexes
        ]

    def encode(self) -> bytes:
        return b"".join(map(Line.encode, self.lines()))

    @property
    def steps(self) -> str:
        """A letter for each line: its kind if it opens a step, and otherwise `WITHIN_STEP`."""
        if self._steps is None:
            self._steps = steps_of(self.kinds, self.messages)
        return self._steps

    def tail(self, start: int) -> "Window":
        """The lines from an index on."""
        seqs = self.seqs[start:]
        shortened = self.shortened and self.shortened.intersection(seqs)
        return Window(
            seqs,
            self.costs[start:],
            self.kinds[start:],
            self.messages[start:],
            self.cut,
            self.flags,
            shortened,
        )

    def split(self, also_stored: str | None = None) -> tuple[list[Line], "Window"]:
        """The stored instructions and their copies, and the conversation without them."""
        rest = self.kinds.lstrip(OPENING + COPY if self.cut else OPENING + COPY + SYSTEM)
        opening = len(self.kinds) - len(rest)
        stored = _with_copies(self.pick(range(opening))) if opening else []
        talk = self.tail(opening) if opening else self
        if SYSTEM not in rest and COPY not in rest and OPENING not in rest:
            return stored, talk
        texts = {content_text(line.message) for line in stored if line.kind == OPENING} | {also_stored}
        lines = []
        for line in talk.lines():
            if line.kind == COPY or (line.kind in (SYSTEM, OPENING) and content_text(line.message) in texts):
                stored.append(Line(line.seq, 0, COPY, {}))
            else:
                lines.append(line._replace(kind=SYSTEM) if line.kind == OPENING else line)
        return stored, Window.of(lines, self.cut, self.flags)


def _with_copies(opening: list[Line]) -> list[Line]:
    """The opening lines, each as either instructions or a copy of earlier ones."""
    lines: list[Line] = []
    for line in opening:
        texts = (content_text(earlier.message) for earlier in lines if earlier.kind == OPENING)
        if line.kind == COPY or (lines and content_text(line.message) in texts):
            lines.append(Line(line.seq, 0, COPY, {}))
        else:
            lines.append(Line(line.seq, line.tokens, OPENING, line.message))
    return lines
