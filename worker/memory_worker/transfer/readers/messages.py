"""Parting each row of a conversation into the message, its time, and the log's own fields."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from memory_store.service import OPTIONAL_FIELDS, fields_in, recognize, vercel_parts
from memory_worker.transfer.readers import langchain, sharegpt, vercel
from memory_worker.transfer.readers.fields import Reading, fold
from memory_worker.transfer.readers.model import (
    READABLE,
    BadFile,
    FileEntry,
    Row,
    describe,
    tool_call,
    unpack,
)

_FOR_THE_MODEL = {fold(name): name for name in OPTIONAL_FIELDS}
_ENVELOPES = ("message", "messagedata", "history", "payload", "content")


class Line(NamedTuple):
    """A message of the file. In `row` its fields and the log's are side by side."""

    place: str
    row: Row


def is_message(value: object, reading: Reading) -> bool:
    try:
        return isinstance(value, dict) and _is_said(_opened(value, reading), reading)
    except (AttributeError, KeyError, TypeError):  # a faulty one, which `to_line` reports
        return True


def is_item(row: Row, reading: Reading) -> bool:
    """An item of the Responses API has no role, and only its type tells it from a log's events."""
    kind = row.get("type")
    if not isinstance(kind, str) or not ("_" in kind or recognize({"type": kind})):
        return False
    return "role" not in row and not any(isinstance(row[key], str) for key in reading.keys(row, "content"))


def to_line(place: str, value: Any, reading: Reading) -> Line:
    with _faults(place):
        row = _opened(value, reading) if isinstance(value, dict) else {}
    if not (_is_said(row, reading) or is_item(row, reading)):
        raise BadFile(
            place, f'expected a message (with a "role" or a "from"), found {describe(value)}. {READABLE}'
        )
    return Line(place, row)


def to_entries(lines: Iterable[Line], reading: Reading) -> Iterator[FileEntry]:
    return _with_call_ids(sharegpt.to_entries(turn for line in lines for turn in _turns(line, reading)))


def _turns(line: Line, reading: Reading) -> list[FileEntry]:
    place, row = line
    if exchange := reading.exchange(row):
        return _question_and_answer(place, row, exchange, reading)
    with _faults(place):
        parts = vercel_parts(row)
        return [
            _entry(place, each, reading) for each in (vercel.plain(place, row, parts) if parts else [row])
        ]


def _question_and_answer(place: str, row: Row, keys: tuple[str, str], reading: Reading) -> list[FileEntry]:
    at, own = reading.time(place, row), {key: value for key, value in row.items() if key not in keys}
    for key in reading.keys(own, "question") if "question" not in reading.fields else ():
        if own[key] and fold(key) != "user":
            text = f"{keys[0]!r} is read as the question, and {key!r} goes to the metadata"
            reading.remark(f"question {key}", place, f"{text}; to change that, give --field question={key}")
    return [
        FileEntry(
            place=place,
            message={"role": role, "content": str(row[key])},
            at=at,
            metadata=dict(own) or None,
            dated_by_metadata=at is not None,
        )
        for role, key in zip(("user", "assistant"), keys, strict=True)
        if row[key] is not None and str(row[key]).strip()
    ]


@contextmanager
def _faults(place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise BadFile(place, f"a part or a call of the message has no {error.args[0]!r}") from error
    except (AttributeError, TypeError) as error:
        cause = (
            "the message's parts or calls have a fault: expected an array of objects, with text as strings"
        )
        raise BadFile(place, cause) from error


def _opened(row: Row, reading: Reading) -> Row:
    """A table of messages often has each one whole in one column, as an object or as JSON."""
    row = reading.with_paths(row)
    if (
        "role" not in row
        and "from" not in row
        and not langchain.kind_of(row)
        and "role" not in reading.fields
    ):
        for key in row:
            inner = unpack(row[key]) if fold(key) in _ENVELOPES else None
            if isinstance(inner, dict) and _stands_alone(inner):
                row = {name: value for name, value in row.items() if name != key} | inner
                break
    if (kind := langchain.kind_of(row)) and not reading.keys(row, "role"):
        row = langchain.plain(row, kind)
    elif reading.role(row.get("type")) and not reading.keys(row, "role") and reading.keys(row, "content"):
        row = {"role" if key == "type" else key: value for key, value in row.items()}
    if isinstance(row.get("parts"), str):
        row = row | {"parts": unpack(row["parts"])}
    return reading.with_paths(row)


def _stands_alone(row: Row) -> bool:
    is_step = "type" in row and ("call_id" in row or row["type"] == "reasoning")
    return is_step or "role" in row or _has_parts(row) or bool(langchain.kind_of(row))


def _is_said(row: Row, reading: Reading) -> bool:
    if "role" in row or "from" in row or _has_parts(row):
        return True
    return bool((reading.keys(row, "role") and reading.keys(row, "content")) or reading.exchange(row))


def _has_parts(row: Row) -> bool:
    """Whether the row is a provider's message that has `parts` in the place of `content`."""
    found = recognize(row) if "parts" in row else None
    return found is not None and found.parts_field == "parts"


def _entry(place: str, row: Row, reading: Reading) -> FileEntry:
    at, own = reading.time(place, row), dict(row)
    if turn := sharegpt.as_turn(row, reading):
        return FileEntry(place=place, message=turn, at=at, dated_by_metadata=at is not None)
    message: Row
    provider = recognize(row)
    if provider and _has_parts(row):
        message = {}
        if reading.keys(row, "role") and row.get("role", True):
            role = _role(place, own, reading)
            message["role"] = provider.reply_role if role == "assistant" else role
        message["parts"] = [
            provider.text_part(part, "") if isinstance(part, str) else part for part in own.pop("parts")
        ]
    elif not _is_said(row, reading) or (provider and "role" in row):
        if not provider:
            text = f"the type {row['type']!r:.60} is stored as an item of the Responses API, having no role"
            reading.remark("item", place, text)
        logged = {key for what in ("session_id", "user_id", "at") for key in reading.keys(row, what)}
        message = {key: own.pop(key) for key in row if key not in logged and key != "metadata"}
    else:
        message = _chat_message(place, own, reading)
    if isinstance(inner := own.get("metadata"), dict) and own.keys().isdisjoint(inner):
        own |= own.pop("metadata")
    return FileEntry(
        place=place, message=message, at=at, metadata=own or None, dated_by_metadata=at is not None
    )


def _role(place: str, own: Row, reading: Reading) -> str:
    keys = reading.keys(own, "role")
    for key in keys:
        if role := reading.role(own[key]):
            # What an option maps may be a speaker's name, which the metadata keeps.
            if str(own[key]).strip().casefold() not in reading.roles:
                del own[key]
            return role
    got = f"{own[keys[0]]!r:.60}" if keys else "nothing"
    cause = f"role: expected one of system, developer, user, assistant, tool, got {got}"
    raise BadFile(
        place, f"{cause}; map it with --role NAME=user, or name another field with --field role=NAME"
    )


def _chat_message(place: str, own: Row, reading: Reading) -> Row:
    """Takes out of `own` what a provider would be sent."""
    shape, message = describe(own), dict[str, Any](role=_role(place, own, reading))
    if texts := reading.keys(own, "content"):
        message["content"] = own.pop(next((key for key in texts if own[key]), texts[0]))
    for key, value in list(own.items()):
        if (name := _FOR_THE_MODEL.get(fold(key))) and value != "":
            message[name] = unpack(own.pop(key)) if name in ("tool_calls", "function_call") else own.pop(key)
    message |= {key: own.pop(key) for key in fields_in(own | message) if key in own}
    if not texts and own and message.keys() <= {"role", "name"}:
        cause = f"no text in {shape}; name its field with --field content=NAME"
        if message["role"] not in ("assistant", "tool"):
            raise BadFile(place, cause)
        reading.remark("no text", place, cause)
    return message


def _with_call_ids(entries: Iterable[FileEntry]) -> Iterator[FileEntry]:
    """Calls without ids, as OpenAI's older ones and Ollama's, get them by position, and results in order."""
    waiting: list[str] = []
    for number, entry in enumerate(entries, 1):
        if "parts" in entry.message or "role" not in entry.message:
            yield entry
            continue
        message = entry.message = dict(entry.message)
        if isinstance(message.get("function_call"), dict) and not message.get("tool_calls"):
            message["tool_calls"] = [message.pop("function_call")]
        if message.get("tool_calls") and isinstance(message["tool_calls"], list):
            with _faults(entry.place):
                calls = [
                    _whole(call, f"call_{number}_{n}") for n, call in enumerate(message["tool_calls"], 1)
                ]
            message["tool_calls"], waiting = calls, [call["id"] for call in calls]
        elif message["role"] in ("function", "tool"):
            call_id = message.get("tool_call_id") or (waiting[0] if waiting else f"call_{number}_missing")
            message |= {"role": "tool", "tool_call_id": call_id}
            waiting = [each for each in waiting if each != call_id]
        elif message["role"] == "user":
            waiting = []
        yield entry


def _whole(call: Row, spare_id: str) -> Row:
    function = call.get("function", call)
    if call.get("id") and (
        "custom" in call or (function is not call and isinstance(function.get("arguments"), str))
    ):
        return call
    return tool_call(
        call.get("id") or spare_id, function["name"], function.get("arguments", function.get("args"))
    )
