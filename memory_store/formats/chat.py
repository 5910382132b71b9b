"""OpenAI's Chat Completions messages."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from memory_store.checks import quoted
from memory_store.codec import printable
from memory_store.errors import InvalidInput
from memory_store.formats.blocks import (
    ANTHROPIC_TYPES,
    CHAT_TYPES,
    FRAMEWORK_TYPES,
    RESPONSES_TYPES,
    call_fields,
    is_server_result,
)
from memory_store.formats.content import Message
from memory_store.formats.parts import NOTHING, Call, Media, Part, Result, Text, Turn, expect, words

ROLES = ("system", "developer", "user", "assistant", "tool")
LONGEST_ID = 40

NOT_IN_SPEAKERS = re.compile(r"[\s<|\\/>]+")
_FOREIGN = ANTHROPIC_TYPES | RESPONSES_TYPES | FRAMEWORK_TYPES
_AUDIO = {"audio/wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}


def is_simple(message: object) -> bool:
    """Whether this is a user's or assistant's text and nothing else, as most messages are."""
    return (
        type(message) is dict
        and len(message) == 2
        and type(message.get("content")) is str
        and message.get("role") in ("user", "assistant")
    )


def check(message: Message, place: str) -> None:
    """Also passes Anthropic's messages, and those Responses items that have a role and content."""
    role = message.get("role")
    if role not in ROLES:
        raise InvalidInput(f"{place}.role: expected one of {', '.join(ROLES)}, got {quoted(role)}")
    _check_content(message.get("content"), role, f"{place}.content")
    for field in ("name", "refusal"):
        if message.get(field) is not None:
            expect(message[field], str, f"{place}.{field}", "a string")
    if role == "tool":
        expect(message.get("tool_call_id"), str, f"{place}.tool_call_id", "the id of a call")
    calls = message.get("tool_calls")
    if calls is not None:
        expect(calls, list, f"{place}.tool_calls", "a list")
        if calls and role != "assistant":
            raise InvalidInput(f"{place}.tool_calls: only an assistant message can call tools")
        for index, call in enumerate(calls):
            _check_call(call, f"{place}.tool_calls[{index}]")


def _check_content(content: Any, role: str, place: str) -> None:
    if isinstance(content, str) or (content is None and role in ("assistant", "tool")):
        return
    expect(content, list, place, "a string or a list of parts")
    for index, part in enumerate(content):
        expect(part, dict, f"{place}[{index}]", "a part object")
        expect(part.get("type"), str, f"{place}[{index}].type", "a string")
        if part["type"] == "text":
            expect(part.get("text"), str, f"{place}[{index}].text", "a string")


def check_text_parts(parts: list[Any], place: str) -> list[Message]:
    """The parts that aren't empty, ready to be sent."""
    _check_content(parts, "system", place)
    for index, part in enumerate(parts):
        if part["type"] != "text":
            raise InvalidInput(f"{place}[{index}].type: expected text, got {quoted(part['type'])}")
    return [_present(part) | {"text": printable(part["text"])} for part in parts if part["text"]]


def _check_call(call: Any, place: str) -> None:
    expect(call, dict, place, "a call object")
    expect(call.get("id"), str, f"{place}.id", "a string")
    body, argument = call_fields(call)
    expect(call.get(body), dict, f"{place}.{body}", "an object")
    expect(call[body].get("name"), str, f"{place}.{body}.name", "a string")
    expect(call[body].get(argument), str, f"{place}.{body}.{argument}", "a string")


def tidy(message: Message) -> Message:
    """A copy without empty parts and lists, needless nulls and the fields that only a response has."""
    sent = _present(message, "tool_calls")
    content = sent.get("content")
    if isinstance(content, list):
        content = [_present(p) for p in content if p["type"] != "text" or p["text"]] or None
    if name := NOT_IN_SPEAKERS.sub("_", sent.get("name", "").strip())[:64]:
        sent["name"] = name
    else:
        sent.pop("name", None)
    if sent["role"] == "assistant":
        audio = sent.get("audio")
        sent = _present(sent, "annotations", "parsed", "audio")
        if isinstance(audio, dict) and "id" in audio:
            sent["audio"] = {"id": audio["id"]}
            content = content or (str(audio["transcript"]) if audio.get("transcript") else None)
        content = content or sent.pop("refusal", content)
    if message.get("tool_calls"):
        if "content" in message or content is not None:
            sent["content"] = content
        sent["tool_calls"] = [_tidy_call(call) for call in message["tool_calls"]]
    else:
        sent["content"] = content or ""
    return sent


def _tidy_call(call: Message) -> Message:
    body, _ = call_fields(call)
    call = _present(call, "index")
    return {**call, "type": call.get("type", body), body: _present(call[body], "parsed_arguments")}


def _present(fields: Message, *unwanted: str) -> Message:
    return {name: value for name, value in fields.items() if value is not None and name not in unwanted}


def is_foreign(message: Message) -> bool:
    """Whether a message with a role and content has parts or fields of another provider."""
    if message.get("type") == "message" or "phase" in message:
        return True
    content = message.get("content")
    return type(content) is list and any(
        part["type"] in _FOREIGN or is_server_result(part["type"]) or "citations" in part for part in content
    )


def takes(message: Message) -> bool:
    """Whether the message can be sent as it is."""
    role, content = message.get("role"), message.get("content")
    if content is None:
        return "tool_calls" in message and role == "assistant"
    if not content and role == "assistant":
        return "tool_calls" in message or "audio" in message or "function_call" in message
    if role is None:
        return False
    if "response_metadata" in message:  # LangChain translates its own blocks
        return True
    if role == "tool" and type(content) is list and any(part["type"] in CHAT_TYPES for part in content):
        return False
    return not is_foreign(message)


def write(turn: Turn) -> list[Message]:
    """A tool message takes only text, so what else a result holds follows it in a user message."""
    messages: list[Message] = []
    rest: list[Part] = []
    calls = []
    for part in turn.parts:
        if type(part) is Call:
            calls.append(_call(part))
        elif type(part) is Result:
            messages.append({"role": "tool", "tool_call_id": part.id, "content": words(part.parts)})
            if media := [p for p in part.parts if type(p) is Media and not p.texts and _media(p)]:
                rest += [Text(f"[from the result of {part.id}]", NOTHING), *media]
        else:
            rest.append(part)
    role = "user" if turn.role == "tool" else turn.role
    content = _content(rest, role)
    if content or calls:
        message: Message = {"role": role, "content": content or None}
        if turn.speaker and turn.role != "tool":
            message["name"] = NOT_IN_SPEAKERS.sub("_", turn.speaker)[:64]
        if calls:
            message["tool_calls"] = calls
        messages.append(message)
    return messages


def with_ids(turn: Turn) -> Message:
    """A chat message as it is, but for the ids that its calls or its result now have."""
    if turn.role == "tool":
        return turn.source | {"tool_call_id": turn.results[0].id}
    return turn.source | {"tool_calls": [_call(call) for call in turn.calls]}


def steps_are_sendable(messages: list[Message], steps: Iterable[tuple[int, int]]) -> bool:
    """Whether the results in each span follow their calls in order, with ids that are short and unique."""
    ids = []
    for start, end in steps:
        calls = messages[start].get("tool_calls", ())
        missing = len(calls) - (end - start - 1)
        if not calls or missing < 0 or (missing and end < len(messages)):
            return False
        for call in calls:
            start += 1  # noqa: PLW2901
            if start < end and call["id"] != messages[start]["tool_call_id"]:
                return False
            ids.append(call["id"])
    unique = set(ids)
    return len(unique) == len(ids) and "" not in unique and max(map(len, ids)) <= LONGEST_ID


def _call(call: Call) -> Message:
    if "function" in call.source or "custom" in call.source:
        return {**call.source, "id": call.id}
    arguments = call.arguments_text
    if call.is_custom:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": arguments}}
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _content(parts: Sequence[Part], role: str) -> str | list[Message]:
    written = []
    for part in parts:
        if type(part) is Text and part.text:
            written.append(text_part(part.text))
        elif type(part) is Media:
            written.append((role == "user" and _media(part)) or text_part(words([part])))
    if any(part["type"] != "text" for part in written):
        return written
    # Anthropic splits a sentence into blocks where a citation starts or ends.
    cited = any(part.source.get("citations") for part in parts)
    return ("" if cited else "\n").join(part["text"] for part in written)


def _media(media: Media) -> Message | None:
    if media.source.get("type") in CHAT_TYPES:
        return media.source
    if media.kind == "image" and media.address:
        detail = {"detail": media.detail} if media.detail in ("low", "high") else {}
        return {"type": "image_url", "image_url": {"url": media.address, **detail}}
    if media.data and media.media_type in _AUDIO:
        return {
            "type": "input_audio",
            "input_audio": {"data": media.data, "format": _AUDIO[media.media_type]},
        }
    if media.data and media.media_type == "application/pdf":
        return {"type": "file", "file": {"filename": media.name or "file.pdf", "file_data": media.address}}
    return None


def text_part(text: str) -> Message:
    return {"type": "text", "text": text}


def result_for(call: Call, text: str) -> Message:
    return {"role": "tool", "tool_call_id": call.id, "content": text}


def text_message(role: str, text: str | list[Message]) -> Message:
    return {"role": role, "content": text}


def joined_system(openings: list[Message], texts: Sequence[str | list[Message]]) -> Message | None:
    """System messages and more texts as one message, which keeps their parts and unknown fields."""
    message: Message = {}
    contents: list[Any] = []
    for opening in openings:
        if opening["content"]:
            message = opening | message
            contents.append(opening["content"])
    contents += texts
    if not contents:
        return None
    if list in map(type, contents):
        parts = [p for c in contents for p in (c if isinstance(c, list) else [text_part(c)])]
        return {**message, "role": "system", "content": parts}
    return {**message, "role": "system", "content": "\n\n".join(contents)}


def split_system(head: list[Message]) -> tuple[Message | None, list[Message]]:
    """The system message that stands first, if one does, and the messages after it."""
    return (head[0], head[1:]) if head and head[0]["role"] == "system" else (None, head)


def with_paragraph(system: Message, text: str) -> tuple[Message, Message]:
    """The system message with the text at its end; and all of that but the text, to count on its own."""
    content = system["content"]
    if isinstance(content, str):
        return {**system, "content": f"{content}\n\n{text}"}, {**system, "content": f"{content}\n\n"}
    return {**system, "content": [*content, text_part(text)]}, system
