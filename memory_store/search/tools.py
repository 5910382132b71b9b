"""Tools with which an agent searches its memory, and reads a shortened or summarized message whole."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

from memory_store.checks import check_number, plain
from memory_store.errors import InvalidInput
from memory_store.search.passages import EXPAND_TOOL, SEARCH_TOOL
from memory_store.search.searcher import Searcher, check_query
from memory_store.session.rules import Caller


def _tool(name: str, description: str, **properties: tuple[str, str]) -> dict[str, Any]:
    """The first property is the required one."""
    schema = {
        "type": "object",
        "properties": {key: {"type": kind, "description": text} for key, (kind, text) in properties.items()},
        "required": [next(iter(properties))],
    }
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


class MemoryTools:
    """From `Memory.tools`. The session and the user are fixed there, whatever arguments a model sends."""

    definitions: ClassVar[list[dict[str, Any]]] = [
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
    """For the `tools` of a chat completion."""
    names: ClassVar[frozenset[str]] = frozenset({SEARCH_TOOL, EXPAND_TOOL})

    def __init__(self, searcher: Searcher, caller: Caller, whole_user: bool, max_tokens: int) -> None:
        self._searcher = searcher
        self._caller = caller
        self._whole_user = whole_user
        self._max_tokens = max_tokens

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
        await self._searcher.ready()
        from memory_store.search.tool_results import expand_for_model, search_for_model

        bound = self._searcher, self._caller, self._whole_user, self._max_tokens
        try:
            if name not in (SEARCH_TOOL, EXPAND_TOOL):
                raise InvalidInput(f"the memory tools are {SEARCH_TOOL} and {EXPAND_TOOL}")
            given = _parsed(arguments)
            if name == SEARCH_TOOL:
                if not (query := check_query(given.get("query", ""))):
                    raise InvalidInput('query is required, as in {"query": "order number"}')
                return await search_for_model(*bound, query)
            first = _number(given, "first", 1, None)
            last, offset = _number(given, "last", first, first), _number(given, "offset", 0, 0)
            return await expand_for_model(*bound, first, last, offset, given.get("session") or "")
        except InvalidInput as error:
            return f"Error: {error}."


def _parsed(arguments: object) -> dict[str, Any]:
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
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
