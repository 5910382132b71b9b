"""Finding the conversations in a file, whichever way it lays them out."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import IO, Any

from memory_worker.transfer.readers import agent_logs, apps, doubts, export, logs, surroundings
from memory_worker.transfer.readers.fields import SESSION_KEYS, Reading, fold, identifier
from memory_worker.transfer.readers.messages import Line, is_item, is_message, to_entries, to_line
from memory_worker.transfer.readers.model import (
    READABLE,
    BadFile,
    Conversation,
    FileEntry,
    Placed,
    Row,
    describe,
    within,
)
from memory_worker.transfer.readers.source import values_in
from memory_worker.transfer.readers.spool import Spool

_MESSAGE_LISTS = ("messages", "conversations", "conversation")
_FIRST_VALUES = 50
"""How many lines may pass before an agent's log has its first message."""


def conversations_in(source: str | os.PathLike[str] | IO[bytes], reading: Reading) -> Iterator[Conversation]:
    """One conversation at a time. The file is only known to be sound once all were taken."""
    has_any = False
    for conversation in _Layout(reading).read(values_in(source, reading)):
        has_any = has_any or conversation.is_export or bool(conversation.entries)
        if not conversation.is_export:
            if not conversation.entries:
                reading.remark(
                    "no messages", conversation.place, "conversations like this one have no messages"
                )
            doubts.remark_on(conversation.entries, reading)
            keep = Spool if isinstance(conversation.entries, Spool) else list
            conversation.entries = keep(surroundings.finished(conversation.entries, reading))
        yield conversation
    if not has_any:
        raise BadFile(
            "",
            " ".join(
                ["holds no messages." if reading.remarks else "holds no messages", *reading.remarks.values()]
            ),
        )
    for what, name in reading.fields.items():
        if name and what not in reading.found:
            raise BadFile("", f"has no field {name!r}, which --field names as its {what}")


class _Layout:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def read(self, values: Iterator[Placed]) -> Iterator[Conversation]:
        reading, head = self._reading, _first_lines(values)
        values = chain(head, values)
        if (logged := agent_logs.messages_of(head, values, reading)) is not None:
            if lines := Spool(to_line(*each, reading) for each in logged):
                yield from logs.conversations_of("", lines, reading)
            return
        first = head[0][1] if head else None
        is_step = isinstance(first, dict) and is_item(first, reading) and not self._list_key(first)
        if self._is_message(first) or (is_step and any(self._is_message(value) for _, value in head[:2])):
            lines = Spool(to_line(*each, reading) for each in values)
            yield from logs.conversations_of("", lines, reading)
            return
        for place, value in [("", first)] if len(head) == 1 else values:
            items = self._wrapped(place, value) or value
            if not isinstance(items, list | Spool):
                yield from self._conversation(place, items)
            elif any(map(self._is_message, items)):
                found = (to_line(*each, reading) for each in _numbered(place, "message", items))
                yield from logs.conversations_of(
                    place, (list if isinstance(items, list) else Spool)(found), reading
                )
            else:
                for each in _numbered(place, "conversation", items):
                    yield from self._conversation(*each)

    def _is_message(self, value: Any) -> bool:
        return is_message(value, self._reading) and self._list_key(value) is None

    def _lines(self, place: str, values: list[Any]) -> list[Line]:
        return [to_line(*each, self._reading) for each in _numbered(place, "message", values)]

    def _list_key(self, value: object) -> str | None:
        """Where a conversation has its messages. If only one array holds any, its name doesn't matter."""
        if not isinstance(value, dict):
            return None
        keys = [key for key in _MESSAGE_LISTS if isinstance(value.get(key), list)][:1]
        if not (keys or "role" in value or "from" in value):
            lists = {key: item for key, item in value.items() if isinstance(item, list)}
            keys = [key for key, item in lists.items() if any(map(self._is_message, item))]
        return keys[0] if len(keys) == 1 else None

    def _wrapped(self, place: str, value: object) -> list[Any] | None:
        """The conversations of an object that only wraps them, such as {"user_id": ..., "data": [...]}."""
        if not isinstance(value, dict) or apps.is_export(value):
            return None
        lists = [item for item in value.values() if isinstance(item, list) and item]
        found = [each for each in lists if self._is_conversation(each[0])]
        if len(found) != 1 or any(any(map(self._is_message, each)) for each in lists):
            return None
        value = self._reading.with_paths(value)
        logs.owner_of([Line(place, value)], self._reading)
        owner = {key: value[key] for key in self._reading.keys(value, "user_id")}
        return [owner | each if isinstance(each, dict) else each for each in found[0]]

    def _is_conversation(self, value: object) -> bool:
        return isinstance(value, dict) and bool(
            apps.is_export(value) or apps.has_history(value) or self._list_key(value)
        )

    def _opened(self, value: Row) -> Row:
        """Open WebUI has the messages a level down, and so has a log of requests."""
        inner = [key for key, item in value.items() if self._list_key(item)]
        if len(inner) != 1 or self._list_key(value) or self._is_message(value):
            return value
        opened: Row = value[inner[0]] | {key: item for key, item in value.items() if key != inner[0]}
        return opened

    def _conversation(self, place: str, value: Any) -> Iterator[Conversation]:
        reading = self._reading
        if isinstance(value, list):
            value = {"messages": value}
        elif isinstance(value, dict) and apps.is_export(value):
            value = apps.plain(place, value, reading)
            if not value["messages"]:
                reading.remark("empty", place, "conversations with no text, like this one, are left out")
                return
        elif isinstance(value, dict):
            value = apps.with_history(place, value, reading) if apps.has_history(value) else value
            value = reading.with_paths(self._opened(reading.with_paths(value)))
        if (key := self._list_key(value)) is None:
            expected = 'a conversation (with an array of "messages" or "conversations")'
            if self._is_message(value):
                raise BadFile(place, f"expected {expected} like those before it, found a single message")
            cause = f'expected a message (with a "role") or {expected}, found {describe(value)}'
            raise BadFile(place, f"{cause}. {READABLE}")

        name = identifier(place, value, [*SESSION_KEYS, "id"])
        conversation = Conversation(place=place or "conversation 1", id=name, entries=[])
        if export.is_export(value):
            conversation.user_id, conversation.is_export = identifier(place, value, ["user_id"]), True
            rows = _numbered(place, "message", value[key])
            conversation.entries = [FileEntry(place=where, message=row) for where, row in rows]
            export.restore(conversation, value, place)
            yield conversation
            return

        lines, whole = self._lines(place, value[key]), Line(conversation.place, value)
        if name is None or "session_id" in reading.fields:
            ids = [] if "session_id" in reading.fields else [k for k in value if fold(k) in ("id", "uuid")]
            conversation.id = identifier(place, value, [*reading.keys(value, "session_id"), *ids])
        if conversation.id is None and (sessions := logs.sessions_of(lines, reading)[0]):
            if len(sessions) > 1:  # a flat log, inside an object
                owner = logs.owner_of([whole], reading)
                for each in logs.conversations_of(place, lines, reading):
                    yield replace(each, user_id=each.user_id or owner, id_is_guessed=True)
                return
            (conversation.id,) = sessions
        conversation.id_is_guessed = name is None and conversation.id is not None
        for line in (whole, *lines):
            reading.remark_unused(line.place, line.row, "session_id", conversation.id)
        has_owner = identifier(place, value, reading.keys(value, "user_id"))
        conversation.user_id = logs.owner_of([whole, *lines], reading, strict=not has_owner)
        entries = conversation.entries = list(to_entries(lines, reading))
        surroundings.add(place, {k: item for k, item in value.items() if k != key}, entries, reading)
        yield conversation


def _first_lines(values: Iterator[Placed]) -> list[Placed]:
    """Two values; and more while they are typed records, with which an agent's log may start."""
    head = list(islice(values, 2))
    while 1 < len(head) < _FIRST_VALUES and all(isinstance(v, dict) and "type" in v for _, v in head[-2:]):
        if (value := next(values, None)) is None:
            break
        head.append(value)
    return head


def _numbered(place: str, noun: str, values: Iterable[Any]) -> Iterator[Placed]:
    return ((within(place, f"{noun} {number}"), value) for number, value in enumerate(values, 1))
