"""pydantic-ai's replies as OpenAI chat messages, and back.

Text, calls and Claude's thinking are stored where the context knows them. What else the provider needs
back, such as the parts' order, ids and details, is kept beside them in `response_metadata`.
"""

from collections import deque
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai.messages import (
    BinaryContent,
    FilePart,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)

from memory_store.formats import Message, call_fields, content_text
from memory_store.formats.blocks import THINKING
from memory_store.formats.parts import string

OWN = "pydantic_ai"
"""The field that holds what only pydantic-ai has a form for."""

_ANY: TypeAdapter[Any] = TypeAdapter(Any)
_PART: TypeAdapter[ModelResponsePart] = TypeAdapter(ModelResponsePart)
_STATE = ("id", "provider_name", "provider_details", "tool_kind", "citations")
_BLOCK_TYPES = {
    "thinking": "reasoning",
    "builtin-tool-call": "server_tool_call",
    "builtin-tool-return": "server_tool_result",
}
"""Types under which the context counts these parts as it does their like."""
_ORIGIN = ("provider_name", "model_name", "provider_url")


def dump(value: object) -> Any:
    return _ANY.dump_python(value, mode="json", exclude_none=True)


def binary_block(binary: BinaryContent) -> Message:
    if binary.is_image:
        return {"type": "image_url", "image_url": {"url": binary.data_uri}}
    return {"type": "file", "file": {"file_data": binary.data_uri}}


def binary_of(block: Message) -> BinaryContent | None:
    address = string(block.get("image_url"), "url") or string(block.get("file"), "file_data")
    return BinaryContent.from_data_uri(address) if address.startswith("data:") else None


def from_response(response: ModelResponse) -> Message | None:
    blocks, calls, records = [], [], []
    for part in response.parts:
        if isinstance(part, TextPart) and not part.content:
            continue
        if isinstance(part, ToolCallPart):
            function = {"name": part.tool_name, "arguments": part.args_as_json_str()}
            calls.append({"id": part.tool_call_id, "type": "function", "function": function})
            records.append({"kind": "call"} | _fields(part, _STATE))
        else:
            blocks.append(block := _block(part))
            records.append({"kind": _kind(block)} | ({} if OWN in block else _fields(part, _STATE)))
    if not records:
        return None
    message: Message = {"role": "assistant", "content": blocks} | ({"tool_calls": calls} if calls else {})
    if records == [{"kind": "text"}] * min(len(blocks), 1) + [{"kind": "call"}] * len(calls):
        return message | {"content": blocks[0]["text"] if blocks else None}
    return message | {"response_metadata": {OWN: {"parts": records, **_fields(response, _ORIGIN)}}}


def _fields(holder: object, names: tuple[str, ...]) -> Message:
    return {name: dump(value) for name in names if (value := getattr(holder, name, None))}


def _block(part: ModelResponsePart) -> Message:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.content}
    if isinstance(part, FilePart):
        return binary_block(part.content)
    if isinstance(part, ThinkingPart) and part.signature and part.provider_name in ("anthropic", "bedrock"):
        if part.id in ("redacted_thinking", "redacted_content"):
            return {"type": "redacted_thinking", "data": part.signature}
        return {"type": "thinking", "thinking": part.content, "signature": part.signature}
    kind = _BLOCK_TYPES.get(part.part_kind, f"{OWN}_{part.part_kind}")
    return {"type": kind, **_fields(part, ("tool_call_id",)), OWN: _PART.dump_python(part, mode="json")}


def _kind(block: Message) -> str:
    if OWN in block:
        return "own"
    return "thinking" if block["type"] in THINKING else "file" if binary_of(block) else "text"


def to_response(message: Message) -> ModelResponse:
    content = message.get("content") or []
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    left = {kind: deque[Message]() for kind in ("thinking", "own", "text", "file")}
    for block in blocks:
        left[_kind(block)].append(block)
    left["call"] = deque(message.get("tool_calls", ()))
    origin = dict(message.get("response_metadata", {}).get(OWN, {}))
    parts = []
    # The context may have left blocks out, or put text in their place.
    for record in origin.pop("parts", ()):
        if queue := left[record["kind"]]:
            state = {name: record[name] for name in _STATE if name in record}
            parts.append(_part(record["kind"], queue.popleft(), state))
    parts += [_part(kind, block, {}) for kind, queue in left.items() for block in queue]
    return ModelResponse([p for p in parts if not isinstance(p, TextPart) or p.content], **origin)


def _part(kind: str, block: Message, state: Message) -> ModelResponsePart:
    if kind == "own":
        return _PART.validate_python(block[OWN])
    if kind == "call":
        body, field = call_fields(block)
        call = ToolCallPart(block[body]["name"], block[body][field], block["id"], **state)
        return ToolCallPart.narrow_type(call)
    if kind == "thinking":
        signature = block.get("signature") or block.get("data")
        return ThinkingPart(block.get("thinking", ""), signature=signature, **state)
    if binary := binary_of(block):
        return FilePart(binary, **state)
    text = content_text({"role": "assistant", "content": [block]})
    return _PART.validate_python({"part_kind": "text", "content": text, **state})
