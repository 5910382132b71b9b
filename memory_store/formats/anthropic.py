"""Anthropic's messages, one at a time. `anthropic_request` has the rules of a whole request."""

import re
from collections.abc import Sequence

from memory_store.formats.blocks import (
    ANTHROPIC_TYPES,
    CHAT_TYPES,
    FRAMEWORK_TYPES,
    RESPONSES_TYPES,
    THINKING,
    is_server_result,
)
from memory_store.formats.content import Message
from memory_store.formats.parts import Call, Media, Part, Result, Text, Turn, without, words

LONGEST_ID = 64
NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]")

_IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_KNOWN = ANTHROPIC_TYPES | CHAT_TYPES | RESPONSES_TYPES | FRAMEWORK_TYPES
_FOREIGN_TEXT_FIELDS = frozenset(
    ["prompt_cache_breakpoint", "annotations", "index", "id", "extras", "parsed_output"]
)
_MEDIA = {"image": "source", "document": "source", "search_result": "source"}
_TOOL_CHANGES = dict.fromkeys(["tool_addition", "tool_removal", "mcp_tool_listing", "compaction"], "type")
_BLOCKS: dict[str, dict[str, str]] = {
    "system": {},
    "user": {**_MEDIA, **_TOOL_CHANGES, "tool_result": "tool_use_id", "container_upload": "file_id"},
    "tool": {**_MEDIA, "tool_reference": "tool_name"},
    "assistant": {
        **_TOOL_CHANGES,
        **dict.fromkeys(["tool_use", "server_tool_use", "mcp_tool_use"], "id"),
        "thinking": "signature",
        "redacted_thinking": "data",
        "container_upload": "file_id",
        "fallback": "type",
    },
}
"""The blocks that each role may hold, and a field that tells each from a framework's part of that type."""


def text_block(text: str) -> Message:
    return {"type": "text", "text": text}


def is_own(block: Message, role: str) -> bool:
    """Whether this is a block of Anthropic's, other than text, that the role may hold."""
    kind = block.get("type", "")
    needed = _BLOCKS[role].get(kind) or (role == "assistant" and is_server_result(kind) and "tool_use_id")
    return bool(needed and block.get(needed))


def takes(message: Message) -> bool:
    """Whether the message can be sent as it is. A block that no provider is known for may be a new one."""
    role, content = message.get("role"), message.get("content")
    if len(message) != 2 or not content or role not in ("user", "assistant"):
        return False
    if type(content) is str:
        return not content.isspace()
    own, before = _BLOCKS[role], "tool_result"
    for block in content:
        kind = block["type"]
        if kind == "text":
            if not block["text"].strip() or (len(block) > 2 and not _FOREIGN_TEXT_FIELDS.isdisjoint(block)):
                return False
        elif kind in own:
            if not block.get(own[kind]) or (kind == "tool_result" and before != kind):
                return False
            if kind == "tool_use" and not (type(block.get("input")) is dict and "name" in block):
                return False
        elif kind in _KNOWN:
            return False
        before = kind
    return before not in THINKING  # a reply that was cut off can't end on thinking


def write(turn: Turn) -> list[Message]:
    role = "assistant" if turn.role == "assistant" else "user"
    results = [_result(result) for result in turn.results]
    blocks = results + write_blocks(turn.parts, role)
    if role == "assistant":
        beside = turn.source.get("thinking_blocks")  # where OpenAI-compatible gateways put them
        if isinstance(beside, list) and not any(block["type"] in THINKING for block in blocks):
            blocks[:0] = [
                b
                for b in beside
                if isinstance(b, dict) and str(b.get("type")) in THINKING and is_own(b, role)
            ]
        while blocks and blocks[-1]["type"] in THINKING:
            blocks.pop()
    if not blocks:
        return []
    blocks[-1] = marked(blocks[-1], turn.source)
    return [{"role": role, "content": blocks}]


def marked(block: Message, source: Message) -> Message:
    """The block with the cache mark of what it was made from."""
    mark = source.get("cache_control")
    return (
        block | {"cache_control": mark} if isinstance(mark, dict) and block["type"] not in THINKING else block
    )


def write_blocks(parts: Sequence[Part], role: str) -> list[Message]:
    blocks = []
    for part in parts:
        block: Message | None = None
        if type(part) is Text:
            block = text_block(part.text) if part.text.strip() else None
            if block and part.source.get("citations"):
                block["citations"] = part.source["citations"]
        elif type(part) is Call:
            block = _call(part)
        elif type(part) is Result:
            continue
        elif is_own(part.source, role) and part.source["type"] not in ("tool_use", "tool_result"):
            block = part.source
        elif type(part) is Media:
            block = (role in ("user", "tool") and _media(part)) or text_block(words([part]))
        if block:
            blocks.append(marked(block, part.source))
    return blocks


def _call(call: Call) -> Message:
    own = call.source if call.source.get("type") == "tool_use" else {}
    return {**own, "type": "tool_use", "id": call.id, "name": tool_name(call.name), "input": call.arguments}


def tool_name(name: str) -> str:
    is_valid = name.isascii() and name.isidentifier()
    return (name if is_valid else NOT_IN_NAMES.sub("_", name))[:128] or "tool"


def _result(result: Result) -> Message:
    if result.source.get("type") == "tool_result":
        return result.source | {"tool_use_id": result.id}
    block: Message = {"type": "tool_result", "tool_use_id": result.id}
    content = write_blocks(result.parts, "tool")
    for inner in (*content, result.source):  # one mark for the result, since a request has only four
        block = marked(block, inner)
    if content:
        block["content"] = [without(inner, "cache_control") for inner in content]
    if result.is_error:
        block["is_error"] = True
    return block


def _media(media: Media) -> Message | None:
    source = None
    if media.url and media.kind in ("image", "file"):
        source = {"type": "url", "url": media.url}
    elif media.data and media.media_type in (_IMAGES if media.kind == "image" else ("application/pdf",)):
        source = {"type": "base64", "media_type": media.media_type, "data": media.data}
    elif media.kind == "file" and (text := words(media.texts)).strip():
        source = {"type": "text", "media_type": "text/plain", "data": text}
    if source is None:
        return None
    if media.kind == "image":
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, **({"title": media.name[:500]} if media.name else {})}


def result_for(call: Call, text: str) -> Message:
    block = {"type": "tool_result", "tool_use_id": call.id, "content": [text_block(text)]}
    return {"role": "user", "content": [block]}
