"""The values of a file: JSON, JSON Lines, the rows of CSV, or the conversations.json of a zip."""

import codecs
import io
import json
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import ijson

from memory_worker.transfer.readers.fields import Reading
from memory_worker.transfer.readers.model import READABLE, BadFile, Placed
from memory_worker.transfer.readers.spool import Spool
from memory_worker.transfer.readers.table import rows_of

_BLANK = re.compile(r"\s*")
_IN_ZIP = re.compile(r"(.*/)?conversations(-\d+)?\.json")
_TITLE_LINES = 10
_LARGE = 4 << 20
"""Bytes from which a file that is one array is read an item at a time."""
_BINARY = {b"\x1f\x8b": "gzip, which must be unpacked first", b"PAR1": "Parquet", b"SQLite f": "SQLite"}


class _Unfinished(BadFile):
    """The text ends inside a value."""


def values_in(source: str | os.PathLike[str] | IO[bytes], reading: Reading) -> Iterator[Placed]:
    try:
        with ExitStack() as stack:
            file = (
                stack.enter_context(Path(source).open("rb"))
                if isinstance(source, str | os.PathLike)
                else source
            )
            if not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
            yield from _values(file, reading)
    except OSError as error:
        raise BadFile("", f"can't be read: {error.strerror}") from error


def _values(file: IO[bytes], reading: Reading) -> Iterator[Placed]:
    start, size = file.read(1024), file.seek(0, os.SEEK_END)
    file.seek(0)
    if start.startswith(b"PK\x03\x04"):
        yield from _zipped(file, reading)
        return
    if kind := next((kind for mark, kind in _BINARY.items() if start.startswith(mark)), None):
        raise BadFile("", f"found {kind}. {READABLE}")
    encoding = reading.encoding or json.detect_encoding(start)
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    if size >= _LARGE and (items := _items(file, start, encoding)) is not None:
        yield "", items
        return
    lines = _lines(io.TextIOWrapper(file, encoding, newline=""))
    head = list(islice(lines, _TITLE_LINES))
    is_json = next((line.lstrip()[0] for line in head if line.strip()), "{") in "[{"
    yield from _json_lines(chain(head, lines)) if is_json else rows_of(head, lines, reading)


def _items(file: IO[bytes], start: bytes, encoding: str) -> Spool[Any] | None:
    """The items of a file that is one sound array. For any other, the reader of lines names the fault."""
    try:
        if start.decode(encoding, "ignore").lstrip().startswith("["):
            # Only `read` converts, and ijson would prefer the file's own `readinto`.
            as_utf8 = SimpleNamespace(read=codecs.EncodedFile(file, "utf-8", encoding).read)
            return Spool(ijson.items(as_utf8, "item", use_float=True))
    except (ijson.JSONError, ValueError, RecursionError):
        file.seek(0)
    return None


def _zipped(file: IO[bytes], reading: Reading) -> Iterator[Placed]:
    try:
        with zipfile.ZipFile(file) as archive:
            names = sorted(filter(_IN_ZIP.fullmatch, archive.namelist()))
            if not names:
                found = f"found a zip of {archive.namelist()[:8]}, with no conversations.json"
                raise BadFile("", f"{found}. {READABLE}")
            for name in names:
                with archive.open(name) as member:
                    yield from ((name, value) for _, value in _values(member, reading))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise BadFile("", f"the zip can't be opened: {error}") from error


def _lines(text: IO[str]) -> Iterator[str]:
    count = 0
    try:
        with text:
            for line in text:
                count += 1
                yield line.removeprefix("\ufeff") if count == 1 else line
    except UnicodeDecodeError as error:
        count += error.object.count(b"\n", 0, error.start) + 1
        cause = f"not {error.encoding.upper()} text; save the file as UTF-8, or name its encoding"
        raise BadFile(f"line {count}", f"{cause}, as in --encoding gb18030 or --encoding cp1252") from error
    except UnicodeError as error:
        raise BadFile("", f"can't be read in this encoding: {error}") from error


def _json_lines(lines: Iterator[str]) -> Iterator[Placed]:
    """A line at a time, until one isn't a whole value. From there on the file is read at once."""
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            # A faulty line shows within the next few, so the rest of a large log is not read for it.
            head = [line, *islice(lines, 3)]
            with suppress(_Unfinished):
                list(_json_values("".join(head), number))
            yield from _json_values("".join(chain(head, lines)), number)
            return
        yield f"line {number}", value


def _json_values(text: str, first: int) -> Iterator[Placed]:
    """Each value, with the line it starts on. The text starts on the line `first`."""
    decoder = json.JSONDecoder()
    line, start, end = first, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line += text.count("\n", start, blank.end())
        start = blank.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if error.pos >= len(text.rstrip()):
                raise _Unfinished(f"line {line}", "the file ends inside the JSON that starts here") from error
            # A line that was cut short is only noticed on the next one.
            found = first + error.lineno - 1
            origin = f", in the value that starts on line {line}" if found != line else ""
            near = text[max(start, error.pos - 10) : error.pos + 20]
            cause = f"not valid JSON near {near!r} ({error.msg.removesuffix(' at')}){origin}"
            cause += f". {READABLE}" if found == 1 else ""
            raise BadFile(f"line {found}, column {error.colno}", cause) from error
        except RecursionError as error:
            raise BadFile(f"line {line}", "the JSON is nested too deeply") from error
        except ValueError as error:
            raise BadFile(f"line {line}", "the JSON holds a number with too many digits") from error
        yield f"line {line}", value
