"""Changing the text of a message, and nothing that a provider checks."""

import json
from collections.abc import Callable
from typing import Any

from memory_store.codec import dumps
from memory_store.formats.content import Message

Rewrite = Callable[[str], str]

_NOT_TEXT = frozenset(
    "role type id call_id tool_call_id tool_use_id name status phase detail format media_type "  # noqa: SIM905
    "mime_type mimeType data file_data file_id signature thought_signature thoughtSignature "
    "encrypted_content".split()
)
_TOOL_DATA = frozenset({"input", "args", "response"})
"""Objects whose keys are a tool's own, so that none of them can be passed over."""


def with_prefix(message: Message, prefix: str) -> Message:
    content = message.get("content") or ""
    joined = prefix + content if isinstance(content, str) else [{"type": "text", "text": prefix}, *content]
    return {**message, "content": joined}


def rewritten(value: Any, rewrite: Rewrite) -> Any:
    """A copy of a message with every text rewritten, unknown fields too. Ids and media stay."""
    if isinstance(value, str):
        return value if value.startswith("data:") and ";base64," in value[:200] else _text(value, rewrite)
    if isinstance(value, list):
        return [rewritten(item, rewrite) for item in value]
    if not isinstance(value, dict):
        return value
    copy = dict(value)
    for key, item in value.items():
        if key in _TOOL_DATA and isinstance(item, dict):
            copy[key] = rewritten_data(item, rewrite)
        elif key not in _NOT_TEXT or not isinstance(item, str):
            copy[key] = rewritten(item, rewrite)
    return copy


def rewritten_data(value: Any, rewrite: Rewrite) -> Any:
    """Any JSON value. It is rewritten as one text, so that a key can tell what its value is."""
    changed = _parsed(rewrite(dumps(value)))
    return changed if isinstance(changed, type(value)) else _each_value(value, rewrite)


def _text(text: str, rewrite: Rewrite) -> str:
    """JSON, as in a call's arguments, stays valid."""
    changed = rewrite(text)
    if changed != text and isinstance(data := _parsed(text), dict | list) and _parsed(changed) is None:
        return dumps(_each_value(data, rewrite))
    return changed


def _each_value(value: Any, rewrite: Rewrite) -> Any:
    if isinstance(value, dict):
        return {key: _each_value(item, rewrite) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_value(item, rewrite) for item in value]
    if value is None or isinstance(value, bool):
        return value
    return value if (changed := rewrite(str(value))) == str(value) else changed


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
