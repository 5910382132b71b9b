"""The model call that a context is for: its format, instructions and tools."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from memory_store.checks import plain, quoted
from memory_store.codec import printable
from memory_store.context.system_message import Instructions
from memory_store.context.thinking import RequestLog
from memory_store.errors import InvalidInput
from memory_store.formats import FORMATS, FormatName, check_text_parts


class Target(Struct, frozen=True):
    format: FormatName = "openai"
    session: str = ""
    log: RequestLog | None = None
    tools: str = ""
    """The tool definitions, as JSON."""
    definitions: Sequence[Any] = ()
    """The same, as they were given."""
    varies: bool = False
    """It has arguments that may differ from call to call: instructions, tools, a query or a budget."""


def check_target(given: object, tools: object, session: str, log: RequestLog, varies: bool) -> Target:
    if not (isinstance(given, str) and given in FORMATS):
        raise InvalidInput(f"format must be one of {', '.join(FORMATS)}, not {quoted(given)}")
    name: Any = given
    if tools is not None and not isinstance(tools, list | tuple):
        raise InvalidInput(f"tools must be a list of tool definitions, not {type(tools).__name__}")
    if not tools:
        return Target(name, session, log, varies=varies)
    try:
        text = json.dumps(tools, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):  # SDK objects; or bad input, which `plain` names
        tools = plain(tools, "tools")
        text = json.dumps(tools, ensure_ascii=False)
    return Target(name, session, log, printable(text), tools, varies=True)


def check_instructions(given: object) -> Instructions | None:
    if given is None or isinstance(given, str):
        return given
    if not isinstance(given, list | tuple):
        raise InvalidInput(
            f"instructions must be a string or a list of text parts, not {type(given).__name__}"
        )
    return check_text_parts(plain(given, "instructions"), "instructions")
