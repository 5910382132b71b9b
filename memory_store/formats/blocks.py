"""Reading `content` that is text or a list of typed parts, as chat, Responses and Anthropic all have it.

One reader serves all three, since gateways and frameworks mix their parts in one message. It never
fails: a part that lacks what its type calls for is read as `Other`.
"""

from typing import Any, Literal

from memory_store.codec import dumps
from memory_store.formats.content import Message
from memory_store.formats.parts import (
    NOTHING,
    Call,
    Media,
    Other,
    Part,
    Reasoning,
    Result,
    Slot,
    Text,
    expect,
    string,
    texts_in,
    with_payload,
    without,
)

THINKING = frozenset(["thinking", "redacted_thinking"])
SERVER_CALLS = frozenset(["server_tool_use", "mcp_tool_use"])

CHAT_TYPES = frozenset(["image_url", "input_audio", "audio_url", "video_url", "file", "refusal"])
RESPONSES_TYPES = frozenset(["input_text", "output_text", "input_image", "input_file"])
ANTHROPIC_TYPES = frozenset(
    [
        *THINKING,
        *SERVER_CALLS,
        *("image", "document", "search_result", "tool_use", "tool_result", "tool_reference"),
        *("container_upload", "compaction", "fallback", "tool_addition", "tool_removal", "mcp_tool_listing"),
    ]
)
FRAMEWORK_TYPES = frozenset(["reasoning", "function_call", "audio", "video"])
"""Parts that LangChain puts in a message, and no provider takes there."""

_MEDIA: dict[str, Literal["image", "audio", "video", "file"]] = {
    **dict.fromkeys(["image_url", "input_image", "image", "computer_screenshot"], "image"),
    **dict.fromkeys(["input_audio", "audio_url", "audio"], "audio"),
    **dict.fromkeys(["video_url", "video"], "video"),
    **dict.fromkeys(["file", "input_file", "document"], "file"),
}
_PAYLOADS = ("url", "image_url", "audio_url", "file_url", "file_data", "data", "base64")


def text_block(text: str) -> Message:
    return {"type": "text", "text": text}


def blocks_of(message: Message) -> list[Message]:
    content = message.get("content")
    return content if type(content) is list else []


def is_server_result(kind: str) -> bool:
    """Whether a block of this type is the result of a tool that Anthropic runs."""
    return kind.endswith("_tool_result")


def check_content(content: Any, role: str, place: str) -> None:
    if isinstance(content, str) or (content is None and role in ("assistant", "tool")):
        return
    expect(content, list, place, "a string or a list of parts")
    for index, part in enumerate(content):
        expect(part, dict, f"{place}[{index}]", "a part object")
        expect(part.get("type"), str, f"{place}[{index}].type", "a string")
        if part["type"] == "text":
            expect(part.get("text"), str, f"{place}[{index}].text", "a string")


def read_content(holder: Message, field: str, role: str) -> list[Part]:
    """A field that holds text, or a list of typed parts."""
    content = holder.get(field)
    if isinstance(content, str):
        return [Text(content, NOTHING, Slot(holder, field))] if content else []
    if isinstance(content, list) and all(string(block, "type") for block in content):
        return [read_block(block, role) for block in content]
    return [Text(dumps(content), NOTHING, Slot(holder, field))] if content else []


def read_block(block: Message, role: str) -> Part:
    kind = block["type"]
    if kind in THINKING or kind == "reasoning":
        return Reasoning(block)
    if kind in _MEDIA:
        return _media(block, kind)
    if kind == "tool_use" and role == "assistant" and string(block, "name") and string(block, "id"):
        given = block.get("input") or {}
        arguments = given if isinstance(given, dict) else dumps(given)
        slots = (Slot(block, "input", "object"),)
        return Call("anthropic", block["id"], block["name"], arguments, block, slots)
    if kind == "tool_result" and role == "user" and string(block, "tool_use_id"):
        inner = read_content(block, "content", "tool")
        status = block.get("status")
        failed = block.get("is_error") is True or status == "failed"
        return Result("anthropic", block["tool_use_id"], inner, block, "", failed, 0, status == "running")
    field = "refusal" if kind == "refusal" else "text"
    text = block.get(field)
    return Text(text, block, Slot(block, field)) if isinstance(text, str) else Other(kind, block)


def _media(block: Message, kind: str) -> Media:
    body: Any = block.get("source", block.get(kind))
    fields = {**block, **body} if isinstance(body, dict) else {**block, "url": body or block.get("url")}
    media = Media(_MEDIA[kind], block, detail=string(fields, "detail"))
    media.name = string(fields, "filename") or string(fields, "title")
    media.media_type = string(fields, "media_type") or string(fields, "mime_type")
    if kind == "input_audio" and string(fields, "format"):
        media.media_type = f"audio/{fields['format']}"
    if transcript := string(fields, "transcript"):
        media.texts = [Text(transcript, NOTHING)]
    if kind == "document" and string(body, "type") in ("text", "content"):
        media.media_type, media.texts = "text/plain", list(texts_in(body))
        return media
    return with_payload(media, next(filter(None, (string(fields, name) for name in _PAYLOADS)), ""))


def server_tool_id(block: Message) -> str | None:
    """The id in a call or a result of a tool that Anthropic runs. None for any other block."""
    if block["type"] in SERVER_CALLS or is_server_result(block["type"]):
        return string(block, "tool_use_id") or string(block, "id")
    return None


def whole_server_tools(messages: list[Message]) -> set[str]:
    """The ids of the calls that Anthropic has answered, or may still be running."""
    called, answered = set(), set()
    running: set[str] = set()
    for message in messages:
        blocks = blocks_of(message)
        if message.get("role") == "user" and not (blocks and blocks[0]["type"] == "tool_result"):
            running = set()
        for block in blocks:
            if block["type"] in SERVER_CALLS:
                called.add(string(block, "id"))
                running.add(string(block, "id"))
            elif is_server_result(block["type"]) and string(block, "tool_use_id") in called:
                answered.add(string(block, "tool_use_id"))
    return answered | running


def with_whole_server_tools(messages: list[Message]) -> list[Message]:
    """Drop a server tool's result if its call has left the window, and a call that was never answered."""
    whole = whole_server_tools(messages)

    def mended(block: Message) -> Message | None:
        if (call_id := server_tool_id(block)) is not None:
            return block if call_id in whole else None
        caller = string(block.get("caller"), "tool_id")
        return without(block, "caller") if caller and caller not in whole else block

    kept = []
    for message in messages:
        if not blocks_of(message):
            kept.append(message)
            continue
        blocks = list(filter(None, map(mended, message["content"])))
        while blocks and blocks[-1]["type"] in THINKING:
            blocks.pop()
        if blocks:
            kept.append(message | {"content": blocks})
    return kept
