"""The formats by name, and which of them a message has."""

from collections.abc import Sequence
from importlib import import_module
from typing import cast, get_args

from memory_store.formats.base import Format
from memory_store.formats.content import FormatName, Message
from memory_store.formats.openai import is_foreign

FORMATS: dict[str, Format] = {
    name: import_module(f"memory_store.formats.{name}").FORMAT for name in get_args(FormatName)
}
CHAT = FORMATS["openai"]
_CHAT_LAST = tuple(reversed(FORMATS.values()))


def reader_of(message: Message) -> Format:
    """The format that checks and reads the message."""
    if len(message) == 2 and "role" in message and message.get("content") is not None:
        return CHAT
    for each in _CHAT_LAST:
        if each.has_shape(message):
            break
    return each


def format_of(message: Message) -> Format:
    """The format of a checked message. Several share the shape of chat, and differ only in their parts."""
    reader = reader_of(message)
    if reader is CHAT and is_foreign(message):
        return next((each for each in _CHAT_LAST if each.takes(message)), CHAT)
    return reader


def newest_format(messages: Sequence[Message]) -> FormatName:
    """The name of the format of the newest message that only one format has."""
    for message in reversed(messages):
        found = format_of(message)
        if found is not CHAT or "openai" in CHAT.read(message).tool_formats:
            return cast("FormatName", found.name)
    return "openai"


def recognize(row: Message) -> Format | None:
    """For imports: the format that a row of a file surely has, if more than a role and a text shows it."""
    return next((each for each in _CHAT_LAST if each.recognizes(row)), None)


def fields_in(row: Message) -> list[str]:
    """For imports: the row's fields that belong to the message, though a log may use the same names."""
    return [field for each in FORMATS.values() for field in each.fields_in(row)]
