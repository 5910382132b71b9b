"""OpenAI's Chat Completions messages.

This format also reads what no other claims: Anthropic's messages, the Responses API's messages with a role,
and the mixtures of them that gateways and frameworks make.
"""

import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from memory_store.errors import InvalidInput
from memory_store.formats.anthropic_system import SETTINGS, is_system
from memory_store.formats.base import Format, simple_steps
from memory_store.formats.blocks import (
    ANTHROPIC_TYPES,
    CHAT_TYPES,
    FRAMEWORK_TYPES,
    RESPONSES_TYPES,
    is_server_result,
    text_block,
)
from memory_store.formats.content import CALL, RESULT, Message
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
    expect,
    present,
    string,
    without,
    words,
)

OPTIONAL_FIELDS = (
    *("name", "tool_calls", "tool_call_id", "function_call", "refusal", "cache_control"),
    *("reasoning_content", "reasoning_details", "reasoning_signature", "thinking_blocks"),
)
"""What a message may hold beside its role and content, at OpenAI or at a compatible server."""

REASONING_FIELDS = ("reasoning_content", "reasoning")
"""Where DeepSeek, Qwen and other open models put a reply's reasoning, as text."""
UNSENT = "unsent_parts"
"""What a message that was converted as it was stored had for its app alone. No provider is sent it."""

_READ_FIELDS = ("role", "content", "tool_calls", "tool_call_id")
_ITEM_FIELDS = (*_READ_FIELDS, "type", "id", "status", "phase")
_NOT_IN_SPEAKERS = re.compile(r"[\s<|\\/>]+")
_FOREIGN = ANTHROPIC_TYPES | RESPONSES_TYPES | FRAMEWORK_TYPES
_UNREADY = frozenset(["thinking_blocks", "parts", "toolInvocations"])
_AUDIO = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}
_STEP = re.compile(f"{CALL}{RESULT}*|{RESULT}")
_result_id = itemgetter("tool_call_id")


class Chat(Format):
    name = "openai"
    longest_id = 40
    takes_speakers = True
    takes_media_in_results = False
    takes_thinking = True  # through a gateway

    def has_shape(self, message: Message) -> bool:
        return True

    def check(self, message: Message, place: str) -> None:
        if "content" not in message and is_system(message):  # Claude's, with settings and no text
            return
        super().check(message, place)
        for field in ("name", "refusal"):
            if message.get(field) is not None:
                expect(message[field], str, f"{place}.{field}", "a string")
        if message["role"] == "tool":
            expect(message.get("tool_call_id"), str, f"{place}.tool_call_id", "the id of a call")
        calls = message.get("tool_calls")
        if calls is not None:
            expect(calls, list, f"{place}.tool_calls", "a list")
            if calls and message["role"] != "assistant":
                raise InvalidInput(f"{place}.tool_calls: only an assistant message can call tools")
            for index, call in enumerate(calls):
                _check_call(call, f"{place}.tool_calls[{index}]")

    def read(self, message: Message) -> Turn:
        turn = super().read(message)
        if len(message) == 2 and turn.parts:
            return turn
        turn.parts = _with_other_fields(message, turn.parts)
        if reasoning := reasoning_in(message):
            turn.parts.append(Reasoning(reasoning))
        if "name" in message:
            turn.speaker = " ".join(string(message, "name")[:LONGEST_NAME].split())
        if message["role"] == "tool":
            failed = message.get("is_error") is True
            turn.parts = [Result("openai", message["tool_call_id"], turn.parts, message, "", failed)]
        return turn

    def other_fields(self, message: Message) -> Message:
        known = _ITEM_FIELDS if message.get("type") == "message" else _READ_FIELDS
        return without(message, *known, *reasoning_in(message))

    def fields_in(self, row: Message) -> list[str]:
        return ["audio"] if isinstance(row.get("audio"), dict) else []

    def tidy(self, message: Message) -> Message:
        """A copy without empty parts and lists, needless nulls and the fields that only a response has."""
        sent = present(message, "tool_calls", UNSENT)
        content = sent.get("content")
        if isinstance(content, list):
            content = [present(p) for p in content if p["type"] != "text" or p["text"]] or None
        if name := sendable_name(sent.get("name", "")):
            sent["name"] = name
        else:
            sent.pop("name", None)
        if sent["role"] == "assistant":
            audio = sent.get("audio")
            sent = present(sent, "annotations", "parsed", "audio")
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

    def result_for(self, call: Call, text: str) -> Message:
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def takes(self, message: Message) -> bool:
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

    def takes_media(self, media: Media, role: str) -> bool:
        return role in ("user", "tool") and _media(media) is not None

    def write(self, turn: Turn) -> list[Message]:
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
                message["name"] = _NOT_IN_SPEAKERS.sub("_", turn.speaker)[:64]
            if calls:
                message["tool_calls"] = calls
            messages.append(message)
        return messages

    def with_ids(self, turn: Turn) -> Message:
        if turn.role == "tool":
            return turn.source | {"tool_call_id": turn.results[0].id}
        return turn.source | {"tool_calls": [_call(call) for call in turn.calls]}

    def is_ready(self, message: Message, kind: str) -> bool:
        return self.takes(message) and not is_foreign(message) and _UNREADY.isdisjoint(message)

    def is_in_order(self, kinds: str, messages: list[Message]) -> bool:
        """The last calls may still lack their results."""
        if CALL not in kinds:
            return RESULT not in kinds
        steps = simple_steps(kinds, messages)
        ids = [call["id"] for reply in steps[0] for call in reply["tool_calls"]] if steps else []
        if not (steps and ids == [*map(_result_id, steps[1])]):
            ids = _ids_if_answered(kinds, messages)
        return bool(ids) and all(ids) and len(set(ids)) == len(ids) and max(map(len, ids)) <= self.longest_id


FORMAT = Chat()


def is_simple(message: object) -> bool:
    """Whether this is a user's or assistant's text with at most a name, as most messages are."""
    return (
        type(message) is dict
        and type(message.get("content")) is str
        and message.get("role") in ("user", "assistant")
        and (
            len(message) == 2
            or (len(message) == 3 and type(name := message.get("name")) is str and len(name) <= LONGEST_NAME)
        )
    )


def sendable_name(name: str) -> str:
    """A speaker's name without what OpenAI refuses in one."""
    return name if name.isalnum() and len(name) <= 64 else _NOT_IN_SPEAKERS.sub("_", name.strip())[:64]


def is_foreign(message: Message) -> bool:
    """Whether a message with a role and content has parts or fields of another provider."""
    if message.get("type") == "message" or "phase" in message or not SETTINGS.isdisjoint(message):
        return True
    content = message.get("content")
    return type(content) is list and any(
        part["type"] in _FOREIGN
        or is_server_result(part["type"])
        or "citations" in part
        or _is_responses_audio(part)
        for part in content
    )


def _is_responses_audio(part: Message) -> bool:
    return part["type"] == "input_audio" and "input_audio" not in part


def reasoning_in(message: Message) -> Message:
    """The fields of a reply that hold its reasoning as text."""
    if message.get("role") != "assistant":
        return NOTHING
    return {field: message[field] for field in REASONING_FIELDS if type(message.get(field)) is str}


def call_fields(call: Message) -> tuple[str, str]:
    """The names of a chat tool call's body, and of the field in it that holds the arguments."""
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")


def _check_call(call: Any, place: str) -> None:
    expect(call, dict, place, "a call object")
    expect(call.get("id"), str, f"{place}.id", "a string")
    body, argument = call_fields(call)
    expect(call.get(body), dict, f"{place}.{body}", "an object")
    expect(call[body].get("name"), str, f"{place}.{body}.name", "a string")
    expect(call[body].get(argument), str, f"{place}.{body}.{argument}", "a string")


def _with_other_fields(message: Message, parts: list[Part]) -> list[Part]:
    if not parts and (refusal := string(message, "refusal")):
        parts = [Text(refusal, NOTHING, Slot(message, "refusal"))]
    elif not parts and "parts" in message:  # as in the Vercel AI SDK
        given = message["parts"] if isinstance(message["parts"], list) else []
        texts = (part for part in given if string(part, "text") and string(part, "type") in ("", "text"))
        parts = [Text(part["text"], part, Slot(part, "text")) for part in texts]
    spoken = string(message["audio"], "transcript") if "audio" in message else ""
    if spoken and not any(isinstance(part, Text) and spoken in part.text for part in parts):
        parts.append(Text(spoken, NOTHING))
    if given_calls := message.get("tool_calls"):
        calls = [_read_call(call) for call in given_calls]
        if parts:  # a framework may hold a call both here and as a block
            ids = {call.id for call in calls}
            parts = [part for part in parts if not _repeats(part, ids)]
        parts += calls
    return parts


def _repeats(part: Part, ids: set[str]) -> bool:
    if isinstance(part, Other):
        return string(part.source, "call_id") in ids - {""}
    return isinstance(part, Call) and part.id in ids


def _read_call(call: Message) -> Call:
    kind, field = call_fields(call)
    body, is_custom = call[kind], kind == "custom"
    slot = Slot(body, field, "text" if is_custom else "json")
    return Call("openai", call["id"], body["name"], body[field], call, (slot,), is_custom)


def _tidy_call(call: Message) -> Message:
    body, _ = call_fields(call)
    call = present(call, "index")
    return {**call, "type": call.get("type", body), body: present(call[body], "parsed_arguments")}


def _call(call: Call) -> Message:
    if "function" in call.source or "custom" in call.source:
        return {**call.source, "id": call.id}
    arguments = call.arguments_text
    if call.is_custom:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": arguments}}
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _content(parts: Sequence[Part], role: str) -> str | list[Message]:
    if len(parts) == 1 and type(parts[0]) is Text:
        return parts[0].text
    written = []
    for part in parts:
        if type(part) is Text and part.text:
            written.append(text_block(part.text))
        elif type(part) is Media:
            written.append((role == "user" and _media(part)) or text_block(words([part])))
    if any(part["type"] != "text" for part in written):
        return written
    # Anthropic splits a sentence into blocks where a citation starts or ends.
    cited = any(part.source.get("citations") for part in parts)
    return ("" if cited else "\n").join(part["text"] for part in written)


def _media(media: Media) -> Message | None:
    if media.source.get("type") in CHAT_TYPES and not _is_responses_audio(media.source):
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


def _ids_if_answered(kinds: str, messages: list[Message]) -> list[str]:
    """The ids of all calls, if their results follow them in the same order. Otherwise none."""
    ids = []
    for step in _STEP.finditer(kinds):
        start, end = step.span()
        calls = [call["id"] for call in messages[start].get("tool_calls", ())]
        results = [*map(_result_id, messages[start + 1 : end])]
        if not calls or results != (calls if end < len(messages) else calls[: len(results)]):
            return []
        ids += calls
    return ids
