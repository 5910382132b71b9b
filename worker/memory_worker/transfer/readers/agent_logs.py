"""The session logs of Claude Code and Codex, where the messages stand among the programs' own records."""

from collections.abc import Iterable, Iterator
from typing import Any

from memory_store.service import recognize
from memory_worker.transfer.readers.fields import Reading
from memory_worker.transfer.readers.model import Placed, Row

_NOT_SAID = ("isSidechain", "isMeta", "isCompactSummary")
"""Claude Code's marks for a subagent's messages, its own reminders, and a summary of earlier lines."""


def messages_of(head: list[Placed], values: Iterable[Placed], reading: Reading) -> Iterator[Placed] | None:
    """The rows that are messages. None unless the first values show that this is such a log."""
    if any(_is_claude_codes(value) for _, value in head):
        return _claude_code(values, reading)
    if any(_codex_kind(value) in ("session_meta", "response_item") for _, value in head):
        return _codex(values, reading)
    return None


def _is_claude_codes(value: Any) -> bool:
    match value:
        case {"type": "user" | "assistant", "uuid": _, "message": {"role": _}}:
            return True
    return False


def _codex_kind(value: Any) -> str | None:
    match value:
        case {"type": str(kind), "payload": dict()}:
            return kind
    return None


def _claude_code(values: Iterable[Placed], reading: Reading) -> Iterator[Placed]:
    """Each block of a reply has a line of its own, so those are joined."""
    last: Placed | None = None
    for place, value in values:
        if not _is_claude_codes(value) or any(map(value.get, _NOT_SAID)):
            _skip(place, "Claude Code's own records and its subagents' messages", reading)
            continue
        row = {key: item for key, item in value.items() if key not in ("type", "message", "toolUseResult")}
        row |= value["message"]
        if last and _is_same_reply(last[1], row):
            last[1]["content"] = last[1]["content"] + row["content"]
            continue
        if last:
            yield last
        last = place, row
    if last:
        yield last


def _is_same_reply(one: Row, other: Row) -> bool:
    has_blocks = all(isinstance(row.get("content"), list) for row in (one, other))
    return has_blocks and "id" in one and one["id"] == other.get("id")


def _codex(values: Iterable[Placed], reading: Reading) -> Iterator[Placed]:
    """Its events repeat the items, so only the items are read."""
    session: Row = {}
    for place, value in values:
        kind = _codex_kind(value)
        if kind == "session_meta":
            session = session or {"session_id": value["payload"].get("id")}
        if kind == "response_item" and ("role" in value["payload"] or recognize(value["payload"])):
            yield place, value["payload"] | session | {"timestamp": value.get("timestamp")}
        else:
            _skip(place, "Codex's own records", reading)


def _skip(place: str, what: str, reading: Reading) -> None:
    reading.remark("records", place, f"{what}, like this line, are left out")
