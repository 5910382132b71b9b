"""Finding the conversations in a JSON or JSON Lines file, whichever way it lays them out."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memory_worker.cli.formats import export, sharegpt
from memory_worker.cli.formats.model import BadFile, Conversation, FileEntry, describe, within

_MESSAGE_LISTS = ("messages", "conversations", "conversation")
_SESSION_KEYS = ("session_id", "conversation_id")
_BLANK = re.compile(r"\s*")

_Placed = tuple[str, Any]


def read_conversations(path: str | os.PathLike[str]) -> list[Conversation]:
    """Every conversation in a file, at least one. Raises BadFile with the path, the place and the cause."""
    try:
        return parse_conversations(Path(path).read_bytes())
    except OSError as error:
        raise BadFile(str(path), f"can't be read: {error.strerror}") from error
    except BadFile as error:
        raise BadFile(f"{path}, {error.place}" if error.place else str(path), error.cause) from error


def parse_conversations(data: bytes) -> list[Conversation]:
    """The same for a file's content, such as standard input."""
    values = list(_json_values(_decode(data)))
    if values and _is_message(values[0][1]):
        conversations = _from_loose_messages("", values)
    elif len(values) == 1:
        conversations = _from_value("", values[0][1])
    else:
        conversations = [each for place, value in values for each in _from_value(place, value)]
    if not conversations:
        raise BadFile("", "holds no messages")
    return conversations


def _decode(data: bytes) -> str:
    # What json.loads does with bytes. It can't be called itself, as it stops at a second value.
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadFile(f"line {line}", f"not {error.encoding.upper()} text; save the file as UTF-8") from error


def _json_values(text: str) -> Iterator[_Placed]:
    """One value for JSON, many for JSON Lines, each with the line it starts on."""
    decoder = json.JSONDecoder()
    line, start, end = 1, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line += text.count("\n", start, blank.end())
        start = blank.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if error.pos >= len(text.rstrip()):
                raise BadFile(f"line {line}", "the file ends inside the JSON that starts here") from error
            # A line that was cut short is only noticed on the next one.
            origin = f", in the value that starts on line {line}" if error.lineno != line else ""
            near = text[max(start, error.pos - 10) : error.pos + 20]
            cause = f"not valid JSON near {near!r} ({error.msg.removesuffix(' at')}){origin}"
            raise BadFile(f"line {error.lineno}, column {error.colno}", cause) from error
        except RecursionError as error:
            raise BadFile(f"line {line}", "the JSON is nested too deeply") from error
        except ValueError as error:
            raise BadFile(f"line {line}", "the JSON holds a number with too many digits") from error
        yield f"line {line}", value


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and ("role" in value or "from" in value) and _list_key(value) is None


def _is_roleless(value: object) -> bool:
    """A Responses item or a Gemini content. Too many other things look like one to find messages by it."""
    return isinstance(value, dict) and ("type" in value or "parts" in value)


def _list_key(value: dict[str, Any]) -> str | None:
    return next((key for key in _MESSAGE_LISTS if isinstance(value.get(key), list)), None)


def _only_list(value: dict[str, Any]) -> str | None:
    """Logs call their messages anything. Where only one array holds any, there is no doubt."""
    keys = [key for key, item in value.items() if isinstance(item, list) and any(map(_is_message, item))]
    return keys[0] if len(keys) == 1 and not _is_message(value) else None


def _wrapped(value: object) -> list[Any] | None:
    """The conversations of an object that only wraps them, such as {"data": [...]}."""
    lists = [item for item in value.values() if isinstance(item, list)] if isinstance(value, dict) else []
    found = [each for each in lists if each and isinstance(each[0], dict) and _list_key(each[0])]
    return found[0] if len(found) == 1 and not any(any(map(_is_message, each)) for each in lists) else None


def _numbered(place: str, noun: str, values: list[Any]) -> list[_Placed]:
    return [(within(place, f"{noun} {number}"), value) for number, value in enumerate(values, 1)]


def _from_value(place: str, value: object) -> list[Conversation]:
    value = _wrapped(value) or value
    if not isinstance(value, list):
        return [_conversation(place, value)]
    if any(map(_is_message, value)):
        return _from_loose_messages(place, _numbered(place, "message", value))
    return [_conversation(*each) for each in _numbered(place, "conversation", value)]


def _from_loose_messages(place: str, messages: list[_Placed]) -> list[Conversation]:
    """One conversation, unless this is a log whose messages name their sessions."""
    entries = _entries(messages)
    logs = {key: _grouped(messages, key) for key in _SESSION_KEYS}
    for sessions in logs.values():
        if sessions and None not in sessions:
            return [
                Conversation(place=group[0][0], id=name, user_id=_owner(group), entries=_entries(group))
                for name, group in sessions.items()
            ]
    for key, sessions in logs.items():
        if len(sessions) > 2:  # as one session, they would show each user the others' messages
            raise BadFile(
                sessions[None][0][0], f'the message has no "{key}", while others name their sessions'
            )
    return [Conversation(place=place or "conversation 1", user_id=_owner(messages), entries=entries)]


def _grouped(messages: list[_Placed], key: str) -> dict[str | None, list[_Placed]]:
    groups: dict[str | None, list[_Placed]] = {}
    for place, value in messages:
        groups.setdefault(_identifier(place, value, key), []).append((place, value))
    return groups


def _owner(messages: list[_Placed]) -> str | None:
    """The user that the messages name, unless they name several, as a group's do."""
    users = [user for user in _grouped(messages, "user_id") if user is not None]
    return users[0] if len(users) == 1 else None


def _conversation(place: str, value: object) -> Conversation:
    if isinstance(value, list):
        return Conversation(place=place, entries=_entries(_numbered(place, "message", value)))
    if not isinstance(value, dict) or (key := _list_key(value) or _only_list(value)) is None:
        expected = 'a conversation (with an array of "messages" or "conversations")'
        if _is_message(value):
            raise BadFile(place, f"expected {expected} like those before it, found a single message")
        raise BadFile(place, f'expected a message (with a "role") or {expected}, found {describe(value)}')

    conversation = Conversation(
        place=place or "conversation 1",
        id=_identifier(place, value, *_SESSION_KEYS, "id"),
        user_id=_identifier(place, value, "user_id"),
        entries=_entries(_numbered(place, "message", value[key])),
    )
    if export.is_export(value):
        export.restore(conversation, value, place)
        return conversation

    entries = conversation.entries
    system = {"role": "system", "content": value.get("system")}
    if system["content"] and not (entries and entries[0].message == system):
        entries.insert(0, FileEntry(place=within(place, '"system"'), message=system))
    # A session has no place for tool definitions, which are given per call. This way they aren't lost.
    if entries and (tools := sharegpt.unpack(value.get("tools"))):
        entries[0].metadata = {**(entries[0].metadata or {}), "tools": tools}
    return conversation


def _entries(messages: list[_Placed]) -> list[FileEntry]:
    for place, value in messages:
        if not (_is_message(value) or _is_roleless(value)):
            raise BadFile(place, f'expected a message (with a "role" or a "from"), found {describe(value)}')
    return sharegpt.to_entries(messages)


def _identifier(place: str, value: dict[str, Any], *keys: str) -> str | None:
    for key in keys:
        found = value.get(key)
        if found in (None, ""):
            continue
        if isinstance(found, bool) or not isinstance(found, str | int):
            raise BadFile(place, f'"{key}" must be a string or a whole number, not {describe(found)}')
        return str(found)
    return None
