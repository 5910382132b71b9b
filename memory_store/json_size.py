"""How large a value or a text is as JSON, found without writing or parsing it."""

from collections.abc import Iterable, Mapping
from sys import maxsize
from typing import Any, NamedTuple

from pydantic import BaseModel

SMALL = 16_384
"""Bytes up to which any work on a value is quicker than handing it to a thread."""
_DEEPEST = 100
_OTHER_BYTES = bytes(set(range(256)) - set(b'"[{:'))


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


def has_more_structure(text: bytes | bytearray, most: int) -> bool:
    """Whether a JSON text has more than `most` lists, objects and fields.

    Parsing is no way to find out: 30 MB of empty lists would take seconds, and most of a gigabyte.
    """
    if len(text) <= most or sum(map(text.count, (b"[", b"{", b":"))) <= most:
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(None, _OTHER_BYTES).replace(b'""', b"")
    # Every other piece is outside the strings, and with no "" left, each of those holds a mark.
    return sum(map(len, marks.split(b'"', 2 * most + 4)[::2])) > most
