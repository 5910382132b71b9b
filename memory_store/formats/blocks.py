"""Reading a message that has a role and content: the shape that chat, Responses and Anthropic share.

One reader serves all three, since gateways and frameworks mix their parts in one message. It never
fails: a part that lacks what its type calls for is read as `Other`.
"""

from typing import Any, Literal

from memory_store.codec import dumps
from memory_store.formats.content import Message
from memory_store.formats.parts import (
    LONGEST_NAME,
    NOTHING,
    Call,
    Media,
    Other,
    Part,
    Reasoning,
    Result,
    Slot,
    Text,
    Turn,
    string,
    texts_in,
    with_payload,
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
_PAYLOADS = ("url", "image_url", "file_url", "file_data", "data", "base64")


def is_server_result(kind: str) -> bool:
    """Whether a block of this type is the result of a tool that Anthropic runs."""
    return kind.endswith("_tool_result")


def call_fields(call: Message) -> tuple[str, str]:
    """The names of a chat tool call's body, and of the field in it that holds the arguments."""
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")


def read(message: Message) -> Turn:
    role = message["role"]
    parts = read_content(message, "content", role)
    if len(message) > 2 or not parts:
        parts = _with_other_fields(message, parts)
    name = message.get("name")
    speaker = " ".join(name[:LONGEST_NAME].split()) if isinstance(name, str) else ""
    if role == "tool":
        failed = message.get("is_error") is True
        return Turn(role, [Result(message["tool_call_id"], parts, message, "", failed)], message, speaker)
    turn = Turn("system" if role == "developer" else role, parts, message, speaker)
    if role == "user" and turn.results:
        turn.role = "tool"
    return turn


def _with_other_fields(message: Message, parts: list[Part]) -> list[Part]:
    if not parts and (refusal := string(message, "refusal")):
        parts = [Text(refusal, NOTHING, Slot(message, "refusal"))]
    elif not parts and "parts" in message:  # as in the Vercel AI SDK
        given = message["parts"] if isinstance(message["parts"], list) else []
        parts = [_text(p, "text") for p in given if string(p, "text") and string(p, "type") in ("", "text")]
    spoken = string(message.get("audio"), "transcript")
    if spoken and not any(isinstance(part, Text) and spoken in part.text for part in parts):
        parts.append(Text(spoken, NOTHING))
    if given_calls := message.get("tool_calls"):
        calls = [_chat_call(call) for call in given_calls]
        if parts:  # a framework may hold a call both here and as a block
            ids = {call.id for call in calls}
            parts = [part for part in parts if not _repeats(part, ids)]
        parts += calls
    return parts


def _repeats(part: Part, ids: set[str]) -> bool:
    if isinstance(part, Other):
        return string(part.source, "call_id") in ids - {""}
    return isinstance(part, Call) and part.id in ids


def _chat_call(call: Message) -> Call:
    kind, field = call_fields(call)
    body, is_custom = call[kind], kind == "custom"
    slot = Slot(body, field, "text" if is_custom else "json")
    return Call(call["id"], body["name"], body[field], call, (slot,), is_custom)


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
        return Call(block["id"], block["name"], arguments, block, (Slot(block, "input", "object"),))
    if kind == "tool_result" and role == "user" and string(block, "tool_use_id"):
        inner = read_content(block, "content", "tool")
        return Result(block["tool_use_id"], inner, block, "", block.get("is_error") is True)
    field = "refusal" if kind == "refusal" else "text"
    return _text(block, field) if isinstance(block.get(field), str) else Other(kind, block)


def _text(block: Message, field: str) -> Text:
    return Text(block[field], block, Slot(block, field))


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
