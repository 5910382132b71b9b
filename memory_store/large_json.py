"""JSON that may be large, handled in steps.

A call into C holds the interpreter's lock until it returns, so even from a thread it stops the event loop.
These functions do a little at a time. Call them in a thread, unless the value `is_small`.
"""

import io
import json
import re
from collections.abc import Callable, Iterable, Mapping
from sys import maxsize
from typing import Any, NamedTuple

from pydantic import BaseModel

SMALL = 16_384
"""Bytes up to which any work on a value is quicker than handing it to a thread."""
AT_ONCE = 256 << 10
"""Bytes that one call into C may take."""
_LEAST_SLICE = 256
_DEEPEST = 100
_decode = json.JSONDecoder().raw_decode
_SPACE = re.compile(r"[ \t\n\r]*")


class Extent(NamedTuple):
    """Lower bounds."""

    size: int
    """Bytes of JSON."""
    values: int
    structure: int
    """Lists, objects and fields. They cost far more than their bytes, above all in the garbage collector."""


def measure(
    value: object, most: int = maxsize, *, most_values: int = maxsize, most_structure: int = maxsize
) -> Extent:
    """It goes level by level and stops past any limit, so a long list is never walked."""
    size = values = structure = 0
    level: list[Iterable[object]] = [(value,)]
    for _ in range(_DEEPEST):
        deeper: list[Iterable[object]] = []
        for items in level:
            for item in items:
                if isinstance(item, (str, bytes)):
                    size += len(item)
                elif isinstance(item, int):
                    size += item.bit_length() >> 2
                elif isinstance(item, float) or item is None:
                    size += 2
                elif isinstance(item, (list, tuple)):
                    size, values, structure = size + 2 * len(item), values + len(item), structure + 1
                    deeper.append(item)
                elif (fields := _fields(item)) is not None:
                    size, values = size + 4 * len(fields), values + len(fields)
                    structure += 1 + len(fields)
                    deeper += (fields, fields.values())
                if size > most or values > most_values or structure > most_structure:
                    return Extent(size, values, structure)
        if not (level := deeper):
            break
    return Extent(size, values, structure)


def _fields(item: object) -> Mapping[Any, Any] | None:
    if isinstance(item, (dict, Mapping)):
        return item
    if isinstance(item, BaseModel):
        given = item.model_fields_set
        return {name: value for name, value in item if name in given}
    return None


def is_small(value: object, most: int = SMALL) -> bool:
    return measure(value, most).size <= most


def write(value: object, **options: Any) -> str:
    """`json.dumps`."""
    if is_small(value, AT_ONCE):
        return json.dumps(value, **options)
    return write_in_steps(value, **options)


def write_in_steps(value: object, **options: Any) -> str:
    text = io.StringIO()
    text.writelines(json.JSONEncoder(**options).iterencode(value))
    return text.getvalue()


def parse(text: str, opened: Callable[[int], None] = lambda structure: None) -> Any:
    """`json.loads`. Of a large text, `opened` is told each step's `structure`, and may raise to end it."""
    if len(text) <= AT_ONCE:
        return json.loads(text)
    value, end = _value(text, 0, AT_ONCE, opened)
    if _skip(text, end) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return value


def _value(text: str, at: int, step: int, opened: Callable[[int], None]) -> tuple[Any, int]:
    """The value that starts here, and where it ends."""
    at = _skip(text, at)
    if not text.startswith(("[", "{"), at):
        return _decode(text, at)
    opened(1)
    opener, closer = "[]" if text[at] == "[" else "{}"
    whole: Any = [] if opener == "[" else {}
    at = _skip(text, at + 1)
    if text.startswith(closer, at):
        return whole, at + 1
    singly_until = 0
    while True:
        if at >= singly_until and (run := _run(text, at, step, opener, closer, opened)):
            items, at = run
            step = min(2 * step, AT_ONCE)
        else:
            singly_until = at + step if at >= singly_until else singly_until
            # A smaller step within, or each level of nesting would read the same text again.
            items, at = _one(text, at, max(step // 2, _LEAST_SLICE), opener, opened)
        (whole.extend if opener == "[" else whole.update)(items)
        at = _skip(text, at)
        if text.startswith(closer, at):
            return whole, at + 1
        if not text.startswith(",", at):
            raise json.JSONDecodeError("Expecting ',' delimiter", text, at)
        at += 1


def _run(
    text: str, at: int, step: int, opener: str, closer: str, opened: Callable[[int], None]
) -> tuple[Any, int] | None:
    """The items up to the step's last comma, or up to their closer. None if that comma is inside an item."""
    piece = text[at : max(text.rfind(",", at, at + step), at)]
    try:
        items, end = _decode(f"{opener}{piece}{closer}")
    except ValueError:
        return None
    if not items:
        return None
    is_flat = opener == "[" and text.find("[", at, at + end) < 0 and text.find("{", at, at + end) < 0
    opened(0 if is_flat else measure(items, len(text)).structure - 1)
    return items, at + end - 2


def _one(text: str, at: int, step: int, opener: str, opened: Callable[[int], None]) -> tuple[Any, int]:
    if opener == "[":
        item, at = _value(text, at, step, opened)
        return [item], at
    if not text.startswith('"', at := _skip(text, at)):
        raise json.JSONDecodeError("Expecting property name enclosed in double quotes", text, at)
    name, at = _decode(text, at)
    if not text.startswith(":", at := _skip(text, at)):
        raise json.JSONDecodeError("Expecting ':' delimiter", text, at)
    opened(1)
    item, at = _value(text, at + 1, step, opened)
    return {name: item}, at


def _skip(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at
