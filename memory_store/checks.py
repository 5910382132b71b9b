"""Checks on what callers pass in. Each refusal names the place and the cause."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from memory_store.errors import InvalidInput
from memory_store.json_size import is_small

MAX_MESSAGE_BYTES = 8 << 20

MAX_APPEND_BYTES = 32 << 20

MAX_APPEND_MESSAGES = 1000

MAX_APPEND_STRUCTURE = 500_000
"""Lists, objects and fields."""

MAX_METADATA_BYTES = 64 << 10

MAX_DEPTH = 64

MAX_ID_LENGTH = 256


def check_id(value: object, name: str) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_ID_LENGTH:
        got = f"{len(value):,}" if isinstance(value, str) else type(value).__name__
        raise InvalidInput(f"{name} must be a string of 1 to {MAX_ID_LENGTH} characters, not {got}")
    return value


def check_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(f"{name} must be True or False, not {type(value).__name__}")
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


def quoted(value: object) -> str:
    """The start of a value, for an error's message."""
    value = value[:40] if isinstance(value, str) else value
    return ascii(value)[:40] if is_small(value) else type(value).__name__


def plain(value: object, place: str) -> Any:
    """A copy of the value in JSON's types. An SDK object gives the fields that were set on it."""
    return _plain(value, [place])


def _plain(value: object, path: list[Any]) -> Any:
    """`path` is the place, then the keys and indexes that lead to the value."""
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, (int, float)):
        if value.bit_length() > 14_000 if isinstance(value, int) else not math.isfinite(value):
            raise InvalidInput(f"{_place(path)}: JSON can't hold this number")
        return value
    if len(path) > MAX_DEPTH:
        raise InvalidInput(f"{_place(path)[:80]}…: nested more than {MAX_DEPTH} deep")
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if isinstance(value, (list, tuple)):
        path.append(0)
        copy: Any = []
        for index, item in enumerate(value):
            path[-1] = index
            copy.append(_plain(item, path))
    elif isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InvalidInput(f"{_place(path)}: keys must be strings")
        path.append("")
        copy = {}
        for key, item in value.items():
            path[-1] = key
            copy[key] = _plain(item, path)
    else:
        raise InvalidInput(f"{_place(path)}: {type(value).__name__} is not a JSON value")
    path.pop()
    return copy


def _place(path: list[Any]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{ascii(step[:40])[1:-1]}" for step in path[1:])
    return f"{path[0]}{''.join(steps)}"
