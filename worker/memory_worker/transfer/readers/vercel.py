"""The Vercel AI SDK's messages: the UI's of version 4 and later, and the model's."""

from typing import Any

from memory_worker.transfer.readers.model import Row, as_text, tool_call


def parts_of(row: Row) -> list[Any] | None:
    """None if the message isn't the SDK's. Version 4 has its text in "content" too."""
    parts, content = row.get("parts"), row.get("content")
    if isinstance(parts, list) and any(isinstance(part, dict) and "type" in part for part in parts):
        return parts
    if isinstance(content, list) and any(map(_is_the_sdks, content)):
        return content
    if calls := row.get("toolInvocations"):
        return [{"type": "text", "text": content}, *calls]
    return None


def _is_the_sdks(part: object) -> bool:
    """A part of a model message that no provider has in this shape."""
    match part:
        case {"toolCallId": _} | {"type": "image", "image": _} | {"type": "reasoning", "text": _}:
            return True
        case {"type": "file", "data": _, **rest}:
            return "mediaType" in rest or "mimeType" in rest
    return False


def plain(row: Row, parts: list[Any]) -> list[Row]:
    """A chat message for each step, followed by the results of its calls."""
    own = {key: value for key, value in row.items() if key not in ("parts", "content", "toolInvocations")}
    steps: list[list[Row]] = [[]]
    for part in parts:
        if part.get("type") == "step-start":
            steps.append([])
        else:
            steps[-1].append(part.get("toolInvocation") or part)
    messages = [message for step in filter(None, steps) for message in _step(own, step)]
    return messages or [own | {"content": row.get("content") or ""}]


def _step(own: Row, parts: list[Row]) -> list[Row]:
    texts, calls, results, others = [], [], [], []
    for part in parts:
        kind = part.get("type", "")
        if kind == "text" or ("text" in part and kind != "reasoning"):
            texts.append(part["text"])
        elif call_id := part.get("toolCallId"):
            if kind != "tool-result":
                name = part.get("toolName") or kind.removeprefix("tool-")
                calls.append(tool_call(call_id, name, part.get("input", part.get("args"))))
            if key := next((key for key in ("output", "result", "errorText") if key in part), None):
                output = part[key]
                if kind == "tool-result" and isinstance(output, dict) and output.keys() == {"type", "value"}:
                    output = output["value"]
                results.append(own | {"role": "tool", "tool_call_id": call_id, "content": as_text(output)})
        else:
            others.append(part)
            if kind in ("file", "image"):
                texts.append(f"[{part.get('filename') or 'attachment'}]")
    rest = {key: value for key, value in (("tool_calls", calls), ("other_parts", others)) if value}
    said = [own | {"content": "\n\n".join(filter(None, texts)), **rest}] if texts or rest else []
    return said + results
