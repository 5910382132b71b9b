"""What a sendable message costs, in tokens."""

import json
from collections.abc import Callable
from typing import Any

from memory_store.formats import Message
from memory_store.formats.openai_chat import MEDIA, call_fields
from memory_store.tokens import count

FRAMING = 4
"""Tokens around each message, its role included, and around each tool call."""

REPLY_PRIMING = 3
"""Tokens that open the model's reply, once in a context."""

_LOW_DETAIL_IMAGE = 85

_LARGEST_IMAGE = 85 + 8 * 170

_UNKNOWN_LENGTH = 1500

_AUDIO_TOKENS_A_SECOND = 10


Counter = Callable[[str, str], int]


def cost_of(message: Message, encoding: str, counter: Counter = count) -> int:
    """Tokens of the content, name, calls, ids, fields that we don't know, and framing."""
    total = FRAMING
    for field, value in message.items():
        if field == "role" or value is None:
            continue
        if field == "content" and isinstance(value, str):
            total += counter(value, encoding)
        elif field == "content":
            total += sum(part_cost(part, encoding, counter) for part in value)
        elif field == "tool_calls":
            total += sum(_call_cost(call, encoding) for call in value)
        elif field in ("name", "tool_call_id") and isinstance(value, str):
            total += 1 + count(value, encoding)
        else:
            total += _other_fields({field: value}, (), encoding)
    return total


def part_cost(part: Message, encoding: str, counter: Counter = count) -> int:
    kind = part["type"]
    if kind == "text":
        return counter(part["text"], encoding) + _other_fields(part, ("type", "text"), encoding)
    if kind in MEDIA:
        payload = ("type", kind, "source", "data", "image_url", "file_data", "base64", "url")
        return _media_price(MEDIA[kind], part.get(kind)) + _other_fields(part, payload, encoding)
    return _other_fields(part, (), encoding)


def _media_price(medium: str, body: Any) -> int:
    body = body if isinstance(body, dict) else {}
    if medium == "image":
        return _LOW_DETAIL_IMAGE if body.get("detail") == "low" else _LARGEST_IMAGE
    if medium == "audio" and isinstance(body.get("data"), str):
        # Low bit rates (16 kHz mono PCM; 64 kbit/s otherwise), so the length errs on the long side.
        bytes_a_second = 32_000 if body.get("format") == "wav" else 8_000
        return (len(body["data"]) * 3 // 4 // bytes_a_second + 1) * _AUDIO_TOKENS_A_SECOND
    return _UNKNOWN_LENGTH


def _call_cost(call: Message, encoding: str) -> int:
    body, argument = call_fields(call)
    return (
        FRAMING
        + sum(count(text, encoding) for text in (call["id"], call[body]["name"], call[body][argument]))
        + _other_fields(call, ("id", "type", body), encoding)
        + _other_fields(call[body], ("name", argument), encoding)
    )


def _other_fields(fields: Message, known: tuple[str, ...], encoding: str) -> int:
    other = {name: value for name, value in fields.items() if name not in known}
    return count(json.dumps(other, ensure_ascii=False), encoding) if other else 0
