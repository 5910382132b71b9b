"""What a sendable chat message costs in tokens, and which parts of it can be cut or left out."""

import json
from collections.abc import Callable
from typing import Any

from memory_store.formats.content import Message
from memory_store.formats.openai_chat import MEDIA, call_fields, part_text
from memory_store.tokens import count

FRAMING = 4
"""Tokens around each message, its role included, and around each tool call."""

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


def stub(result: Message, seq: int) -> Message:
    """What stands for an old tool result."""
    text = f"[result shortened: message {seq}]"
    return {"role": "tool", "tool_call_id": result["tool_call_id"], "content": text}


def text_slots(message: Message) -> tuple[Message, list[tuple[Message, str]]]:
    """A copy of the message, and the places in it that hold text that can be cut."""
    copy = dict(message)
    slots: list[tuple[Message, str]] = []
    if isinstance(copy.get("content"), str):
        slots.append((copy, "content"))
    elif copy.get("content"):
        copy["content"] = [dict(part) for part in copy["content"]]
        slots += [(part, "text") for part in copy["content"] if part["type"] == "text"]
    if "tool_calls" in copy:
        copy["tool_calls"] = [dict(call) for call in copy["tool_calls"]]
        for call in copy["tool_calls"]:
            body, argument = call_fields(call)
            call[body] = dict(call[body])
            slots.append((call[body], argument))
    return copy, slots


def drop_a_part(message: Message, seq: int, encoding: str) -> Message | None:
    """The message without its costliest parts that can't be cut, or None if it has none."""
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    whole = sorted((part_cost(p, encoding), i) for i, p in enumerate(parts) if p["type"] != "text")
    other = {k: cost_of({k: v}, encoding) for k, v in message.items() if k not in _ESSENTIAL}
    costliest = max(other, key=other.__getitem__, default=None)
    if costliest is not None and (not whole or other[costliest] > whole[-1][0]):
        marker = f"[{costliest[:40]} left out: message {seq} shortened]"
        rest = {name: value for name, value in message.items() if name != costliest}
        if parts:
            return {**rest, "content": [*parts, {"type": "text", "text": marker}]}
        return {**rest, "content": f"{content}\n{marker}" if content else marker}
    if not whole:
        return None
    # An eighth at a time, so that a message of thousands of parts takes dozens of passes.
    dropped = {index for _, index in whole[-1 - len(whole) // 8 :]}
    kept = [
        {"type": "text", "text": f"{part_text(part)} [left out: message {seq} shortened]"}
        if index in dropped
        else part
        for index, part in enumerate(parts)
    ]
    return {**message, "content": kept}


_ESSENTIAL = ("role", "content", "name", "tool_calls", "tool_call_id")


def bare_form(message: Message) -> Message:
    """Only what the endpoint requires of the message, with its content as one text."""
    bare: Message = {name: message[name] for name in ("role", "content", "tool_call_id") if name in message}
    if isinstance(bare.get("content"), list):
        bare["content"] = "\n".join(map(part_text, bare["content"]))
    for call in message.get("tool_calls", ()):
        body, argument = call_fields(call)
        kept = {"name": call[body]["name"], argument: call[body][argument]}
        bare.setdefault("tool_calls", []).append({"id": call["id"], "type": body, body: kept})
    return bare
