"""What providers ask of the tool steps in a LangChain request, beyond what a chat context ensures."""

from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from memory_store.formats import Message
from memory_store.formats.blocks import SERVER_CALLS, is_server_result, with_whole_server_tools

_ORIGINAL = "langchain_block"


def with_whole_steps(messages: list[AnyMessage]) -> list[AnyMessage]:
    return _with_whole_server_tools(_in_order_of_calls(messages))


def _in_order_of_calls(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Results are stored as their tools finish, but Gemini pairs them with the calls by their order."""
    places = {
        call["id"]: place
        for message in messages
        if isinstance(message, AIMessage)
        for place, call in enumerate(message.tool_calls)
    }

    def place_of(message: AnyMessage) -> int:
        return places.get(message.tool_call_id, len(places)) if isinstance(message, ToolMessage) else 0

    runs = groupby(messages, lambda message: message.type)
    return [message for _, run in runs for message in sorted(run, key=place_of)]


def _with_whole_server_tools(messages: list[AnyMessage]) -> list[AnyMessage]:
    """A tool that Anthropic ran may have its result in a later reply, and the window only one of them."""
    outline = [
        {"role": "user" if message.type == "human" else message.type, "content": _blocks(message), "at": at}
        for at, message in enumerate(messages)
    ]
    kinds = {block["type"] for message in messages for block in _blocks(message)}
    if not any(kind in (*SERVER_CALLS, "tool_use") or is_server_result(kind) for kind in kinds):
        return messages
    blocks = {each["at"]: each["content"] for each in with_whole_server_tools(outline)}
    kept: list[AnyMessage] = []
    for at, message in enumerate(messages):
        if not _blocks(message):
            kept.append(message)
        elif at in blocks or getattr(message, "tool_calls", None):
            content = [block.get(_ORIGINAL, block) for block in blocks.get(at, ())]
            kept.append(message.model_copy(update={"content": content}))
    return kept


def _blocks(message: AnyMessage) -> list[Message]:
    """The blocks of a reply by Claude, with server tools under Anthropic's names."""
    if message.response_metadata.get("model_provider") != "anthropic" or isinstance(message.content, str):
        return []
    return [_as_anthropic(block) for block in message.content]


def _as_anthropic(block: Any) -> Message:
    if block["type"] == "server_tool_call":
        return {"type": "server_tool_use", "id": block.get("id"), _ORIGINAL: block}
    if block["type"] == "server_tool_result":
        return {"type": block["type"], "tool_use_id": block.get("tool_call_id"), _ORIGINAL: block}
    return dict(block)
