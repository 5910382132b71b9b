"""Finding exact values in the JSON of tool calls and results. Each stays with the record that it is in.

A record is an object, and is named by its id: `order_id=A-58213`. A list or an object inside it is one field,
written as a table, so that no cell is shown without its row: `items[sku price]=AB-1 19.90, AB-2 5.00`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from memory_store.codec import printable
from memory_store.formats.outcome import has_failed
from memory_worker.compaction.noise import without_noise
from memory_worker.compaction.output_values import lines_in
from memory_worker.compaction.source_code import without_source
from memory_worker.compaction.text_values import Kind, Value, kind_of

_LONGEST_CELL = 120
"""A longer string is searched as text."""
_LONGEST_TABLE = 600
_MOST_ROWS = 8
_MOST_ITEMS = 20
_LEAST_INDEX = 3
_LEAST_SAVED = 2
"""Columns that the short form of a table must leave out to be worth having."""
_DEEPEST = 12
_ID_KEY = re.compile(r"(?:^|[_ .-])(?i:id|no|number|sku)s?$|[a-z]I[dD]s?$|号$")
_BLANK = re.compile(r"\s*")

_Row = dict[str, str]


class _Number(str):
    """A number as it was written, so that 19.90 doesn't become 19.9."""


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number, strict=False)


def fields_in(text: str, tool: str, *, is_call: bool = False) -> Iterator[Value]:
    """The values of JSON, or else of plain output.

    What a call asks for may never happen, so its record names the tool, as that of a failure does.
    """
    label = f"{tool} (failed)".strip() if not is_call and has_failed(text) else tool
    if documents := _documents(text):
        yield from _records(documents, label, _DEEPEST, is_labelled=is_call or label != tool)
    else:
        yield from lines_in(text, label)


def _documents(text: str) -> list[Any]:
    """One message may hold several results."""
    found, place, text = [], 0, text.strip()
    while place < len(text):
        if text[place] not in "[{":
            return []
        try:
            document, end = _DECODER.raw_decode(text, place)
        except (ValueError, RecursionError):
            return []
        found.append(document)
        place = blank.end() if (blank := _BLANK.match(text, end)) else end
    return found


def _records(items: Sequence[Any], label: str, depth: int, *, is_labelled: bool) -> Iterator[Value]:
    """The values of items that stand side by side. Objects that no field tells apart are kept whole."""
    items = list(_flattened(items, depth))
    namesakes: dict[tuple[tuple[str, str], ...], list[dict[str, Any]]] = {}
    for item in items:
        if isinstance(item, dict):
            namesakes.setdefault(tuple(_head(_cells(item), label).items()), []).append(item)
    for named, (item, *others) in namesakes.items():
        head, cells = dict(named), _cells(item)
        if any(other != item for other in others):
            yield from _whole([cells, *map(_cells, others)], label, has_id=bool(_ids(head)))
            continue
        stands_alone = not is_labelled and all(_ID_KEY.search(key) and key.lower() != "id" for key in head)
        name = " ".join(filter(None, ["" if head and stands_alone else label, _pairs(head, " ")]))
        for key in _ids(head):
            yield Value("identifier", key if key.lower() != "id" else f"{label} {key}".strip(), head[key])
        if head and len(item) == len(head) and not _ids(head):
            yield Value("passage", label, _pairs(head, " "))
        name = name.replace(": ", ":") or "result"
        # Without an id, the fields tell together what the record is, as a search's arguments do.
        bound = {} if _ids(head) else {key: cell for key, cell in cells.items() if key not in head}
        if bound:
            kinds = {kind_of(cell.strip("[]").partition(",")[0]) for cell in bound.values()}
            kind: Kind = "identifier" if "identifier" in kinds else "date" if "date" in kinds else "word"
            first, _, rest = _pairs(bound, "; ").partition("=")
            yield Value(kind, first, rest, name)
        for key, inner in item.items():
            if _key(key) not in head and _key(key) not in bound:
                yield from _field(name, _key(key), inner, depth - 1, is_named=bool(head))
    for item in items:
        if isinstance(item, str) and not isinstance(item, _Number):
            if (cell := _cell(item)) and kind_of(cell) == "identifier":
                yield Value("identifier", label, cell)
            else:
                yield from lines_in(printable(item), label)


def _whole(rows: list[_Row], label: str, *, has_id: bool) -> Iterator[Value]:
    """Objects of one name. A few with one id are one value, since any of them alone would pass for all."""
    rows = list({tuple(row.items()): row for row in rows if row}.values())
    if has_id and 1 < len(rows) <= _MOST_ROWS:
        shared = {key: cell for key, cell in rows[0].items() if all(row.get(key) == cell for row in rows)}
        rests = (_pairs({key: row[key] for key in row if key not in shared}, ", ") for row in rows)
        text = f"{_pairs(shared, ', ')}, in {len(rows)} rows: {' | '.join(rest or '-' for rest in rests)}"
        if len(text) <= _LONGEST_TABLE:
            yield Value("line", label, text)
            return
    yield from (Value("line" if _ids(row) else "passage", label, _pairs(row, ", ")) for row in rows)


def _field(record: str, key: str, node: Any, depth: int, *, is_named: bool) -> Iterator[Value]:
    if cell := _cell(node):
        kind = _kind(key, node[0] if isinstance(node, list) else node)
        is_index = kind == "identifier" and isinstance(node, list) and len(node) >= _LEAST_INDEX
        yield Value("index" if is_index else kind, key, cell, record)
    elif isinstance(node, str):
        yield from lines_in(printable(node), f"{record} {key}")
    elif isinstance(node, dict | list) and depth > 0:
        items = _items(node)
        is_wrapped = not is_named and isinstance(node, dict) and items == [node] and _ids(_cells(node))
        if not is_wrapped and (tables := _tables(record, key, items)):
            yield from tables
        else:
            yield from _records(items, f"{record} {key}" if is_named else key, depth, is_labelled=True)


def _tables(record: str, key: str, items: list[Any]) -> list[Value]:
    """The items as one field, if they are a few flat objects; and ahead of it, just their ids and dates.

    That short form is only for rows that it tells apart: two payments by one card need their amounts.
    """
    if not 0 < len(items) <= _MOST_ROWS or not all(
        isinstance(each, dict) and _is_flat(each) for each in items
    ):
        return []
    rows = [_cells(item) for item in items]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    ids = {column for row in rows for column in _ids(row)}
    dates = {column for row in rows for column, cell in row.items() if kind_of(cell) == "date"}

    def table(kind: Kind, shown: list[str]) -> Value:
        between = " | " if any(" " in row.get(column, "") for row in rows for column in shown) else " "
        lines = (between.join(row.get(column, "-") for column in shown) for row in rows)
        return Value(kind, f"{key}[{' '.join(shown)}]", ", ".join(lines), record)

    brief = [column for column in columns if column in ids | dates]
    distinct = len({tuple(map(row.get, brief)) for row in rows})
    kind: Kind = "index" if len(brief) == 1 and distinct >= _LEAST_INDEX else "identifier"
    if not ids:
        found = [table("date" if dates else "word", columns)]
    elif distinct == len(rows) and len(columns) - len(brief) >= _LEAST_SAVED:
        found = [table(kind, brief), table("passage", columns)]
    else:
        found = [table(kind, columns)]
    return found if columns and len(found[-1].text) <= _LONGEST_TABLE else []


def _items(node: dict[str, Any] | list[Any]) -> list[Any]:
    """The objects in a list, or in an object whose keys are their ids; or else the object itself."""
    if isinstance(node, list):
        return node
    if not all(kind_of(key[:_LONGEST_CELL]) == "identifier" and re.search(r"\d{3}|@", key) for key in node):
        return [node]
    rows = ((key, item if isinstance(item, dict) else {"value": item}) for key, item in node.items())
    return [row if key in row.values() else {"key": key} | row for key, row in rows]


def _flattened(items: Sequence[Any], depth: int) -> Iterator[Any]:
    for item in items:
        if isinstance(item, list):
            yield from _flattened(item, depth - 1) if depth > 0 else ()
        else:
            yield from _items(item) if isinstance(item, dict) else [item]


def _is_flat(item: dict[str, Any]) -> bool:
    """Whether a row can hold all that the object says."""
    return all(not inner or _cell(inner) for inner in item.values())


def _head(cells: _Row, label: str) -> _Row:
    """The fields that name a record: its own id, or else all of its ids, or else its first field."""
    ids = [key for key in _ids(cells) if not cells[key].startswith("[")]
    keyed = [key for key in ids if _ID_KEY.search(key)]
    own = [key for key in keyed if _ID_KEY.sub("", key).lower() in label.lower().rpartition(" ")[2]]
    plain = [key for key, cell in cells.items() if not cell.startswith("[")]
    return {key: cells[key] for key in own[:1] or keyed[:3] or ids[:1] or plain[:1]}


def _ids(cells: _Row) -> list[str]:
    """A plain number is an id only where its key says so."""
    return [
        key
        for key, cell in cells.items()
        if (_ID_KEY.search(key) and cell.count(" ") < 2)
        or (kind_of(cell) == "identifier" and not cell.isdigit())
    ]


def _kind(key: str, node: Any) -> Kind:
    if _ID_KEY.search(key):
        return "identifier"
    return kind_of(_cell(node)) if isinstance(node, str) and not isinstance(node, _Number) else "word"


def _cells(item: dict[str, Any]) -> _Row:
    return {_key(key): cell for key, inner in item.items() if (cell := _cell(inner))}


def _cell(node: Any) -> str:
    """A short value, or a short list of them, as text. Anything else gives none."""
    if isinstance(node, bool):
        return json.dumps(node)
    if isinstance(node, list) and len(node) <= _MOST_ITEMS:
        cells = ["" if isinstance(item, list) else _cell(item) for item in node]
        return f"[{', '.join(cells)}]" if cells and all(cells) else ""
    if not isinstance(node, str) or len(node) > _LONGEST_CELL:
        return ""
    is_plain = "\n" not in node.strip() and without_source(without_noise(node)) == node
    return _clean(node) if is_plain else ""


def _pairs(cells: _Row, between: str) -> str:
    return between.join(f"{key}={cell}" for key, cell in list(cells.items())[:_MOST_ITEMS])


def _key(key: str) -> str:
    return re.sub(r"[=\[\] ]", "_", _clean(key[:_LONGEST_CELL]))


def _clean(text: str) -> str:
    """JSON escapes can spell what no endpoint takes."""
    return " ".join(printable(text).split())
