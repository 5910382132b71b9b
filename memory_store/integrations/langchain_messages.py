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

_ROLES = {HumanMessage: "user", AIMessage: "assistant", ToolMessage: "tool", SystemMessage: "system"}
_OWN_FIELDS = ("role", "content", "name", "tool_calls", "function_call", "parsed", "response_metadata")
_BLOCK_FORMAT = ("model_provider", "output_version")
"""What LangChain needs of a reply's metadata to read its blocks."""


def from_langchain(message: BaseMessage) -> Message:
    role = next((role for kind, role in _ROLES.items() if isinstance(message, kind)), None)
    if isinstance(message, ChatMessage):
        role = message.role
    if role is None:
        raise InvalidInput(f"a {type(message).__name__} can't be stored as an OpenAI chat message")
    stored: Message = {"role": role, "content": message.content}
    if isinstance(message.content, list):
        parts = [_part(block) for block in message.content]
        # Anthropic's replies hold each call twice, and its integration makes the block again from the call.
        stored["content"] = [part for part in parts if part.get("type") != "tool_use"]
    if message.name:
        stored["name"] = message.name
    if isinstance(message, ToolMessage):
        stored["tool_call_id"] = message.tool_call_id
        if message.status == "error":
            stored["is_error"] = True
    if isinstance(message, AIMessage):
        stored |= _reply_fields(message)
    return stored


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
    return AIMessage(
        **common,
        tool_calls=valid,
        invalid_tool_calls=invalid,
        additional_kwargs={name: value for name, value in message.items() if name not in _OWN_FIELDS},
        response_metadata=message.get("response_metadata", {}),
    )
