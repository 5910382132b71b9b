"""Tools with which an agent searches its memory, reads old messages whole, and keeps notes on its user."""

import json
from collections.abc import Mapping
from typing import Any

from memory_store.checks import check_number, check_text, plain
from memory_store.errors import InvalidInput
from memory_store.search.passages import EXPAND_TOOL, SEARCH_TOOL
from memory_store.search.searcher import check_query
from memory_store.tools.scope import FORGET_TOOL, LIST_TOOL, REMEMBER_TOOL, ToolScope
from memory_store.user_memory.edit import MAX_NOTE_LENGTH

_MAX_JSON = 256 << 10


def _tool(name: str, description: str, required: int = 1, **properties: tuple[str, str]) -> dict[str, Any]:
    """So many of the first properties are `required`."""
    schema = {
        "type": "object",
        "properties": {key: {"type": kind, "description": text} for key, (kind, text) in properties.items()},
        "required": list(properties)[:required],
    }
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


_NOTE_TOOLS = [
    _tool(
        REMEMBER_TOOL,
        "Keep a lasting fact, preference or decision of the user's for later conversations. Never a secret. "
        f"When a fact changes, also {FORGET_TOOL} the old note.",
        text=("string", "One fact, in a short sentence that stands alone, in the user's language."),
    ),
    _tool(
        FORGET_TOOL,
        "Remove a note on the user that is wrong, out of date or unwanted. Earlier messages are not erased.",
        note_id=("string", f"The note's id, from {LIST_TOOL} or {REMEMBER_TOOL}."),
    ),
    _tool(
        LIST_TOOL,
        "List the notes on the user, the newest first, each with its date and id.",
        required=0,
        query=("string", "Keywords, to list only the notes that match."),
        offset=("integer", "How many notes to skip."),
    ),
]


class MemoryTools:
    """From `Memory.tools`. The session and the user are fixed there, whatever arguments a model sends."""

    definitions: list[dict[str, Any]] = [  # noqa: RUF012
        _tool(
            SEARCH_TOOL,
            "Search notes and earlier conversation, including tool results, for what you no longer see. "
            "Returns dated notes, and dated messages, each with its #number.",
            query=("string", "A question, keywords or an exact identifier."),
        ),
        _tool(
            EXPAND_TOOL,
            "Read earlier messages in full by number: a shortened one, or those around a search result.",
            first=("integer", "Number of the first message."),
            last=("integer", "Number of the last message, if you want several."),
            offset=("integer", "Character of the first message to start at."),
            session=("string", "Only for a search result whose heading names a session."),
        ),
    ]
    """For the `tools` of a chat completion. On the class, only those that read."""
    names: frozenset[str] = frozenset({SEARCH_TOOL, EXPAND_TOOL})

    def __init__(self, scope: ToolScope, write: bool) -> None:
        self._scope = scope
        if write:
            self.definitions = [*self.definitions, *_NOTE_TOOLS]
            self.names = frozenset(tool["function"]["name"] for tool in self.definitions)

    async def answer(self, tool_call: Any) -> dict[str, Any]:
        """The tool message for a call from a model's reply, given as a dict or an SDK object."""
        call = plain(tool_call, "tool_call")
        try:
            call_id, name, arguments = call["id"], call["function"]["name"], call["function"]["arguments"]
        except (KeyError, TypeError):
            raise InvalidInput(
                "tool_call must have an id, and a function with a name and arguments"
            ) from None
        return {"role": "tool", "tool_call_id": call_id, "content": await self.run(name, arguments)}

    async def run(self, name: str, arguments: str | Mapping[str, Any]) -> str:
        """A tool's result. A model's mistake gives text that tells it what to send instead."""
        try:
            if not isinstance(name, str) or name not in self.names:
                *others, last = (tool["function"]["name"] for tool in self.definitions)
                raise InvalidInput(f"the memory tools are {', '.join(others)} and {last}")
            return await self._run(name, _parsed(arguments))
        except InvalidInput as error:
            return f"Error: {error}."

    async def _run(self, name: str, given: Mapping[str, Any]) -> str:
        scope = self._scope
        await scope.searcher.ready()
        from memory_store.tools.note_tools import forget, list_notes, remember
        from memory_store.tools.results import expand_for_model, search_for_model

        if name == REMEMBER_TOOL:
            return await remember(scope, check_text(given.get("text"), "text", MAX_NOTE_LENGTH))
        if name == FORGET_TOOL:
            return await forget(scope, check_text(given.get("note_id"), "note_id", 64).strip())
        if name == LIST_TOOL:
            return await list_notes(
                scope, check_query(given.get("query", "")), _number(given, "offset", 0, 0)
            )
        if name == SEARCH_TOOL:
            if not (query := check_query(given.get("query", ""))):
                raise InvalidInput('query is required, as in {"query": "order number"}')
            return await search_for_model(scope, query)
        first = _number(given, "first", 1, None)
        last, offset = _number(given, "last", first, first), _number(given, "offset", 0, 0)
        return await expand_for_model(scope, first, last, offset, given.get("session") or "")


def _parsed(arguments: object) -> dict[str, Any]:
    try:
        arguments = json.loads(arguments[:_MAX_JSON] or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, Mapping):
        raise InvalidInput("the arguments must be one JSON object")
    return {name: value for name, value in arguments.items() if value is not None}


def _number(given: Mapping[str, Any], name: str, low: int, default: int | None) -> int:
    value = given.get(name, default)
    if isinstance(value, str) and value.removeprefix("#").isdecimal() and len(value) < 16:
        value = int(value.removeprefix("#"))  # small models quote numbers
    return min(check_number(value, name, low), 10**15)
