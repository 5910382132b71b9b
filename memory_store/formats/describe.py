"""A message for a person to read, in the same terms whichever format it has."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from memory_store.formats.content import Message, Role
from memory_store.formats.message import read
from memory_store.formats.parts import Call, Media, Other, Part, Result, Text, string, words
from memory_store.text import unescaped

_FILE_FIELDS = ("file_id", "fileUri", "file_uri")
_ENCODED = re.compile(r"[A-Za-z0-9+/=_-]{200,}")


@dataclass(frozen=True, slots=True)
class Piece:
    kind: Literal["text", "refusal", "call", "result", "error", "media", "reasoning", "other"]
    text: str = ""
    label: str = ""
    """A tool's name, or what the media is. Never the media's data."""
    id: str = ""
    """Ties a call and its result together."""


@dataclass(frozen=True, slots=True)
class Described:
    role: Role
    speaker: str
    pieces: list[Piece]

    @property
    def text(self) -> str:
        """All that it says, with the names of its tools and files."""
        return "\n".join(filter(None, (each for piece in self.pieces for each in (piece.label, piece.text))))


def describe(message: Message) -> Described:
    turn = read(message)
    pieces = list(_pieces(turn.parts))
    refusal = Piece("refusal", string(message, "refusal"))
    if refusal.text and refusal not in pieces:  # beside content, where the readers pass over it
        pieces.append(refusal)
    return Described(turn.role, turn.speaker, pieces)


def _pieces(parts: Sequence[Part]) -> Iterator[Piece]:
    for part in parts:
        if isinstance(part, Text):
            yield Piece("refusal" if part.slot and part.slot.field == "refusal" else "text", part.text)
        elif isinstance(part, Call):
            yield Piece("call", unescaped(part.arguments_text), part.name, part.id)
        elif isinstance(part, Result):
            text = unescaped(words([each for each in part.parts if isinstance(each, Text)]))
            yield Piece("error" if part.is_error else "result", text, part.name, part.id)
            yield from _pieces([each for each in part.parts if not isinstance(each, Text)])
        elif isinstance(part, Media):
            facts = (part.kind, part.name, part.url or _file_id(part.source), part.media_type)
            yield Piece("media", words(part.texts), " · ".join(fact[:300] for fact in facts if fact))
        elif isinstance(part, Other):
            yield Piece("other", words(part.texts) or readable_json(part.source), part.label)
        else:
            yield Piece("reasoning")


def readable_json(value: object, indent: int | None = None) -> str:
    """With the length of each file's data or signature in its place."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _ENCODED.sub(lambda data: f"[{len(data[0]):,} characters]", text)


def _file_id(source: Message) -> str:
    """What its provider calls an uploaded file."""
    found = (string(holder, name) for holder in (source, *source.values()) for name in _FILE_FIELDS)
    return next(filter(None, found), "")
