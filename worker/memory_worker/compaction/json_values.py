"""Finding exact values in the JSON of tool calls and results, where keys are the labels."""

import json
import re
from collections.abc import Iterator

from memory_store.codec import printable
from memory_store.text import clip
from memory_worker.compaction.source_code import without_source
from memory_worker.compaction.text_values import Value, kind_of, values_in

_SHORT = 60
"""Characters up to which a string is one value. A longer one is searched as text."""
_LONGEST_PASSAGE = 300
_DEEPEST = 12
_VAGUE_KEYS = ("id", "name", "value", "code", "number", "key", "text")
_ID_KEY = re.compile(r"(?:^|[_ -])(?i:id|no|number|code|sku|key|ref|token)s?$|[a-z]I[dD]s?$|[号码]$")


def fields_in(text: str, tool: str) -> Iterator[Value]:
    """The values of JSON, or else of plain text."""
    try:
        # Numbers stay text, so that 19.90 is carried as it was written.
        parsed = json.loads(text, parse_int=_Number, parse_float=_Number, strict=False)
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict | list):
        yield from _walk(parsed, tool, _DEEPEST)
    else:
        yield from values_in(text)


class _Number(str):
    """A number, as it was written."""


def _walk(node: object, label: str, depth: int) -> Iterator[Value]:
    if isinstance(node, str):
        yield from _leaf(node, label)
    elif isinstance(node, list) and depth:
        for item in node:
            yield from _walk(item, label, depth - 1)
    elif isinstance(node, dict) and depth:
        plain = []
        for raw, item in node.items():
            key = _clean(raw[:_SHORT])
            keyed = len(raw) <= _SHORT and kind_of(key) == "identifier" and bool(re.search(r"\d{3}|@", key))
            if keyed:
                yield Value("identifier", label, key)
            inner = label if keyed or key in _VAGUE_KEYS else key
            yield from _walk(item, inner or key, depth - 1)
            if isinstance(item, bool) or (isinstance(item, str) and item and without_source(item) == item):
                plain.append(
                    f"{key}={clip(_clean(item[:400]), 100) if isinstance(item, str) else json.dumps(item)}"
                )
        if plain:
            yield Value("passage", label, clip(", ".join(plain[:40]), _LONGEST_PASSAGE))


def _leaf(raw: str, label: str) -> Iterator[Value]:
    raw = raw if isinstance(raw, _Number) else without_source(raw)
    text = _clean(raw) if len(raw) <= _SHORT else ""
    if text and _ID_KEY.search(label) and text.count(" ") < 2:
        yield Value("identifier", label, text)
    elif isinstance(raw, _Number):
        return  # it means little without its neighbours, and the object's passage has it
    elif text and text.count(" ") < 3:
        yield Value(kind_of(text), label, text)
    else:
        yield from (value._replace(label=value.label or label) for value in values_in(printable(raw)))


def _clean(text: str) -> str:
    """JSON escapes can spell what no endpoint takes."""
    return " ".join(printable(text).split())
