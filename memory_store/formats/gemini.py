"""Gemini's contents. Their fields come in camel case from the API, and in snake case from its SDK."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from memory_store.checks import quoted
from memory_store.codec import dumps
from memory_store.errors import InvalidInput
from memory_store.formats.base import Format, simple_steps
from memory_store.formats.content import ASSISTANT, CALL, SYSTEM, Message, Role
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
    Turn,
    expect,
    is_opaque,
    string,
    with_payload,
    without,
    words,
)

_ROLES = ("user", "model", "system", "tool", "function")
_UNSIGNED = "skip_thought_signature_validator"
"""What Gemini takes as the signature of a call that another model made."""
_STANDARD_BASE64 = str.maketrans("-_", "+/")
_KINDS: dict[str, Literal["image", "audio", "video"]] = {"image": "image", "audio": "audio", "video": "video"}
_PART_FIELDS = ("text", "inlinedata", "filedata", "functioncall", "functionresponse")
_CALL, _RESPONSE = ("functionCall", "function_call"), ("functionResponse", "function_response")


class Gemini(Format):
    name = "gemini"
    list_name = "contents"
    parts_field = "parts"
    reply_role = "model"
    longest_id = 0
    groups_results = needs_object_arguments = needs_user_first = True
    takes_system_messages = takes_media_in_results = False

    def has_shape(self, message: Message) -> bool:
        if "parts" not in message:
            return message.get("role") == "model" and "content" not in message
        return (
            message.get("content") is None
            and message.get("role") != "assistant"
            and "tool_call_id" not in message
        )

    def to_json(self, given: Any) -> Any:
        return _with_base64(given)

    def check(self, message: Message, place: str) -> None:
        role = message.get("role") or "user"
        if role not in _ROLES:
            raise InvalidInput(f"{place}.role: expected user or model beside parts, got {quoted(role)}")
        parts = message.get("parts")
        if parts is not None or role != "model":
            expect(parts, list, f"{place}.parts", "a list of parts")
        for index, part in enumerate(parts or ()):
            at = f"{place}.parts[{index}]"
            expect(part, dict, at, "a part object")
            if "type" in part:
                raise InvalidInput(f"{at}.type: Gemini's parts have no type, and typed parts go in `content`")
            if part.get("text") is not None:
                expect(part["text"], str, f"{at}.text", "a string")
            for name, body, field in (
                ("Call", _call_of(part), "args"),
                ("Response", _response_of(part), "response"),
            ):
                if body is None:
                    continue
                expect(body, dict, f"{at}.function{name}", "an object")
                expect(body.get("name"), str, f"{at}.function{name}.name", "a string")
                expect(body.get(field) or {}, dict, f"{at}.function{name}.{field}", "an object")
                if (role == "model") != (name == "Call") or role == "system":
                    raise InvalidInput(
                        f"{at}.function{name}: a content with the role {role!r} can't hold one"
                    )

    def read(self, message: Message) -> Turn:
        parts = [*map(_read_part, message.get("parts") or ())]
        given = message.get("role")
        role: Role = "assistant" if given == "model" else "system" if given == "system" else "user"
        turn = Turn(role, parts, message)
        if role == "user" and Result in map(type, parts):
            names = {result.name for result in turn.results}
            turn.role, turn.speaker = "tool", names.pop() if len(names) == 1 else ""
        return turn

    def recognizes(self, row: Message) -> bool:
        """A log may spell the role its own way, and the older SDK took a string for a text part."""
        parts = row.get("parts")
        if not isinstance(parts, list) or row.get("content") is not None:
            return False
        fields = (field for part in parts if isinstance(part, dict) for field in part)
        has_known_part = any(field.replace("_", "").lower() in _PART_FIELDS for field in fields)
        return row.get("role") == "model" or has_known_part or str in map(type, parts)

    def tidy(self, message: Message) -> Message:
        """The API knows two roles. Its SDK's examples give responses a third."""
        return message | {"role": "user"} if message.get("role") in ("tool", "function") else message

    def text_part(self, text: str, role: str) -> Message:
        return {"text": text}

    def placeholder(self, part: Message, message: Message, text: str) -> Message:
        """The part's signature stays."""
        return {"text": text} | {name: value for name, value in part.items() if name.startswith("thought")}

    def with_result(self, source: Message, text: str) -> Message:
        field = "functionResponse" if source.get("functionResponse") else "function_response"
        return {field: without(source[field], "parts") | {"response": {"output": text}}}

    def result_for(self, call: Call, text: str) -> Message:
        ids = {"id": call.id} if call.id else {}
        return {
            "role": "user",
            "parts": [{"functionResponse": {**ids, "name": call.name, "response": {"error": text}}}],
        }

    def takes(self, message: Message) -> bool:
        role = message.get("role")
        if role == "model":
            return True
        return role in ("user", None) and "content" not in message and bool(message.get("parts"))

    def takes_media(self, media: Media, role: str) -> bool:
        return _media(media) is not None

    def write(self, turn: Turn) -> list[Message]:
        """Calls from other providers go without ids, so responses go in the order of their calls."""
        contents: list[Message] = []
        parts: list[Message] = []
        if turn.role == "tool" and (results := sorted(turn.results, key=lambda result: result.position)):
            contents.append({"role": "user", "parts": [_response(result) for result in results]})
            inner = (part for result in results if result.format != self.name for part in result.parts)
            parts += [media for part in inner if type(part) is Media and (media := _media(part))]
        signed = False
        for part in turn.parts:
            if type(part) is Call:
                parts.append({"functionCall": {"name": part.name, "args": part.arguments}})
                if not signed:
                    parts[-1]["thoughtSignature"], signed = _signature(part.source) or _UNSIGNED, True
            elif type(part) is Text and part.text:
                parts.append({"text": part.text})
            elif type(part) is Media:
                parts.append(_media(part) or {"text": words([part])})
        if parts:
            contents.append({"role": "model" if turn.role == "assistant" else "user", "parts": parts})
        return contents

    def with_ids(self, turn: Turn) -> Message:
        """The ids of its own calls never change."""
        return turn.source

    def add_reply(self, sent: list[Message], reply: list[Message]) -> None:
        """Calls must follow a user's content, so the model's contents before them join the reply."""
        for content in reply:
            joined = content
            while sent and sent[-1].get("role") == "model":
                joined = content | {"parts": [*(sent.pop().get("parts") or ()), *(joined.get("parts") or ())]}
            sent.append(joined)

    def user_message(self, text: str) -> Message:
        return {"role": "user", "parts": [{"text": text}]}

    def request(
        self, system: Turn | None, messages: list[Message], tools: Sequence[Any], is_ready: bool
    ) -> dict[str, Any]:
        config = {"config": {"system_instruction": words(system.parts)}} if system else {}
        return {**config, "contents": messages}

    def is_ready(self, message: Message, kind: str) -> bool:
        """Most system messages open a session, and so are not among the messages that are sent."""
        return kind == SYSTEM or (self.has_shape(message) and self.takes(message))

    def is_in_order(self, kinds: str, messages: list[Message]) -> bool:
        if SYSTEM in kinds or ASSISTANT + CALL in kinds or not (steps := simple_steps(kinds, messages)):
            return False
        calls = _keys(steps[0], *_CALL)
        if len(calls) == len(steps[0]):
            return calls == _keys(steps[1], *_RESPONSE)
        return all(_keys([a], *_CALL) == _keys([b], *_RESPONSE) for a, b in zip(*steps, strict=True))


FORMAT = Gemini()


def _keys(contents: list[Message], camel_case: str, snake_case: str) -> list[Any]:
    """What ties each call or response to its counterpart: its id, or else its name."""
    return [
        body.get("id") or body["name"]
        for content in contents
        for part in content["parts"]
        if (body := part.get(camel_case) or part.get(snake_case))
    ]


def _with_base64(value: Any, depth: int = 0) -> Any:
    """The SDK's dicts hold signatures and media as bytes, which the API takes as base64."""
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if depth < 8 and isinstance(value, Mapping):
        return {name: _with_base64(item, depth + 1) for name, item in value.items()}
    if depth < 8 and isinstance(value, list | tuple):
        return [_with_base64(item, depth + 1) for item in value]
    return value


def _call_of(part: Message) -> Any:
    return part.get("functionCall") or part.get("function_call")


def _response_of(part: Message) -> Any:
    return part.get("functionResponse") or part.get("function_response")


def _read_part(part: Message) -> Part:
    if len(part) == 1 and type(text := part.get("text")) is str:
        return Text(text, part, Slot(part, "text"))
    if body := _call_of(part):
        slots = (Slot(body, "args", "object"),)
        return Call("gemini", string(body, "id"), body["name"], body.get("args") or {}, part, slots)
    if body := _response_of(part):
        return _read_response(body, part)
    if part.get("thought"):
        return Reasoning(part)
    if part.get("text") is not None:
        return Text(part["text"], part, Slot(part, "text"))
    if media := _read_media(part):
        return media
    names = [name for name, value in part.items() if value is not None and not is_opaque(name, value)]
    return Other(names[0], part) if names else Reasoning(part)


def _read_response(body: Message, part: Message) -> Result:
    response = body.get("response") or {}
    field = next(iter(response)) if len(response) == 1 else ""
    if field in ("output", "result", "error") and isinstance(response[field], str):
        text = Text(response[field], NOTHING, Slot(response, field))
    else:
        text = Text(dumps(response), NOTHING, Slot(body, "response", "object"))
    inner = body["parts"] if isinstance(body.get("parts"), list) else ()
    media = filter(None, (_read_media(each) for each in inner if isinstance(each, dict)))
    return Result("gemini", string(body, "id"), [text, *media], part, body["name"], field == "error")


def _read_media(part: Message) -> Media | None:
    body = next(filter(None, map(part.get, ("inlineData", "inline_data", "fileData", "file_data"))), None)
    if not isinstance(body, dict):
        return None
    media_type = string(body, "mimeType") or string(body, "mime_type")
    media = Media(_KINDS.get(media_type.partition("/")[0], "file"), part, media_type=media_type)
    media.name = string(body, "displayName") or string(body, "display_name")
    uri = string(body, "fileUri") or string(body, "file_uri")
    if uri.startswith(("http://", "https://")) and "generativelanguage.googleapis.com" not in uri:
        return with_payload(media, uri)
    return with_payload(media, string(body, "data").translate(_STANDARD_BASE64))


def _signature(call: Message) -> str:
    """Gemini's own, from a call that it made through its Chat Completions endpoint."""
    extra = call.get("extra_content")
    return string(extra.get("google"), "thought_signature") if isinstance(extra, dict) else ""


def _response(result: Result) -> Message:
    if own := _response_of(result.source):
        body = without(own, "id")
    else:
        body = {
            "name": result.name,
            "response": {"error" if result.is_error else "output": words(result.parts)},
        }
    return {"functionResponse": {"id": result.id, **body} if result.id else body}


def _media(media: Media) -> Message | None:
    if media.source and "type" not in media.source:
        return media.source
    if media.data and media.media_type and not media.texts:
        return {"inlineData": {"mimeType": media.media_type, "data": media.data}}
    if media.url:
        ending = media.url.partition("?")[0].rpartition(".")[2].lower()
        image = f"image/{ending if ending in ('png', 'webp', 'gif') else 'jpeg'}"
        media_type = media.media_type or {"image": image, "file": "application/pdf"}.get(media.kind)
        return {"fileData": {"mimeType": media_type, "fileUri": media.url}} if media_type else None
    return None
