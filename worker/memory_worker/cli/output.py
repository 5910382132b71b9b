"""Printing. Users' text goes through `plain` or `json_line`, so that a terminal can't act on it."""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

# Control characters but tab and newline, halves of surrogate pairs, and marks that reorder a line.
_ACTIVE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """The text with what a terminal would act on written as an escape, such as `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n").replace("\t", "\\t")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def when(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds")


def say(text: str) -> None:
    """Tell the person something, on standard error so that it stays out of piped data."""
    print(plain(text), file=sys.stderr, flush=True)


def json_line(value: object, indent: int | None = None) -> bytes:
    """JSON in UTF-8. It takes dataclasses, pydantic models and datetimes too."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, default=_as_json)
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode() + b"\n"


def print_json(value: object) -> None:
    sys.stdout.buffer.write(json_line(value, 2 if sys.stdout.isatty() else None))


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    """Aligned columns that are never cut or wrapped, so that an id can be copied."""
    from rich.cells import cell_len

    lines = [[_cell(value) for value in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def print_message(heading: str, message: dict[str, Any]) -> None:
    """A message, indented so that its text can't pass for a heading."""
    from memory_store.formats import content_of

    content = content_of(message)
    speaker = f"{content.role} {content.speaker}".rstrip()
    print(one_line(f"{heading}  {speaker}".lstrip()))
    print_indented(content.whole)


def print_indented(text: str) -> None:
    for line in plain(text).split("\n"):
        print(f"    {line}".rstrip())


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return when(value)
    return "-" if value is None else one_line(f"{value:,}" if type(value) is int else str(value))


def _as_json(value: Any) -> object:
    from pydantic import BaseModel
    from pydantic_core import to_jsonable_python

    if isinstance(value, datetime):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # A timedelta goes as pydantic writes it, which is how a policy reads it back.
    return value.model_dump() if isinstance(value, BaseModel) else to_jsonable_python(value)
