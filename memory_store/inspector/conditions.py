"""A session's metadata as people read and type it: `status=open`, `priority=2`, `ticket="42"`.

The inspector and the command line share this. Whatever they show can be typed in again as a filter.
"""

import json
from typing import Any

from memory_store.codec import dumps
from memory_store.errors import InvalidInput


def parse_condition(text: str) -> dict[str, Any]:
    """KEY=VALUE, whose value is JSON if it can be and else text; or a JSON object, for any keys."""
    if isinstance(whole := _value(text), dict):
        return whole
    key, equals, value = text.partition("=")
    if not equals or key.startswith("{"):
        raise InvalidInput("a filter on metadata must be KEY=VALUE, such as status=open, or a JSON object")
    return {key.strip(): _value(value.strip())}


def written(key: str, value: object) -> str:
    """The shortest text that `parse_condition` reads as this key and value."""
    if "=" in key or key.startswith("{") or not _is_plain(key):
        return dumps({key: value})
    is_bare = isinstance(value, str) and _is_plain(value) and _value(value) == value
    return f"{key}={value if is_bare else dumps(value)}"


def _is_plain(text: str) -> bool:
    return bool(text) and text.isprintable() and text == text.strip()


def _value(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
