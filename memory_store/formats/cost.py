"""What a sendable message costs, in tokens."""

import json
from collections.abc import Callable
from typing import Any

from memory_store.formats.blocks import is_server_result
from memory_store.formats.content import Message
from memory_store.formats.media_cost import media_price
from memory_store.formats.openai import call_fields, is_simple
from memory_store.formats.parts import (
    Call,
    Media,
    Other,
    Part,
    Reasoning,
    Result,
    Text,
    Turn,
    is_opaque,
    string,
    without,
)
from memory_store.formats.registry import reader_of
from memory_store.tokens import count, count_again

FRAMING = 4
"""Tokens around each message, its role included, and around each tool call and result."""

REPLY_PRIMING = 3
"""Tokens that open the model's reply, once in a context."""

_ENCRYPTED_CHARACTERS_A_TOKEN = 6
"""For the pages that Anthropic's web search returns. Base64 has four characters for three bytes."""

_PART_FIELDS = frozenset(
    [
        *("type", "text", "refusal", "annotations", "logprobs"),
        *("id", "name", "input", "function", "custom", "tool_use_id", "content"),
        *("source", "data", "image_url", "file_data", "file_url", "base64", "url", "detail"),
    ]
)
"""Fields of a part that are counted as its text, its call or its media, or that no model is shown."""

Counter = Callable[[str, str], int]


def cost_of(message: Message, encoding: str, counter: Counter = count) -> int:
    """Tokens of the content, name, calls, ids, fields that we don't know, and framing."""
    if is_simple(message):
        name = message.get("name")
        return (
            FRAMING + counter(message["content"], encoding) + (1 + count_again(name, encoding) if name else 0)
        )
    reader = reader_of(message)
    turn = reader.read(message)
    total = 0 if all(type(part) is Result for part in turn.parts) and turn.parts else FRAMING
    total += sum(part_cost(part, turn, encoding, counter) for part in turn.parts)
    for field, value in reader.other_fields(message).items():
        if field != "name":
            total += json_cost({field: value}, encoding)
        elif value:
            total += 1 + count(value, encoding)
    return total


def part_cost(part: Part, turn: Turn, encoding: str, counter: Counter = count) -> int:
    if isinstance(part, Reasoning):
        return FRAMING
    if isinstance(part, Other):
        is_page = is_server_result(part.label)
        return (
            json_cost(part.source, encoding)
            + is_page * _encrypted(part.source) // _ENCRYPTED_CHARACTERS_A_TOKEN
        )
    if isinstance(part, Text):
        total = counter(part.text, encoding)
    elif isinstance(part, Media):
        total = 2 * FRAMING if part.is_text else media_price(part)
        total += sum(counter(text.text, encoding) for text in part.texts)
        total += count(part.name, encoding) if part.name else 0
    elif isinstance(part, Call):
        given = part.arguments
        arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        total = FRAMING + count(part.id, encoding) + count(part.name, encoding) + counter(arguments, encoding)
        if isinstance(body := part.source.get(call_fields(part.source)[0]), dict):
            total += json_cost(without(body, "name", "arguments", "input"), encoding)
    else:
        total = (
            FRAMING
            + 1
            + count(part.id, encoding)
            + (FRAMING + count(part.name, encoding) if part.name else 0)
        )
        total += sum(part_cost(inner, turn, encoding, counter) for inner in part.parts)
    return total + json_cost(unknown_part_fields(part, turn), encoding)


def unknown_part_fields(part: Part, turn: Turn) -> Message:
    source = part.source
    if source is turn.source or "type" not in source:
        return {}
    return {
        name: value for name, value in source.items() if name not in _PART_FIELDS and name != source["type"]
    }


def json_cost(fields: Message, encoding: str) -> int:
    shown = fields and _without_opaque({name: value for name, value in fields.items() if value is not None})
    return count_again(json.dumps(shown, ensure_ascii=False), encoding) if shown else 0


def _without_opaque(value: Any) -> Any:
    """What holds nothing opaque is shared: each copy of a large value lengthens the collector's pauses."""
    if not holds_opaque(value):
        return value
    if isinstance(value, dict):
        return {name: _without_opaque(item) for name, item in value.items() if not is_opaque(name, item)}
    return [_without_opaque(item) for item in value]


def holds_opaque(value: Any) -> bool:
    if isinstance(value, dict):
        return any(is_opaque(name, item) or holds_opaque(item) for name, item in value.items())
    return isinstance(value, list) and any(map(holds_opaque, value))


def _encrypted(value: Any) -> int:
    if isinstance(value, dict):
        return len(string(value, "encrypted_content")) + sum(map(_encrypted, value.values()))
    return sum(map(_encrypted, value)) if isinstance(value, list) else 0
