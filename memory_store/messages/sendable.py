"""A stored message in the form that a chat endpoint accepts."""

from typing import Any

from memory_store.codec import printable
from memory_store.messages import Message
from memory_store.messages.validate import call_fields, is_simple

USER, ASSISTANT, CALL, RESULT, SYSTEM = "u", "a", "c", "r", "s"
_KINDS = {"user": USER, "assistant": ASSISTANT, "tool": RESULT, "system": SYSTEM, "developer": SYSTEM}


def kind_of(message: Message) -> str:
    """One letter for the part that a message plays in a round."""
    return CALL if message.get("tool_calls") else _KINDS[message["role"]]


def sendable(message: Message) -> Message:
    """A copy without empty parts and lists, needless nulls and the fields that only a response has."""
    if is_simple(message):
        return {"role": message["role"], "content": printable(message["content"])}
    sent = _without(_printable(message), "tool_calls")
    content = sent.get("content")
    if isinstance(content, list):
        content = [_without(p) for p in content if p["type"] != "text" or p["text"]] or None
    if sent["role"] == "assistant":
        audio = sent.get("audio")
        sent = _without(sent, "annotations", "parsed", "audio")
        if isinstance(audio, dict) and "id" in audio:
            sent["audio"] = {"id": audio["id"]}
            content = content or (str(audio["transcript"]) if audio.get("transcript") else None)
        content = content or sent.pop("refusal", content)
    if message.get("tool_calls"):
        if "content" in message or content is not None:
            sent["content"] = content
        sent["tool_calls"] = [_call(call) for call in _printable(message["tool_calls"])]
    else:
        sent["content"] = content or ""
    return sent


def _call(call: Message) -> Message:
    body, _ = call_fields(call)
    call = _without(call, "index")
    return {**call, "type": call.get("type", body), body: _without(call[body], "parsed_arguments")}


def _without(fields: Message, *names: str) -> Message:
    return {name: value for name, value in fields.items() if value is not None and name not in names}


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_printable(item) for item in value]
    return value
