"""The Vercel AI SDK's messages: the UI's of version 4 and later, and the model's.

One of them can hold several steps with their results, so it is split into chat messages before it is stored.
"""

import json
from typing import Any, NamedTuple

from memory_store.formats.blocks import text_block
from memory_store.formats.content import Message
from memory_store.formats.openai import UNSENT
from memory_store.formats.parts import expect, string, without

_CONTENT_FIELDS = ("parts", "content", "toolInvocations")


class VercelStep(NamedTuple):
    texts: list[str]
    calls: list[Message]
    results: list[Message]
    others: list[Message]
    """Files, reasoning, sources and the app's own data."""

    @property
    def files(self) -> list[Message]:
        return [part for part in self.others if _is_file(part)]


def vercel_parts(message: Message) -> list[Any] | None:
    """None if the message isn't the SDK's. Version 4 has its text in "content" too."""
    parts, content = message.get("parts"), message.get("content")
    if isinstance(parts, list) and any(isinstance(part, dict) and "type" in part for part in parts):
        return parts
    if isinstance(content, list) and any(map(_is_the_sdks, content)):
        return content
    if (calls := message.get("toolInvocations")) and isinstance(calls, list):
        return [text_block(string(message, "content")), *calls]
    return None


def _is_the_sdks(part: object) -> bool:
    """A part of a model message that no provider has in this shape."""
    match part:
        case {"toolCallId": _} | {"type": "image", "image": _} | {"type": "reasoning", "text": _}:
            return True
        case {"type": "file", "data": _, **rest}:
            return "mediaType" in rest or "mimeType" in rest
    return False


def vercel_steps(parts: list[Any], place: str) -> list[VercelStep]:
    """The steps that hold anything. Raises `InvalidInput` for a part that can't be read."""
    steps = [VercelStep([], [], [], [])]
    for index, given in enumerate(parts):
        at = f"{place}[{index}]"
        expect(given, dict, at, "a part object")
        part = given.get("toolInvocation") or given
        expect(part, dict, f"{at}.toolInvocation", "an object")
        kind = string(part, "type")
        if kind == "step-start":
            steps.append(VercelStep([], [], [], []))
        elif kind == "text" or ("text" in part and kind != "reasoning"):
            expect(part.get("text"), str, f"{at}.text", "a string")
            steps[-1].texts.append(part["text"])
        elif part.get("toolCallId"):
            _add_tool(steps[-1], part, kind)
        else:
            steps[-1].others.append(part)
    return [step for step in steps if any(step)]


def _add_tool(step: VercelStep, part: Message, kind: str) -> None:
    call_id = part["toolCallId"]
    if kind != "tool-result":
        name = part.get("toolName") or kind.removeprefix("tool-")
        function = {"name": name, "arguments": _as_text(part.get("input", part.get("args")) or {})}
        step.calls.append({"id": call_id, "type": "function", "function": function})
    if field := next((name for name in ("output", "result", "errorText") if name in part), None):
        output = part[field]
        if kind == "tool-result" and isinstance(output, dict) and output.keys() == {"type", "value"}:
            output = output["value"]
        step.results.append({"role": "tool", "tool_call_id": call_id, "content": _as_text(output)})


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_file(part: object) -> bool:
    return string(part, "type") in ("file", "image")


def has_tools_or_files(message: Message) -> bool:
    """Whether this is one of the SDK's messages, of which a provider would see only a part."""
    parts = vercel_parts(message) or ()
    is_own = parts is message.get("content")  # there, only the SDK's own form of a file counts
    return any(
        isinstance(part, dict)
        and (
            "toolCallId" in part
            or "toolInvocation" in part
            or (_is_file(part) and (not is_own or _is_the_sdks(part)))
        )
        for part in parts
    )


def as_chat(message: Message, place: str) -> list[Message] | None:
    """A chat message for each step, then the results of its calls. None if it needs no conversion."""
    is_prompt = "id" in message and "content" not in message and message.get("role") != "assistant"
    parts = vercel_parts(message)
    if parts is None or not (is_prompt or has_tools_or_files(message)):
        return None
    role, messages = message.get("role"), []
    field = "content" if parts is message.get("content") else "parts"
    for step in vercel_steps(parts, f"{place}.{field}"):
        text = "\n\n".join(filter(None, step.texts))
        files = [*map(_file, step.files)]
        said: Message = {"role": role, "content": [text_block(text)] * bool(text) + files if files else text}
        if step.calls:
            said["tool_calls"] = step.calls
        if unsent := [part for part in step.others if not _is_file(part)]:
            said[UNSENT] = unsent
        if text or step.calls or (step.others and role != "tool"):
            messages.append(said)
        messages += step.results
    messages = messages or [{"role": role, "content": ""}]
    if own := without(message, "role", *_CONTENT_FIELDS):
        messages[0][UNSENT] = [own, *messages[0].get(UNSENT, ())]
    return messages


def _file(part: Message) -> Message:
    media_type = string(part, "mediaType") or string(part, "mimeType")
    address = string(part, "url") or string(part, "data") or string(part, "image")
    is_image = part["type"] == "image" or media_type.startswith("image/")
    if ":" not in address[:20]:  # bare base64
        address = (
            f"data:{media_type or ('image/png' if is_image else 'application/octet-stream')};base64,{address}"
        )
    if is_image:
        return {"type": "image_url", "image_url": {"url": address}}
    name = string(part, "filename") or "attachment"
    if address.startswith("data:"):
        return {"type": "file", "file": {"filename": name, "file_data": address}}
    return {"type": "input_file", "filename": name, "file_url": address}
