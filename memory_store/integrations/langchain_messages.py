"""LangChain's messages as OpenAI chat messages, and back.

LangChain's own converters drop cache marks, reasoning signatures and invalid tool calls, which
providers expect to get back.
"""

from contextlib import suppress
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_openai_data_block,
    is_data_content_block,
)
from langchain_core.messages.tool import invalid_tool_call, tool_call

from memory_store.codec import dumps
from memory_store.errors import InvalidInput
from memory_store.formats import Message, call_fields, parse_arguments
from memory_store.formats.openai import is_foreign
from memory_store.formats.parts import string

_ROLES = {HumanMessage: "user", AIMessage: "assistant", ToolMessage: "tool", SystemMessage: "system"}
_OWN_FIELDS = ("role", "content", "name", "tool_calls", "function_call", "parsed", "response_metadata")
_BLOCK_FORMAT = ("model_provider", "output_version")
"""What LangChain needs of a reply's metadata to read its blocks."""
_CALL_BLOCKS = {
    "function_call": ("call_id", "name", "arguments"),
    "custom_tool_call": ("call_id", "name", "input"),
    "tool_use": ("id", "name", "input"),
    "tool_call": ("id", "name", "args"),
}
"""Blocks that repeat one of a reply's `tool_calls`, and their fields for its id, name and arguments."""


def from_langchain(message: BaseMessage) -> Message:
    role = next((role for kind, role in _ROLES.items() if isinstance(message, kind)), None)
    if isinstance(message, ChatMessage):
        role = message.role
    if role is None:
        raise InvalidInput(f"a {type(message).__name__} can't be stored as an OpenAI chat message")
    stored: Message = {"role": role, "content": message.content}
    if isinstance(message.content, list):
        stored["content"] = [_part(block) for block in message.content]
    if message.name:
        stored["name"] = message.name
    if isinstance(message, ToolMessage):
        stored["tool_call_id"] = message.tool_call_id
        if message.status == "error":
            stored["is_error"] = True
    if isinstance(message, AIMessage):
        stored |= _reply_fields(message)
        if isinstance(message.content, list):
            _take_out_calls(stored)
            if _is_claude_v1(message.response_metadata):
                stored["content"] = [_as_thinking(block) for block in stored["content"]]
    elif is_foreign(stored):  # with this field, the context leaves such blocks as a video to LangChain
        stored["response_metadata"] = {}
    return stored


def _take_out_calls(reply: Message) -> None:
    """Of a block that repeats a call, keep only its place and what the call lacks, such as its item id."""
    ids = [call["id"] for call in reply.get("tool_calls", ())]
    content, places = [], []
    for at, block in enumerate(reply["content"]):
        fields = _CALL_BLOCKS.get(block.get("type"))
        if fields and block.get(fields[0]) in ids:
            rest = {name: value for name, value in block.items() if name not in (*fields, "partial_json")}
            places.append({"at": at, "call": ids.index(block[fields[0]]), "block": rest})
        elif block.get("type") != "tool_use":  # one that is no longer among the calls has been withdrawn
            content.append(block)
    reply["content"] = content
    if places:
        reply.setdefault("response_metadata", {})["call_blocks"] = places


def _with_calls(reply: Message, places: list[Message]) -> list[Message]:
    """The blocks are made from the calls as they are now, which the context may have shortened or renamed."""
    given, calls = reply.get("content") or [], reply.get("tool_calls", ())
    content = [_part(given)] if isinstance(given, str) else list(given)
    for place in places:
        if place["call"] < len(calls):
            call, kind = calls[place["call"]], place["block"]["type"]
            values = call["id"], call["function"]["name"], _arguments(kind, call["function"]["arguments"])
            content.insert(place["at"], place["block"] | dict(zip(_CALL_BLOCKS[kind], values, strict=True)))
    return content


def _arguments(kind: str, text: str) -> object:
    """A call's arguments, as a block of this type holds them."""
    if kind == "function_call":
        return text
    arguments = parse_arguments(text) or {}
    return arguments.get("__arg1", text) if kind == "custom_tool_call" else arguments


def _as_thinking(block: Message) -> Message:
    """Claude's thinking in its own form, in which the context knows it and can leave it out when stale."""
    if block.get("type") == "reasoning" and (signature := string(block.get("extras"), "signature")):
        return {"type": "thinking", "thinking": block.get("reasoning", ""), "signature": signature}
    if block.get("type") == "non_standard" and string(block.get("value"), "type") == "redacted_thinking":
        return dict(block["value"])
    return block


def _from_thinking(block: Message) -> Message:
    if block["type"] == "thinking" and "signature" in block:
        return {
            "type": "reasoning",
            "reasoning": block.get("thinking", ""),
            "extras": {"signature": block["signature"]},
        }
    return {"type": "non_standard", "value": block} if block["type"] == "redacted_thinking" else block


def _is_claude_v1(metadata: Message) -> bool:
    """Whether a reply is Claude's, in LangChain's standard blocks."""
    return (metadata.get("model_provider"), metadata.get("output_version")) == ("anthropic", "v1")


def _part(block: str | Message) -> Message:
    if isinstance(block, str):
        return {"type": "text", "text": block}
    if is_data_content_block(block) and block.keys().isdisjoint(("extras", "cache_control")):
        with suppress(ValueError):  # OpenAI has no form for it
            return convert_to_openai_data_block(block)
    return block


def _reply_fields(reply: AIMessage) -> Message:
    fields = {
        name: value for name, value in reply.additional_kwargs.items() if value and name not in _OWN_FIELDS
    }
    calls = [(call["id"], call["name"], dumps(call["args"])) for call in reply.tool_calls]
    calls += [(c["id"], c["name"] or "", c["args"] or "") for c in reply.invalid_tool_calls if c["id"]]
    if calls:
        fields["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, name, arguments in calls
        ]
    block_format = {name: value for name, value in reply.response_metadata.items() if name in _BLOCK_FORMAT}
    if block_format and isinstance(reply.content, list):
        fields["response_metadata"] = block_format
    return fields


def to_langchain(message: Message) -> AnyMessage:
    role = message["role"]
    common: dict[str, Any] = {"content": message.get("content") or "", "name": message.get("name")}
    if role == "user":
        return HumanMessage(**common)
    if role == "tool":
        failed = message.get("is_error") is True
        return ToolMessage(
            **common, tool_call_id=message["tool_call_id"], status="error" if failed else "success"
        )
    if role != "assistant":
        return SystemMessage(**common)
    valid, invalid = [], []
    for call in message.get("tool_calls", ()):
        body, field = call_fields(call)
        name, text = call[body]["name"], call[body][field]
        arguments = {"__arg1": text} if body == "custom" else parse_arguments(text)
        if arguments is None:
            invalid.append(invalid_tool_call(id=call["id"], name=name, args=text))
        else:
            valid.append(tool_call(id=call["id"], name=name, args=arguments))
    metadata = dict(message.get("response_metadata", {}))
    if metadata and not common["content"]:  # it was a list, by which LangChain knows the blocks' format
        common["content"] = []
    if places := metadata.pop("call_blocks", None):
        common["content"] = _with_calls(message, places)
    if _is_claude_v1(metadata) and isinstance(common["content"], list):
        common["content"] = [_from_thinking(block) for block in common["content"]]
    return AIMessage(
        **common,
        tool_calls=valid,
        invalid_tool_calls=invalid,
        additional_kwargs={name: value for name, value in message.items() if name not in _OWN_FIELDS},
        response_metadata=metadata,
    )
