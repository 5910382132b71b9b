"""The rows of a CSV file."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from memory_worker.transfer.readers.fields import Reading, fold
from memory_worker.transfer.readers.model import READABLE, BadFile, Placed, unpack

_JSON_COLUMNS = ("toolcalls", "functioncall", "metadata", "messages", "conversation", "conversations")
_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")
"""As pandas writes the ids of a column with gaps."""
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
"""As a spreadsheet saves a long number. Different users' ids then come out the same."""
_NULLS = ("", "NULL", "null", "\\N", "NaN", "nan", "None")
"""As databases write them. An owner named "NULL" would join all anonymous users' memory."""


def rows_of(head: list[str], rest: Iterator[str], reading: Reading) -> Iterator[Placed]:
    """`head` has the first lines, since a title may stand above the header."""
    csv.field_size_limit(1 << 30)
    reading.strict = True
    skipped, delimiter, header = _header(head, reading)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise BadFile(f"line {skipped + 1}", f"two columns are named {twice[0]!r}")
    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    texts = reading.exchange(dict.fromkeys(names)) or reading.keys(dict.fromkeys(names), "content")
    lines = islice(chain(head, rest), skipped + 1, None)
    spaced = f"{delimiter} " in head[skipped]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    place = f"line {skipped + 2}"
    try:
        for cells in rows:
            bare = [cell.strip() for cell in cells]
            if any(bare) and bare != header:
                if any(bare[len(names) :]) or any(header[len(cells) :]):
                    raise BadFile(place, f"the row has {len(cells)} cells, and the header {len(names)}")
                row = {
                    name: cell if name in texts else unpack(value) if fold(name) in _JSON_COLUMNS else value
                    for name, cell, value in zip(names, cells, bare, strict=False)
                    if name in texts or value not in _NULLS
                }
                for key in (*reading.keys(row, "session_id"), *reading.keys(row, "user_id")):
                    row[key] = _WHOLE_NUMBER.sub(r"\1", str(row[key]))
                    if _ROUNDED.fullmatch(row[key]):
                        cause = f"{key!r} is {row[key]}, an id that a spreadsheet has rounded"
                        raise BadFile(place, f"{cause}; export the column again as text")
                yield place, row
            place = f"line {skipped + 2 + rows.line_num}"
    except csv.Error as error:
        raise BadFile(place, f"not valid CSV: {error}") from error


def _header(head: list[str], reading: Reading) -> tuple[int, str, list[str]]:
    """The first line that names the most of our fields: its index, its delimiter and its names."""

    def known(header: list[str]) -> int:
        names = dict.fromkeys(header)
        found = sum(bool(reading.keys(names, what)) for what in ("session_id", "role", "content", "at"))
        return found + 2 * bool(reading.exchange(names))

    candidates = [
        (index, delimiter, [name.strip() for name in names])
        for index, line in enumerate(head)
        for delimiter in ",;\t|"
        for names in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    ]
    best = max(candidates, key=lambda each: (known(each[2]), any(fold(n) in _JSON_COLUMNS for n in each[2])))
    if len(best[2]) < 2 or not (known(best[2]) or any(fold(name) in _JSON_COLUMNS for name in best[2])):
        found = f"found text that starts {''.join(head).strip()[:120]!r}"
        raise BadFile(
            "", f"neither JSON, nor CSV with a column each for role and content: {found}. {READABLE}"
        )
    return best
