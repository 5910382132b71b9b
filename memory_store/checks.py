"""Checks on what callers pass in. Each refusal names the place and the cause."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from memory_store.errors import InvalidInput

MAX_MESSAGE_BYTES = 8 << 20

MAX_APPEND_BYTES = 32 << 20

MAX_APPEND_MESSAGES = 1000

MAX_METADATA_BYTES = 64 << 10
MAX_DEPTH = 64

MAX_ID_LENGTH = 256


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


def check_redact(redact: object) -> Callable[[str], str]:
    """The function, with a check of each result."""
    if not callable(redact):
        raise InvalidInput(f"redact must be a function from text to text, not {type(redact).__name__}")

    def checked(text: str) -> str:
        if not isinstance(result := redact(text), str):
            raise InvalidInput(f"redact must return text, not {type(result).__name__}; nothing was stored")
        return result

    return checked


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
