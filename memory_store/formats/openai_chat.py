"""OpenAI chat messages: which are accepted, the form in which they are sent, and what they say."""

import json
from typing import Any

from pydantic import BaseModel

from memory_store.checks import plain
from memory_store.codec import printable
from memory_store.errors import InvalidInput
from memory_store.formats.content import Content, Message, ToolCall

_LONGEST_NAME = 256
ROLES = ("system", "developer", "user", "assistant", "tool")


def is_simple(message: object) -> bool:
    """Whether this is a user's or assistant's text and nothing else, as most messages are."""
    return (
        type(message) is dict
        and len(message) == 2
        and type(message.get("content")) is str
        and message.get("role") in ("user", "assistant")
    )


def check_message(given: object, place: str) -> Message:
    """The message as a plain dict, if it is an OpenAI chat message."""
    message: Message = plain(given, place)
    _expect(message, dict, place, "a message object")
    if isinstance(given, BaseModel) and "role" not in message:  # a class for each role has it as a default
        message |= given.model_dump(mode="json", include={"role"})
    role = message.get("role")
    if role not in ROLES:
        raise InvalidInput(f"{place}.role: expected one of {', '.join(ROLES)}, got {ascii(role)[:40]}")
    _check_content(message.get("content"), role, f"{place}.content")
    for field in ("name", "refusal"):
        if message.get(field) is not None:
            _expect(message[field], str, f"{place}.{field}", "a string")
    if role == "tool":
        _expect(message.get("tool_call_id"), str, f"{place}.tool_call_id", "the id of a call")
    calls = message.get("tool_calls")
    if calls is not None:
        _expect(calls, list, f"{place}.tool_calls", "a list")
        if calls and role != "assistant":
            raise InvalidInput(f"{place}.tool_calls: only an assistant message can call tools")
        for index, call in enumerate(calls):
            _check_call(call, f"{place}.tool_calls[{index}]")
    return message


def _check_content(content: Any, role: str, place: str) -> None:
    if isinstance(content, str) or (content is None and role in ("assistant", "tool")):
        return
    _expect(content, list, place, "a string or a list of parts")
    for index, part in enumerate(content):
        _expect(part, dict, f"{place}[{index}]", "a part object")
        _expect(part.get("type"), str, f"{place}[{index}].type", "a string")
        if part["type"] == "text":
            _expect(part.get("text"), str, f"{place}[{index}].text", "a string")


def _check_call(call: Any, place: str) -> None:
    _expect(call, dict, place, "a call object")
    _expect(call.get("id"), str, f"{place}.id", "a string")
    body, argument = call_fields(call)
    _expect(call.get(body), dict, f"{place}.{body}", "an object")
    _expect(call[body].get("name"), str, f"{place}.{body}.name", "a string")
    _expect(call[body].get(argument), str, f"{place}.{body}.{argument}", "a string")


def call_fields(call: Message) -> tuple[str, str]:
    """The names of a tool call's body, and of the field in it that holds the arguments."""
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")


def _expect(value: object, kind: type, place: str, wanted: str) -> None:
    if not isinstance(value, kind):
        got = "nothing" if value is None else type(value).__name__
        raise InvalidInput(f"{place}: expected {wanted}, got {got}")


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


MEDIA = {
    **dict.fromkeys(["image_url", "input_image", "image"], "image"),
    **dict.fromkeys(["input_audio", "audio_url", "audio"], "audio"),
    **dict.fromkeys(["video_url", "video"], "video"),
    **dict.fromkeys(["file", "input_file", "document"], "file"),
}


def content_text(message: Message) -> str:
    """The content's words, with a placeholder for each part that isn't text."""
    content = message.get("content") or message.get("refusal") or ""
    if not isinstance(content, str):
        content = "\n".join(filter(None, map(part_text, content)))
    spoken = _field(message.get("audio"), "transcript")
    return printable(content if spoken in content else f"{content}\n{spoken}".lstrip("\n"))


def part_text(part: Message) -> str:
    """A part's words. For media: a placeholder with the file's name, and then any transcript."""
    kind = part["type"]
    body = part.get(kind)
    if kind in ("text", "refusal") and isinstance(body, str):
        return body
    if kind not in MEDIA:
        return f"[{kind[:40]}]"
    name = _field(body, "filename") or _field(part, "filename") or _field(part, "title")
    label = ": ".join(filter(None, [MEDIA[kind], " ".join(name[:_LONGEST_NAME].split())]))
    return f"[{label}] {_field(body, 'transcript') or _field(part, 'transcript')}".rstrip()


def _field(holder: object, name: str) -> str:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, str) else ""


def content_of(message: Message) -> Content:
    role, name = message["role"], message.get("name")
    calls = []
    for call in message.get("tool_calls") or ():
        body, argument = call_fields(call)
        calls.append(ToolCall(call["id"], printable(call[body]["name"]), printable(call[body][argument])))
    return Content(
        "system" if role == "developer" else role,
        " ".join(printable(name[:_LONGEST_NAME]).split()) if isinstance(name, str) else "",
        content_text(message),
        tuple(calls),
        (message["tool_call_id"],) if role == "tool" else (),
    )


def text_of(message: Message) -> str:
    return content_of(message).whole


def parse_arguments(text: str) -> dict[str, Any] | None:
    """None unless the text is a JSON object that can be sent again. No text means no arguments."""
    try:
        value = json.loads(text.strip() or "{}", strict=False)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


NO_RESULT = "[no result was recorded for this call]"


def call_ids(message: Message) -> list[str]:
    return [call["id"] for call in message.get("tool_calls", ())]


def result_id(message: Message) -> str:
    """The id of the call that a tool message answers."""
    answered: str = message["tool_call_id"]
    return answered


def answers_in_order(calling: Message, results: list[Message], may_wait: bool) -> bool:
    """Whether the results answer the message's calls in order: all of them, unless the rest `may_wait`."""
    calls = calling.get("tool_calls", ())
    if not calls or len(results) > len(calls) or (len(results) < len(calls) and not may_wait):
        return False
    return all(call["id"] == result["tool_call_id"] for call, result in zip(calls, results, strict=False))


def missing_result(call_id: str) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": NO_RESULT}


def text_message(role: str, text: str) -> Message:
    return {"role": role, "content": text}


def joined_system(openings: list[Message], texts: list[str]) -> Message | None:
    """System messages and more texts as one message, which keeps their parts and unknown fields."""
    message: Message = {}
    contents = []
    for opening in openings:
        if opening["content"]:
            message = opening | message
            contents.append(opening["content"])
    contents += texts
    if not contents:
        return None
    if list in map(type, contents):
        parts = [p for c in contents for p in (c if isinstance(c, list) else [{"type": "text", "text": c}])]
        return {**message, "role": "system", "content": parts}
    return {**message, "role": "system", "content": "\n\n".join(contents)}


def with_paragraph(system: Message, text: str) -> tuple[Message, Message]:
    """The system message with the text at its end; and all of that but the text, to count on its own."""
    content = system["content"]
    if isinstance(content, str):
        return {**system, "content": f"{content}\n\n{text}"}, {**system, "content": f"{content}\n\n"}
    return {**system, "content": [*content, {"type": "text", "text": text}]}, system
