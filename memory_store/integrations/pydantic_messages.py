"""The parts of pydantic-ai's requests as OpenAI chat messages, and a context as pydantic-ai's messages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ImageUrl,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    RetryFeedbackPart,
    SystemPromptPart,
    TextContent,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from memory_store.formats import Message, content_text, parse_arguments
from memory_store.formats.parts import string
from memory_store.integrations.pydantic_replies import OWN, binary_block, binary_of, to_response

Piece = ModelResponse | ModelRequestPart
"""What becomes one stored message."""

_CONTENT: TypeAdapter[Any] = TypeAdapter(UserContent)
_FRAMEWORK_TAG = re.compile(r"</?pyai:\w+>")
_CACHED_BEFORE = f"{OWN}_cache_point"
"""On a message's first block: a cache point stood ahead of it."""
_URL_TYPES = {"image-url": "image_url", "audio-url": "audio_url", "video-url": "video_url"}


def from_part(part: ModelRequestPart) -> Message | None:
    """None for a part that is one of the framework's records, and not something said."""
    if isinstance(part, SystemPromptPart):
        return {"role": "system", "content": part.content}
    if isinstance(part, UserPromptPart):
        content = part.content
        return {"role": "user", "content": content if isinstance(content, str) else _blocks(content)}
    if isinstance(part, ToolReturnPart):
        failed = part.outcome == "failed"
        text, files = part.model_response_str(wrap_if_error=not failed), part.files
        result = {"role": "tool", "tool_call_id": part.tool_call_id}
        content_field = {"content": _blocks([text, *files]) if files else text}
        return result | content_field | ({"is_error": True} if failed else {})
    if isinstance(part, RetryFeedbackPart):
        # In a user's text, the framework would take its own tags for forged ones.
        return {"role": "user", "content": _FRAMEWORK_TAG.sub("", part.model_response())}
    if part.part_kind == "retry-prompt":
        speaker = {"role": "tool", "tool_call_id": part.tool_call_id} if part.tool_name else {"role": "user"}
        return {**speaker, "content": part.model_response()}
    return None


def _blocks(content: Sequence[UserContent]) -> list[Message]:
    blocks: list[Message] = []
    for item in content:
        if isinstance(item, CachePoint):
            if blocks:
                blocks[-1]["cache_control"] = {"type": "ephemeral", "ttl": item.ttl}
        elif isinstance(item, str | TextContent):
            blocks.append({"type": "text", "text": item if isinstance(item, str) else item.content})
        elif isinstance(item, BinaryContent):
            blocks.append(binary_block(item))
        else:
            kind = _URL_TYPES.get(item.kind, "file")
            block = {"type": kind, kind: {"url": getattr(item, "url", "")}}
            is_plain = isinstance(item, ImageUrl) and item == ImageUrl(item.url)
            blocks.append(block if is_plain else block | {OWN: _CONTENT.dump_python(item, mode="json")})
    if blocks and isinstance(first := content[0], CachePoint):
        blocks[0][_CACHED_BEFORE] = first.ttl
    return blocks


def _content(message: Message) -> str | list[UserContent]:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    items: list[UserContent] = []
    for block in content:
        if _CACHED_BEFORE in block:
            items.append(CachePoint(ttl=block[_CACHED_BEFORE]))
        if OWN in block:
            items.append(_CONTENT.validate_python(block[OWN]))
        elif binary := binary_of(block):
            items.append(binary)
        elif block["type"] == "image_url":
            items.append(ImageUrl(block["image_url"]["url"]))
        else:
            items.append(content_text({"role": "user", "content": [block]}))
        if mark := block.get("cache_control"):  # pydantic-ai drops the oldest if a provider takes fewer
            items.append(CachePoint(ttl="1h" if string(mark, "ttl") == "1h" else "5m"))
    return items


def to_messages(ahead: list[Piece], context: list[Message], after: list[Piece]) -> list[ModelMessage]:
    """The context, between pieces that are sent but not stored."""
    pieces = list(ahead)
    calls: dict[str, ToolCallPart] = {}
    for message in context:
        role = message["role"]
        if role == "assistant":
            pieces.append(reply := to_response(message))
            calls = {call.tool_call_id: call for call in reply.tool_calls}
        elif role == "tool":
            pieces.append(_result(message, calls[message["tool_call_id"]]))
        elif role == "user":
            pieces.append(UserPromptPart(_content(message)))
        else:
            pieces.append(SystemPromptPart(content_text(message)))
    messages: list[ModelMessage] = []
    for piece in _with_whole_server_tools([*pieces, *after]):
        if isinstance(piece, ModelResponse):
            messages.append(piece)
        elif messages and isinstance(request := messages[-1], ModelRequest):
            request.parts = [*request.parts, piece]
        else:
            messages.append(ModelRequest([piece]))
    return messages


def _result(message: Message, call: ToolCallPart) -> ToolReturnPart:
    text = content_text(message)
    outcome: Any = "failed" if message.get("is_error") else "success"
    # The framework reads the results of its own tools, such as its search for tools.
    content = (call.tool_kind and parse_arguments(text)) or text
    result = ToolReturnPart(call.tool_name, content, call.tool_call_id, outcome=outcome)
    return ToolReturnPart.narrow_type(result, tool_kind=call.tool_kind)


def _with_whole_server_tools(pieces: list[Piece]) -> Iterator[Piece]:
    """A tool that the provider ran is sent with its result, unless it may still be running."""
    called, whole = set(), set()
    running: set[str] = set()
    for piece in pieces:
        if isinstance(piece, UserPromptPart):
            running = set()
        for part in piece.parts if isinstance(piece, ModelResponse) else ():
            if isinstance(part, NativeToolCallPart):
                called.add(part.tool_call_id)
                running.add(part.tool_call_id)
            elif isinstance(part, NativeToolReturnPart) and part.tool_call_id in called:
                whole.add(part.tool_call_id)
    whole |= running
    for piece in pieces:
        if not isinstance(piece, ModelResponse):
            yield piece
        elif parts := [
            part
            for part in piece.parts
            if not isinstance(part, NativeToolCallPart | NativeToolReturnPart) or part.tool_call_id in whole
        ]:
            yield replace(piece, parts=parts)
