"""A message in any of the four formats, which is known by its shape."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from memory_store.checks import plain
from memory_store.codec import printable
from memory_store.formats import anthropic, blocks, chat, gemini, responses
from memory_store.formats.content import (
    ASSISTANT,
    BLOCK_CALL,
    CALL,
    CALL_ITEM,
    KIND_OF_MARK,
    MESSAGE_ITEM,
    OTHER_ITEM,
    OTHER_RESULT,
    RESULT,
    SYSTEM,
    USER,
    Content,
    Message,
    ToolCall,
)
from memory_store.formats.parts import NO_RESULT, Call, Other, Result, Turn, clone, expect, string, words

_CHAT_FIELDS = frozenset(["role", "content", "name", "tool_calls", "tool_call_id"])
_KINDS = {"user": USER, "assistant": ASSISTANT, "system": SYSTEM}


def check_message(given: object, place: str) -> Message:
    """The message as a plain dict. `InvalidInput` names what is wrong with one that can't be read."""
    if isinstance(given, Mapping) and gemini.is_content(given):
        given = gemini.with_base64(given)
    message: Message = plain(given, place)
    expect(message, dict, place, "a message object")
    if isinstance(given, BaseModel):  # an SDK may have a class for each role or type, with it as a default
        unset = {"role"} if "role" in type(given).model_fields else {"type"}
        message |= given.model_dump(mode="json", include=unset - message.keys(), exclude_none=True)
    if gemini.is_content(message):
        gemini.check(message, place)
    elif responses.is_item(message):
        responses.check(message, place)
    else:
        chat.check(message, place)
    return message


def has_role_and_content(message: Message) -> bool:
    """Whether it has the one shape that the first release accepted, and so can read."""
    if "role" in message and message.get("content") is not None:
        return True
    return not (gemini.is_content(message) or responses.is_item(message))


def read(message: Message) -> Turn:
    if "role" in message and message.get("content") is not None:
        return blocks.read(message)
    if gemini.is_content(message):
        return gemini.read(message)
    return responses.read(message) if responses.is_item(message) else blocks.read(message)


def sendable(message: Message) -> Message:
    """A copy in the same format, without what its provider would refuse."""
    if chat.is_simple(message):
        return {"role": message["role"], "content": printable(message["content"])}
    sent: Message = _printable(message)
    if gemini.is_content(sent):
        return gemini.tidy(sent)
    if responses.is_item(sent):
        return responses.tidy(sent)
    if chat.is_foreign(sent):
        if anthropic.takes(sent):
            return sent
        if responses.takes(sent):
            return responses.tidy(sent)
    return chat.tidy(sent)


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_printable(item) for item in value]
    return value


def mark_of(message: Message) -> str:
    """The letter that the stores hold for the message's kind."""
    if chat.is_simple(message):
        return _KINDS[message["role"]]
    if "tool_call_id" in message and message.get("role") == "tool":
        return RESULT
    turn = read(message)
    if turn.role == "tool":
        return OTHER_RESULT
    if responses.is_item(message) and not gemini.is_content(message):
        return CALL_ITEM if turn.calls else OTHER_ITEM
    if turn.calls:
        return CALL if message.get("tool_calls") and has_role_and_content(message) else BLOCK_CALL
    if turn.role == "assistant" and message.get("type") == "message" and responses.takes(message):
        return MESSAGE_ITEM
    return _KINDS[turn.role]


def kind_of(message: Message) -> str:
    """One letter for the part that a message plays in a round."""
    return mark_of(message).translate(KIND_OF_MARK)


def is_plain_chat(message: Message) -> bool:
    """Whether a read in the chat format can pass the message on without a look."""
    if chat.is_simple(message):
        return bool(message["content"]) or message["role"] == "user"
    return chat.takes(message) and not chat.is_foreign(message) and "thinking_blocks" not in message


def may_be_misread(message: Message) -> bool:
    """Whether the first release may have given the message another kind, cost or sendable form."""
    if type(message.get("content")) is list or not _CHAT_FIELDS.issuperset(message):
        return True
    if "name" in message and chat.NOT_IN_SPEAKERS.search(string(message, "name")):
        return True
    return any(len(call) > 3 for call in message.get("tool_calls") or ())


def content_of(message: Message) -> Content:
    if chat.is_simple(message):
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


def tool_ids(message: Message) -> list[str]:
    """What ties each call or result in a message to its counterpart: its id, or for Gemini its name."""
    content = message.get("content")
    if type(content) is list and "role" in message:
        if len(message) == 2:
            return [
                block.get("id" if kind == "tool_use" else "tool_use_id")
                for block in content
                if (kind := block["type"]) == "tool_use" or kind == "tool_result"
            ]
    elif "role" not in message and "call_id" in message:
        return [message["call_id"]]
    elif "tool_calls" in message and message["role"] == "assistant":
        return [call["id"] for call in message["tool_calls"]]
    elif "tool_call_id" in message and message["role"] == "tool":
        return [message["tool_call_id"]]
    elif gemini.is_content(message):
        return [
            body["name"] for p in message["parts"] if (body := gemini.call_of(p) or gemini.response_of(p))
        ]
    return [part.id for part in read(message).parts if isinstance(part, Call | Result)]


def missing_result(call: Call) -> Message:
    """A message that stands for the result of a call that got none, in the call's format."""
    source = call.source
    if "type" not in source:
        return gemini.result_for(call, NO_RESULT)
    if source["type"] == "tool_use":
        return anthropic.result_for(call, NO_RESULT)
    is_chat = "function" in source or "custom" in source
    return chat.result_for(call, NO_RESULT) if is_chat else responses.result_for(call, NO_RESULT)


def text_part(message: Message, text: str) -> Message:
    """A part with this text, of the type that the message's format has."""
    if gemini.is_content(message):
        return {"text": text}
    if chat.is_foreign(message) and responses.takes(message):
        return responses.text_part(text, message["role"])
    return chat.text_part(text)


def with_results_as_text(message: Message, positions: list[int]) -> Message:
    """A copy in which the results at these positions, which have no call, are plain text after the others."""
    copy: Message = clone(message)
    results = read(copy).results
    field = "parts" if gemini.is_content(copy) else "content"
    orphans = [results[position] for position in positions]
    texts = [text_part(copy, f"[tool result] {words(result.parts)}") for result in orphans]
    copy[field] = [part for part in copy[field] if not any(part is r.source for r in orphans)] + texts
    return copy


def as_chat(message: Message) -> Message:
    """A system message of any format, in the form in which instructions are put together."""
    if chat.takes(message):
        return message
    return next(iter(chat.write(read(message))), chat.text_message("system", ""))
