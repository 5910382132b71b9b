"""The system message that opens a context. It is put together as a chat message, and converted last."""

from collections.abc import Sequence
from typing import Any

from memory_store.checks import quoted
from memory_store.codec import printable
from memory_store.errors import InvalidInput
from memory_store.formats.blocks import check_content, text_block
from memory_store.formats.content import Message
from memory_store.formats.message import read
from memory_store.formats.parts import present
from memory_store.formats.registry import CHAT


def text_message(role: str, text: str | list[Message]) -> Message:
    return {"role": role, "content": text}


def check_text_parts(parts: list[Any], place: str) -> list[Message]:
    """The parts that aren't empty, ready to be sent."""
    check_content(parts, "system", place)
    for index, part in enumerate(parts):
        if part["type"] != "text":
            raise InvalidInput(f"{place}[{index}].type: expected text, got {quoted(part['type'])}")
    return [present(part) | {"text": printable(part["text"])} for part in parts if part["text"]]


def joined_system(openings: list[Message], texts: Sequence[str | list[Message]]) -> Message | None:
    """System messages of any format and more texts as one message, with their parts and unknown fields."""
    message: Message = {}
    contents: list[Any] = []
    for opening in map(_as_chat, openings):
        if opening["content"]:
            message = opening | message
            contents.append(opening["content"])
    contents += texts
    if not contents:
        return None
    if list in map(type, contents):
        parts = [p for c in contents for p in (c if isinstance(c, list) else [text_block(c)])]
        return {**message, "role": "system", "content": parts}
    return {**message, "role": "system", "content": "\n\n".join(contents)}


def split_system(head: list[Message]) -> tuple[Message | None, list[Message]]:
    """The system message that stands first, if one does, and the messages after it."""
    return (head[0], head[1:]) if head and head[0]["role"] == "system" else (None, head)


def with_paragraph(system: Message, text: str) -> tuple[Message, Message]:
    """The system message with the text at its end; and all of that but the text, to count on its own."""
    content = system["content"]
    if isinstance(content, str):
        return {**system, "content": f"{content}\n\n{text}"}, {**system, "content": f"{content}\n\n"}
    return {**system, "content": [*content, text_block(text)]}, system


def _as_chat(message: Message) -> Message:
    if CHAT.takes(message):
        return message
    return next(iter(CHAT.write(read(message))), text_message("system", ""))
