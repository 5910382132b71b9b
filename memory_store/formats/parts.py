"""A message taken apart, in the same terms for every format.

Each part points at the JSON that it was read from. So a writer can pass on its own provider's parts as
they are, and shortening can change a message without knowing its format.
"""

import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from memory_store.codec import dumps, parse_sendable
from memory_store.errors import InvalidInput
from memory_store.formats.content import FormatName, Message, Role

NOTHING: Message = {}
"""The source of a part that has no JSON object of its own. Never changed."""

LONGEST_NAME = 256

_DATA_URL = re.compile(r"data:([^;,]*)[^,]*?;base64,", re.IGNORECASE)
_PDF_START = "JVBERi"
_TEXT_TYPES = ("text/", "application/json", "application/xml")
_READABLE = frozenset(["text", "content", "output", "stdout", "stderr", "logs", "code", "diff", "result"])
_OPAQUE = frozenset(["thinking_blocks", "reasoning_details", "reasoning_items"])


class Slot(Struct, gc=False):
    """A place in a message whose value can be cut."""

    holder: Message
    field: str
    form: Literal["text", "json", "object"] = "text"
    """What the place must hold: any text, the text of a JSON object, or an object."""


class Text(Struct, gc=False):
    text: str
    source: Message
    slot: Slot | None = None


class Media(Struct, gc=False):
    kind: Literal["image", "audio", "video", "file"]
    source: Message
    url: str = ""
    data: str = ""
    """Base64, in the standard alphabet."""
    media_type: str = ""
    name: str = ""
    detail: str = ""
    texts: Sequence[Text] = ()
    """The text of a text document, or a transcript."""

    @property
    def is_text(self) -> bool:
        return self.kind == "file" and bool(self.texts)

    @property
    def address(self) -> str:
        """Its URL or data URL. Empty for a file that only its provider can fetch."""
        return f"data:{self.media_type};base64,{self.data}" if self.data and self.media_type else self.url


class Call(Struct, gc=False):
    format: FormatName
    """Whose form of call it has, whatever the message around it."""
    id: str
    name: str
    arguments: str | Message
    source: Message
    slots: Sequence[Slot] = ()
    is_custom: bool = False
    """Its arguments are free text."""
    is_portable: bool = True
    """Other providers can be sent it as a function call. If not, it keeps its id or is left out."""
    is_async: bool = False
    """The conversation goes on without a result, which comes in a later step."""
    is_program: bool = False
    """It makes calls of its own, and its provider writes its result after them."""
    program: str = ""
    """The id of the program that made this call."""

    @property
    def arguments_text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else dumps(self.arguments)


class Result(Struct, gc=False):
    format: FormatName
    id: str
    parts: "list[Part]"
    source: Message
    name: str = ""
    is_error: bool = False
    position: int = 0
    """Which of its step's calls it answers, once that is known."""
    is_running: bool = False
    """It leaves its call open, so that more results can follow in later steps."""

    def answers(self, call: Call) -> bool:
        """By id. Gemini may leave out either id, and then the name decides."""
        if self.name and not (self.id and call.id):
            return self.name == call.name
        return self.id == call.id


class Reasoning(Struct, gc=False):
    source: Message


class Other(Struct, gc=False):
    """What only one provider understands, such as a tool that it runs itself."""

    label: str
    source: Message

    @property
    def texts(self) -> list[Text]:
        return list(texts_in(self.source))


Part = Text | Media | Call | Result | Reasoning | Other


class Turn(Struct, gc=False):
    role: Role
    parts: list[Part]
    source: Message
    speaker: str = ""

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if type(part) is Call]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if type(part) is Result]

    @property
    def tool_formats(self) -> set[FormatName]:
        """The formats that its calls and results have."""
        return {part.format for part in self.parts if isinstance(part, Call | Result)}


def walk(parts: Sequence[Part]) -> Iterator[Part]:
    """The parts, and those within results."""
    for part in parts:
        yield part
        if isinstance(part, Result):
            yield from walk(part.parts)


def words(parts: Sequence[Part]) -> str:
    """What the parts say, with a placeholder for each that isn't text. Never reasoning, nor calls."""
    if len(parts) == 1 and type(parts[0]) is Text:
        return parts[0].text
    return "\n".join(filter(None, map(_words, parts)))


def _words(part: Part) -> str:
    if isinstance(part, Text):
        return part.text
    if isinstance(part, Result):
        return words(part.parts)
    if isinstance(part, Media | Other):
        return f"{placeholder(part)} {words(part.texts)}".rstrip()
    return ""


def placeholder(part: Media | Other) -> str:
    if isinstance(part, Other):
        return f"[{part.label[:40]}]"
    name = " ".join(part.name[:LONGEST_NAME].split())
    return f"[{part.kind}: {name}]" if name else f"[{part.kind}]"


def texts_in(value: object) -> Iterator[Text]:
    """The readable strings anywhere in JSON whose shape we don't know."""
    if isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            if isinstance(item, str):
                if name in _READABLE or (name == "data" and value.get("type") == "text"):
                    yield Text(item, NOTHING, Slot(value, name))
            elif not is_opaque(name, item):
                yield from texts_in(item)


def is_opaque(name: str, value: object) -> bool:
    """Whether a field is a signature or encrypted state, which only its provider can read."""
    if name in _OPAQUE or name.startswith("encrypted_"):
        return True
    return "signature" in name.lower() and not (isinstance(value, str) and " " in value)


def with_payload(media: Media, given: str) -> Media:
    """The media, filled in from a URL, a data URL or bare base64. A text file is decoded."""
    if given[:8].lower().startswith(("http://", "https://")):
        media.url = given
        return media
    if found := _DATA_URL.match(given):
        media.media_type, given = found[1].lower().replace("/jpg", "/jpeg"), given[found.end() :]
    media.data = given
    if given.startswith(_PDF_START):
        media.media_type = "application/pdf"
    elif media.kind == "file" and media.media_type.startswith(_TEXT_TYPES):
        try:
            media.texts = [Text(b64decode(given).decode(), NOTHING)]
        except ValueError:  # not UTF-8, so it counts as any other file
            return media
    return media


def string(holder: object, name: str) -> str:
    """A field that should be a string, or else nothing: parts are stored without being checked in depth."""
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, str) else ""


def without(fields: Message, *names: str) -> Message:
    return {name: value for name, value in fields.items() if name not in names}


def present(fields: Message, *unwanted: str) -> Message:
    """The fields that are neither null nor unwanted."""
    return {name: value for name, value in fields.items() if value is not None and name not in unwanted}


def clone(value: Any) -> Any:
    """A deep copy of JSON, several times quicker than `copy.deepcopy`."""
    if type(value) is dict:
        return {name: clone(item) for name, item in value.items()}
    return [clone(item) for item in value] if type(value) is list else value


def parse_arguments(text: str) -> dict[str, Any] | None:
    """None unless the text is a JSON object that can be sent again. No text means no arguments."""
    try:
        value = parse_sendable(text.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def expect(value: object, kind: type, place: str, wanted: str) -> None:
    if not isinstance(value, kind):
        got = "nothing" if value is None else type(value).__name__
        raise InvalidInput(f"{place}: expected {wanted}, got {got}")
