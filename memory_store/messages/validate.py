"""Checks on what callers pass in. Each refusal names the place and the cause."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from memory_store.errors import InvalidInput
from memory_store.messages import Message

MAX_MESSAGE_BYTES = 8 << 20
MAX_APPEND_BYTES = 32 << 20
MAX_APPEND_MESSAGES = 1000
MAX_DEPTH = 64
MAX_ID_LENGTH = 256
ROLES = ("system", "developer", "user", "assistant", "tool")


def check_id(value: object, name: str) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_ID_LENGTH:
        got = f"{len(value):,}" if isinstance(value, str) else type(value).__name__
        raise InvalidInput(f"{name} must be a string of 1 to {MAX_ID_LENGTH} characters, not {got}")
    return value


def check_number(value: object, name: str, low: int, high: int | None = None) -> int:
    if type(value) is not int or value < low or (high is not None and value > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
        got = "" if type(value) is int else f", not {type(value).__name__}"
        raise InvalidInput(f"{name} must be an integer {span}{got}")
    return value


def check_text(value: object, name: str, limit: int) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > limit:
        raise InvalidInput(f"{name} must be a string of 1 to {limit:,} characters, not all blank")
    return value


def plain(value: object, place: str, depth: int = 1) -> Any:
    """A copy of the value in JSON's types. An SDK object gives the fields that were set on it."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int | float):
        if value.bit_length() > 14_000 if isinstance(value, int) else not math.isfinite(value):
            raise InvalidInput(f"{place}: JSON can't hold this number")
        return value
    if depth > MAX_DEPTH:
        raise InvalidInput(f"{place[:80]}…: nested more than {MAX_DEPTH} deep")
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InvalidInput(f"{place}: keys must be strings")
        return {k: plain(v, f"{place}.{ascii(k[:40])[1:-1]}", depth + 1) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, f"{place}[{index}]", depth + 1) for index, item in enumerate(value)]
    raise InvalidInput(f"{place}: {type(value).__name__} is not a JSON value")


def is_simple(message: object) -> bool:
    """Whether this is a user's or assistant's text and nothing else, as most messages are."""
    return (
        type(message) is dict
        and len(message) == 2
        and type(message.get("content")) is str
        and message.get("role") in ("user", "assistant")
    )


def check_message(given: object, place: str) -> Message:
    """The message as a plain dict, if it is an OpenAI chat message."""
    message: Message = plain(given, place)
    _expect(message, dict, place, "a message object")
    if isinstance(given, BaseModel) and "role" not in message:  # a class for each role has it as a default
        message |= given.model_dump(mode="json", include={"role"})
    role = message.get("role")
    if role not in ROLES:
        raise InvalidInput(f"{place}.role: expected one of {', '.join(ROLES)}, got {ascii(role)[:40]}")
    _check_content(message.get("content"), role, f"{place}.content")
    for field in ("name", "refusal"):
        if message.get(field) is not None:
            _expect(message[field], str, f"{place}.{field}", "a string")
    if role == "tool":
        _expect(message.get("tool_call_id"), str, f"{place}.tool_call_id", "the id of a call")
    calls = message.get("tool_calls")
    if calls is not None:
        _expect(calls, list, f"{place}.tool_calls", "a list")
        if calls and role != "assistant":
            raise InvalidInput(f"{place}.tool_calls: only an assistant message can call tools")
        for index, call in enumerate(calls):
            _check_call(call, f"{place}.tool_calls[{index}]")
    return message


def _check_content(content: Any, role: str, place: str) -> None:
    if isinstance(content, str) or (content is None and role in ("assistant", "tool")):
        return
    _expect(content, list, place, "a string or a list of parts")
    for index, part in enumerate(content):
        _expect(part, dict, f"{place}[{index}]", "a part object")
        _expect(part.get("type"), str, f"{place}[{index}].type", "a string")
        if part["type"] == "text":
            _expect(part.get("text"), str, f"{place}[{index}].text", "a string")


def _check_call(call: Any, place: str) -> None:
    _expect(call, dict, place, "a call object")
    _expect(call.get("id"), str, f"{place}.id", "a string")
    body, argument = call_fields(call)
    _expect(call.get(body), dict, f"{place}.{body}", "an object")
    _expect(call[body].get("name"), str, f"{place}.{body}.name", "a string")
    _expect(call[body].get(argument), str, f"{place}.{body}.{argument}", "a string")


def call_fields(call: Message) -> tuple[str, str]:
    """The names of a tool call's body, and of the field in it that holds the arguments."""
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")


def _expect(value: object, kind: type, place: str, wanted: str) -> None:
    if not isinstance(value, kind):
        got = "nothing" if value is None else type(value).__name__
        raise InvalidInput(f"{place}: expected {wanted}, got {got}")
