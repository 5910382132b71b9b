"""What can be asked of one message, whichever format it has."""

from collections.abc import Mapping
from typing import Any, cast

from pydantic import BaseModel

from memory_store.checks import plain
from memory_store.codec import printable
from memory_store.formats.content import ASSISTANT, CALL, RESULT, SYSTEM, USER, Content, Message, ToolCall
from memory_store.formats.openai import is_simple, sendable_name
from memory_store.formats.parts import Other, Reasoning, Turn, expect, string, words
from memory_store.formats.registry import FORMATS, format_of, reader_of
from memory_store.formats.vercel import as_chat

_KINDS = {"user": USER, "assistant": ASSISTANT, "system": SYSTEM, "tool": RESULT}


def check_message(given: object, place: str) -> Message:
    """The message as a plain dict. `InvalidInput` names what is wrong with one that can't be read."""
    return _checked(_as_dict(given, place), place)


def check_messages(given: object, place: str) -> list[Message]:
    """The messages to store for one that is given. Only those of the Vercel AI SDK become several."""
    message = _as_dict(given, place)
    return [_checked(each, place) for each in as_chat(message, place) or [message]]


def _as_dict(given: object, place: str) -> Message:
    if isinstance(given, Mapping):
        given = reader_of(cast("Message", given)).to_json(given)
    message: Message = plain(given, place)
    expect(message, dict, place, "a message object")
    if isinstance(given, BaseModel):  # an SDK may have a class for each role or type, with it as a default
        unset = {"role"} if "role" in type(given).model_fields else {"type"}
        message |= given.model_dump(mode="json", include=unset - message.keys(), exclude_none=True)
    return message


def _checked(message: Message, place: str) -> Message:
    reader_of(message).check(message, place)
    return message


def read(message: Message) -> Turn:
    return reader_of(message).read(message)


def sendable(message: Message) -> Message:
    """A copy in the same format, without what its provider would refuse."""
    if is_simple(message):
        simple = {"role": message["role"], "content": printable(message["content"])}
        if "name" in message and (name := sendable_name(printable(message["name"]))):
            simple["name"] = name
        return simple
    sent: Message = _printable(message)
    return format_of(sent).tidy(sent)


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_printable(item) for item in value]
    return value


def kind_of(message: Message) -> str:
    """One letter for the part that a message plays in a round."""
    if is_simple(message):
        return _KINDS[message["role"]]
    turn = read(message)
    return CALL if turn.calls else _KINDS[turn.role]


def simple_length(message: Any) -> int | None:
    """The characters of a message that `is_simple`, or None for anything else."""
    return len(message["content"]) if is_simple(message) else None


def content_of(message: Message) -> Content:
    if is_simple(message) and "name" not in message:
        return Content(message["role"], "", printable(message["content"]))
    turn = read(message)
    role, speaker, first = turn.role, turn.speaker, turn.parts[0] if turn.parts else None
    if isinstance(first, Other) and first.source is message and first.texts:  # a tool that OpenAI ran
        role, speaker = "tool", string(message, "name") or first.label
    return Content(
        role,
        printable(speaker),
        printable(words(turn.parts)),
        tuple(ToolCall(c.id or c.name, printable(c.name), printable(c.arguments_text)) for c in turn.calls),
        tuple(result.id or result.name for result in turn.results),
    )


def content_text(message: Message) -> str:
    """The message's words, with a placeholder for each part that isn't text."""
    return content_of(message).text


def text_of(message: Message) -> str:
    return content_of(message).whole


def is_piece(message: Message) -> bool:
    """Whether an assistant's message is of a format that stores one reply as several messages."""
    return any(each.is_piece(message) for each in FORMATS.values())


def is_reasoning(message: Message) -> bool:
    """Whether the message holds reasoning and nothing else."""
    return {type(part) for part in read(message).parts} == {Reasoning}


def without_reasoning(piece: Message) -> Message | None:
    """A piece of a reply that has lost its reasoning, or None if it can't be sent without."""
    return format_of(piece).without_reasoning(piece)
