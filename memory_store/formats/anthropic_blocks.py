"""The content of one message as Anthropic's blocks. What has no counterpart becomes a placeholder."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from memory_store.formats import Message
from memory_store.formats.openai_chat import call_fields, parse_arguments, part_text

Block = dict[str, Any]

THINKING = ("thinking", "redacted_thinking")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*?;base64,", re.IGNORECASE)
_IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_PDF_START = "JVBERi"
# Anthropic's own blocks pass through, by role, if they have the fields named here.
_MEDIA = {"image": ["source"], "document": ["source"], "search_result": ["source", "title", "content"]}
_NATIVE = {
    "system": {},
    "user": {**_MEDIA, "tool_result": ["tool_use_id"], "container_upload": ["file_id"]},
    "tool": {**_MEDIA, "tool_reference": ["tool_name"]},
    "assistant": {
        "thinking": ["signature"],
        "redacted_thinking": ["data"],
        "tool_use": ["id", "name"],
        "server_tool_use": ["id", "name"],
    },
}


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def marked(block: Block, source: Message) -> Block:
    """The block with the cache mark of what it was made from."""
    if isinstance(source.get("cache_control"), dict) and block["type"] not in THINKING:
        block["cache_control"] = source["cache_control"]
    return block


def content_blocks(content: str | list[Message] | None, role: str) -> list[Block]:
    parts = [text_block(content)] if isinstance(content, str) else content or []
    blocks = [marked(block, part) for part in parts if (block := _block(part, role))]
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def call_block(call: Message) -> Block:
    body, field = call_fields(call)
    text = call[body][field]
    given = {"input": text} if body == "custom" else parse_arguments(text)
    arguments = {"invalid_arguments": text} if given is None else given
    return marked(
        {"type": "tool_use", "id": call["id"], "name": call[body]["name"], "input": arguments}, call
    )


def result_block(message: Message) -> Block:
    content = content_blocks(message.get("content"), "tool")
    block: Block = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
    if content:
        block["content"] = content
    if message.get("is_error") is True:
        block["is_error"] = True
    for inner in content:  # a mark is allowed on the result, but not within it
        marked(block, inner)
        inner.pop("cache_control", None)
    return block


def _block(part: Message, role: str) -> Block | None:
    kind = part["type"]
    needed = _NATIVE[role].get(kind)
    if role == "assistant" and kind.endswith("_tool_result"):
        needed = ["tool_use_id", "content"]
    if needed and all(part.get(field) for field in needed):
        return {name: value for name, value in part.items() if name != "cache_control"}
    if kind in (*THINKING, "reasoning"):  # unsigned, or another provider's
        return None
    body = part.get(kind)
    if role in ("user", "tool") and kind == "image_url":
        url = body.get("url") if isinstance(body, dict) else body
        if isinstance(url, str) and (source := _image(url)):
            return {"type": "image", "source": source}
    if role in ("user", "tool") and kind == "file" and isinstance(body, dict):
        data, name = body.get("file_data"), body.get("filename")
        if isinstance(data, str) and (source := _document(data)):
            title = {"title": name[:500]} if name and isinstance(name, str) else {}
            return {"type": "document", "source": source, **title}
    return text_block(part_text(part))


def _split(url: str) -> tuple[str, str]:
    """The media type and the base64 text of a data URL. Bare base64 has no type."""
    found = _DATA_URL.match(url)
    return (found[1].lower().replace("/jpg", "/jpeg"), url[found.end() :]) if found else ("", url)


def _image(url: str) -> Block | None:
    if url[:8].lower().startswith(("http://", "https://")):
        return {"type": "url", "url": url}
    media_type, data = _split(url)
    return {"type": "base64", "media_type": media_type, "data": data} if media_type in _IMAGES else None


def _document(url: str) -> Block | None:
    media_type, data = _split(url)
    if data.startswith(_PDF_START) or media_type == "application/pdf":
        return {"type": "base64", "media_type": "application/pdf", "data": data}
    with suppress(ValueError):
        if media_type.startswith("text/") and (text := b64decode(data).decode()).strip():
            return {"type": "text", "media_type": "text/plain", "data": text}
    return None
