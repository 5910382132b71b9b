"""Changing the text of a message, and nothing that a provider checks."""

import json
from collections.abc import Callable
from typing import Any

from memory_store.codec import dumps
from memory_store.formats.blocks import THINKING
from memory_store.formats.content import ASSISTANT, USER, Message
from memory_store.formats.message import kind_of, read
from memory_store.formats.parts import Call, clone, is_opaque, string, words
from memory_store.formats.registry import FORMATS, format_of, reader_of

Rewrite = Callable[[str], str]

_NOT_TEXT = frozenset(
    "role type id call_id tool_call_id tool_use_id name status phase detail format media_type "  # noqa: SIM905
    "mime_type mimeType file_data file_id base64 approval_request_id tool_id container_id fingerprint".split()
)
_TOOL_DATA = frozenset({"input", "args", "response"})
"""Objects whose keys are a tool's own, so that none of them can be passed over."""


def takes_prefix(message: Message) -> bool:
    """Whether this is a user's or assistant's message that can have text ahead of its own."""
    return bool(reader_of(message).parts_field) and kind_of(message) in (USER, ASSISTANT)


def with_prefix(message: Message, prefix: str) -> Message:
    """The message with text ahead of its own, though not ahead of its thinking."""
    field = reader_of(message).parts_field
    content = message.get(field) or ("" if field == "content" else [])
    if isinstance(content, str):
        return {**message, field: prefix + content}
    at = next((index for index, part in enumerate(content) if part.get("type") not in THINKING), len(content))
    return {**message, field: [*content[:at], _text_part(message, prefix), *content[at:]]}


def with_speaker(message: Message, label: str) -> Message:
    """A user's message under this name, or behind it as text if its format has no place for a name."""
    if format_of(message).takes_speakers:
        return {**message, "name": label}
    if not takes_prefix(message):
        return message
    return with_prefix({field: value for field, value in message.items() if field != "name"}, f"[{label}] ")


def with_results_as_text(message: Message, positions: list[int]) -> Message:
    """A copy in which the results at these positions, which have no call, are plain text after the others."""
    copy: Message = clone(message)
    results, field = read(copy).results, reader_of(copy).parts_field
    orphans = [results[position] for position in positions]
    texts = [_text_part(copy, f"[tool result] {words(result.parts)}") for result in orphans]
    copy[field] = [part for part in copy[field] if not any(part is r.source for r in orphans)] + texts
    return copy


def missing_result(call: Call) -> Message:
    """A message that stands for the result of a call that got none, in the call's format."""
    return FORMATS[call.format].result_for(call, "[no result was recorded for this call]")


def _text_part(message: Message, text: str) -> Message:
    return format_of(message).text_part(text, message.get("role", ""))


def rewritten(value: Any, rewrite: Rewrite) -> Any:
    """A copy of a message with every text rewritten, unknown fields too. Ids and media stay.

    Claude's signed text can't be changed. If a rewrite would change it, it is left out with its signature.
    """
    if isinstance(value, str):
        return value if value.startswith("data:") and ";base64," in value[:200] else _text(value, rewrite)
    if isinstance(value, list):
        items = [rewritten(item, rewrite) for item in value]
        if any(_is_signed(old) and old != new for old, new in zip(value, items, strict=True)):
            return [item for item in items if not _is_signed(item)]
        return items
    if not isinstance(value, dict):
        return value
    copy = dict(value)
    for key, item in value.items():
        if key in _TOOL_DATA and isinstance(item, dict):
            copy[key] = rewritten_data(item, rewrite)
        elif not isinstance(item, str) or _is_text(value, key):
            copy[key] = rewritten(item, rewrite)
    return copy


def _is_text(holder: Message, key: str) -> bool:
    if key in ("data", "result"):  # a text document's data, and a generated image
        return (
            holder.get("type") == "text" if key == "data" else holder.get("type") != "image_generation_call"
        )
    return key not in _NOT_TEXT and not is_opaque(key, holder[key])


def _is_signed(block: object) -> bool:
    kind = string(block, "type")
    return kind in THINKING or (kind == "compaction" and bool(string(block, "signature")))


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
