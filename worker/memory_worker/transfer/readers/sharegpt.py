"""Turning ShareGPT turns, {"from": ..., "value": ...}, into OpenAI chat messages."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from memory_worker.transfer.readers.fields import Reading
from memory_worker.transfer.readers.model import BadFile, FileEntry, Row, as_text, unpack

_CALL = "function_call"
_SPEAKERS = {
    "user": ("human", "user"),
    "assistant": ("gpt", "assistant", "chatgpt", "ai", "bot", "model", "bing", "bard"),
    "system": ("system",),
    "developer": ("developer",),
    _CALL: ("function_call", "function-call", "tool_call"),
    "tool": ("observation", "tool", "function", "function_response", "function-response", "tool_response"),
}
_ROLES = {speaker: role for role, speakers in _SPEAKERS.items() for speaker in speakers}
_OPENAI_FIELDS = ("name", "tool_calls", "tool_call_id")


def to_entries(turns: Iterable[FileEntry]) -> Iterator[FileEntry]:
    """Convert the turns of one conversation. A provider's message stays as it is.

    ShareGPT has no call ids. They are made from positions, so a file always gives the same messages.
    """
    held: list[FileEntry] = []
    unanswered: list[str] = []
    marked = ((turn, _role(turn.place, turn.message) if _is_turn(turn.message) else None) for turn in turns)
    end = (FileEntry(message={}), None)
    for index, ((turn, role), (_, next_role)) in enumerate(pairwise(chain(marked, [end]))):
        entry = turn if role is None else _entry(turn, role, index)
        calls = entry.message.get("tool_calls")
        if role == "tool":
            held += _results(entry, unanswered, index, is_last=next_role != "tool")
        elif calls and held and _can_join(held[-1], entry):
            # Calls with no result between them are parallel, which OpenAI writes as one message.
            held[-1].message["tool_calls"] += calls
            unanswered += _ids(calls)
        else:
            if calls or role == "user":
                unanswered = _ids(calls)
            held.append(entry)
        if not role == next_role == _CALL:
            yield from held
            held = []


def as_turn(row: Row, reading: Reading) -> Row | None:
    """The row with "from" and "value", if it is a turn. Some data sets call these "role" and "content"."""
    if row.get("role") in (_CALL, "observation") and "content" in row and row["role"] not in reading.roles:
        return {{"role": "from", "content": "value"}.get(key, key): item for key, item in row.items()}
    if not _is_turn(row) or "role" in reading.fields or ("value" not in row and reading.keys(row, "content")):
        return None
    return row | {"from": reading.role(row["from"]) or row["from"]}


def _is_turn(row: Row) -> bool:
    return "from" in row and "role" not in row


def _role(place: str, turn: dict[str, Any]) -> str:
    role = _ROLES.get(str(turn["from"]).strip().lower())
    if role is None:
        known = "human, gpt, system, function_call or observation"
        raise BadFile(
            place, f'"from" is {turn["from"]!r:.60}; expected {known}, or map it with --role NAME=user'
        )
    if "value" not in turn:
        raise BadFile(place, 'the message has a "from" but no "value"')
    return role


def _entry(entry: FileEntry, role: str, index: int) -> FileEntry:
    turn, value = entry.message, entry.message["value"]
    message: dict[str, Any]
    if role != _CALL:
        message = {"role": role, "content": as_text(value) if role == "tool" else value}
    elif calls := _calls(value, index):
        message = {"role": "assistant", "content": None, "tool_calls": calls}
    else:
        # A malformed call is still what the model said.
        message = {"role": "assistant", "content": as_text(value)}
    message |= {key: turn[key] for key in _OPENAI_FIELDS if turn.get(key) and key not in message}
    rest = {key: item for key, item in turn.items() if key not in ("from", "value", *_OPENAI_FIELDS)}
    return replace(entry, message=message, metadata=rest or None)


def _calls(value: object, index: int) -> list[dict[str, Any]] | None:
    given = unpack(value)
    calls = []
    for number, call in enumerate(given if isinstance(given, list) else [given], 1):
        if not isinstance(call, dict):
            return None
        rest = dict(call)
        nested = rest.pop("function", None)
        function = dict(nested) if isinstance(nested, dict) else rest
        name = function.pop("name", None)
        if not name or not isinstance(name, str):
            return None
        arguments = function.pop("arguments" if "arguments" in function else "parameters", None)
        named = {"name": name, "arguments": "{}" if arguments is None else as_text(arguments)}
        if function is not rest:
            named |= function
        calls.append({"id": f"call_{index + 1}_{number}", "type": "function", "function": named, **rest})
    return calls


def _can_join(earlier: FileEntry, later: FileEntry) -> bool:
    same_name = earlier.message.get("name") == later.message.get("name")
    return "tool_calls" in earlier.message and same_name and earlier.metadata == later.metadata


def _results(entry: FileEntry, unanswered: list[str], index: int, *, is_last: bool) -> list[FileEntry]:
    """The tool messages of one observation, taking the calls they answer off `unanswered`."""
    if own_id := entry.message.get("tool_call_id"):
        if own_id in unanswered:
            unanswered.remove(own_id)
        return [entry]
    contents = [entry.message["content"]]
    # One observation may answer several calls, with an array of as many results.
    if is_last and len(unanswered) > 1:
        parts = unpack(contents[0])
        if isinstance(parts, list) and len(parts) == len(unanswered):
            contents = [as_text(part) for part in parts]
    results = []
    for content in contents:
        # With no call to answer, the result is kept under an id that no call has.
        call_id = unanswered.pop(0) if unanswered else f"call_{index + 1}_missing"
        message = {**entry.message, "content": content, "tool_call_id": call_id}
        results.append(replace(entry, message=message))
    return results


def _ids(calls: object) -> list[str]:
    if not isinstance(calls, list):
        return []
    return [call["id"] for call in calls if isinstance(call, dict) and "id" in call]
