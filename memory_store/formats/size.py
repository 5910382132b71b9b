"""What a sendable message costs in tokens, and what can be taken out of it to make it cost less."""

from collections.abc import Callable
from typing import Any

from memory_store import large_json
from memory_store.formats import gemini, responses
from memory_store.formats.blocks import SERVER_CALLS, call_fields, is_server_result
from memory_store.formats.content import Message
from memory_store.formats.message import has_role_and_content, read, text_part
from memory_store.formats.parts import (
    Call,
    Media,
    Other,
    Part,
    Reasoning,
    Result,
    Slot,
    Text,
    Turn,
    clone,
    is_opaque,
    placeholder,
    string,
    walk,
    without,
    words,
)
from memory_store.tokens import count, count_again

FRAMING = 4
"""Tokens around each message, its role included, and around each tool call and result."""

# OpenAI's current models bill 1.2 tokens for each patch of 32 by 32 pixels, up to a number of patches.
IMAGE = 3000
_IMAGE_BY_DETAIL = {"low": 308, "original": 12_000}
_UNKNOWN_LENGTH = 1500
_AUDIO_TOKENS_A_SECOND = 10
_ENCRYPTED_CHARACTERS_A_TOKEN = 6
"""For the pages that Anthropic's web search returns. Base64 has four characters for three bytes."""
_SHORT = 200
"""Characters of a result's text that aren't worth leaving out."""

_MESSAGE_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")
_ITEM_FIELDS = (*_MESSAGE_FIELDS, "type", "id", "status", "phase")
_PART_FIELDS = frozenset(
    [
        *("type", "text", "refusal", "annotations", "logprobs"),
        *("id", "name", "input", "function", "custom", "tool_use_id", "content"),
        *("source", "data", "image_url", "file_data", "file_url", "base64", "url", "detail"),
    ]
)
"""Fields of a part that are counted as its text, its call or its media, or that no model is shown."""

# As Anthropic names them, and as the frameworks do.
_SERVER_CALLS = SERVER_CALLS | {"server_tool_call"}
_SERVER_CALL_IDS = ("tool_use_id", "tool_call_id", "id")

Counter = Callable[[str, str], int]


def cost_of(message: Message, encoding: str, counter: Counter = count) -> int:
    """Tokens of the content, name, calls, ids, fields that we don't know, and framing."""
    if len(message) == 2 and type(content := message.get("content")) is str and "role" in message:
        return FRAMING + counter(content, encoding)
    turn = read(message)
    total = 0 if all(type(part) is Result for part in turn.parts) and turn.parts else FRAMING
    total += sum(_part_cost(part, turn, encoding, counter) for part in turn.parts)
    if has_role_and_content(message):
        if name := string(message, "name"):
            total += 1 + count(name, encoding)
        total += sum(_json_cost({field: message[field]}, encoding) for field in _unknown_fields(message))
    return total


def _unknown_fields(message: Message) -> list[str]:
    known = _ITEM_FIELDS if message.get("type") == "message" else _MESSAGE_FIELDS
    return [field for field in message if field not in known]


def _part_cost(part: Part, turn: Turn, encoding: str, counter: Counter = count) -> int:
    if isinstance(part, Reasoning):
        return FRAMING
    if isinstance(part, Other):
        is_page = is_server_result(part.label)
        return (
            _json_cost(part.source, encoding)
            + is_page * _encrypted(part.source) // _ENCRYPTED_CHARACTERS_A_TOKEN
        )
    if isinstance(part, Text):
        total = counter(part.text, encoding)
    elif isinstance(part, Media):
        total = media_price(part) + sum(counter(text.text, encoding) for text in part.texts)
        total += count(part.name, encoding) if part.name else 0
    elif isinstance(part, Call):
        given = part.arguments
        arguments = given if isinstance(given, str) else large_json.write(given, ensure_ascii=False)
        total = FRAMING + count(part.id, encoding) + count(part.name, encoding) + counter(arguments, encoding)
        if isinstance(body := part.source.get(call_fields(part.source)[0]), dict):
            total += _json_cost(without(body, "name", "arguments", "input"), encoding)
    else:
        total = (
            FRAMING
            + 1
            + count(part.id, encoding)
            + (FRAMING + count(part.name, encoding) if part.name else 0)
        )
        total += sum(_part_cost(inner, turn, encoding, counter) for inner in part.parts)
    return total + _json_cost(_unknown_part_fields(part, turn), encoding)


def _unknown_part_fields(part: Part, turn: Turn) -> Message:
    source = part.source
    if source is turn.source or "type" not in source:
        return {}
    return {
        name: value for name, value in source.items() if name not in _PART_FIELDS and name != source["type"]
    }


def media_price(media: Media) -> int:
    if media.kind == "image":
        return _IMAGE_BY_DETAIL.get(media.detail, IMAGE)
    if media.kind == "file" and media.texts:
        return 2 * FRAMING
    if media.kind == "audio" and media.data:
        # Low bit rates (16 kHz mono PCM; 64 kbit/s otherwise), so the length errs on the long side.
        bytes_a_second = 32_000 if media.media_type == "audio/wav" else 8_000
        return (len(media.data) * 3 // 4 // bytes_a_second + 1) * _AUDIO_TOKENS_A_SECOND
    return _UNKNOWN_LENGTH


def _json_cost(fields: Message, encoding: str) -> int:
    shown = fields and _without_opaque({name: value for name, value in fields.items() if value is not None})
    return count_again(large_json.write(shown, ensure_ascii=False), encoding) if shown else 0


def _without_opaque(value: Any) -> Any:
    """What holds nothing opaque is shared: each copy of a large value lengthens the collector's pauses."""
    if not _holds_opaque(value):
        return value
    if isinstance(value, dict):
        return {name: _without_opaque(item) for name, item in value.items() if not is_opaque(name, item)}
    return [_without_opaque(item) for item in value]


def _holds_opaque(value: Any) -> bool:
    if isinstance(value, dict):
        return any(is_opaque(name, item) or _holds_opaque(item) for name, item in value.items())
    return isinstance(value, list) and any(map(_holds_opaque, value))


def _encrypted(value: Any) -> int:
    if isinstance(value, dict):
        return len(string(value, "encrypted_content")) + sum(map(_encrypted, value.values()))
    return sum(map(_encrypted, value)) if isinstance(value, list) else 0


def stub(result: Message, seq: int) -> Message:
    """What stands for a message of old tool results. What else the message says stays."""
    text = f"[result shortened: message {seq}]"
    if result.get("role") == "tool":
        return {"role": "tool", "tool_call_id": result["tool_call_id"], "content": text}
    copy: Message = clone(result)
    for part in read(copy).results:
        _replace_result(part, text)
    return copy


def _replace_result(result: Result, text: str) -> None:
    source = result.source
    if "role" in source or source.get("type") == "tool_result":
        source["content"] = text
    else:
        _replace(source, (responses.with_output if "type" in source else gemini.with_response)(source, text))


def _replace(holder: Message, fields: Message) -> None:
    holder.clear()
    holder.update(fields)


def text_slots(message: Message) -> tuple[Message, list[Slot]]:
    """A copy of the message, and the places in it that hold text that can be cut."""
    copy: Message = clone(message)
    slots: list[Slot | None] = []
    for part in walk(read(copy).parts):
        if isinstance(part, Text):
            slots.append(part.slot)
        elif isinstance(part, Call):
            slots += part.slots
        elif isinstance(part, Media) or (isinstance(part, Other) and part.label != "compaction"):
            slots += [text.slot for text in part.texts]
    return copy, [slot for slot in slots if slot and slot.holder.get(slot.field)]


def drop_a_part(message: Message, seq: int, encoding: str) -> Message | None:
    """The message without its costliest parts that can't be cut, or None if it has none. Reasoning stays."""
    copy: Message = clone(message)
    turn = read(copy)
    parts = turn.parts
    if copy.get("role") == "tool":
        parts = turn.results[0].parts
    whole = sorted((_part_cost(p, turn, encoding), i) for i, p in enumerate(parts) if _can_drop(p, turn))
    unknown = _unknown_fields(copy) if has_role_and_content(copy) else []
    fields = {f: _json_cost({f: copy[f]}, encoding) for f in unknown if not _holds_opaque({f: copy[f]})}
    costliest = max(fields, key=fields.__getitem__, default=None)
    if costliest is not None and (not whole or fields[costliest] + FRAMING > whole[-1][0]):
        marker = f"[{costliest[:40]} left out: message {seq} shortened]"
        content, rest = copy.get("content"), without(copy, costliest)
        if content and isinstance(content, list):
            return rest | {"content": [*content, text_part(copy, marker)]}
        return rest | {"content": f"{content}\n{marker}" if content else marker}
    if not whole:
        return None
    # An eighth at a time, so that a message of thousands of parts takes dozens of passes.
    _leave_out([parts[index] for _, index in whole[-1 - len(whole) // 8 :]], parts, copy, message, seq)
    return copy


def without_media(message: Message, seq: int) -> Message | None:
    """The message with a placeholder for each image, audio or file that it holds inline, or None."""
    copy: Message = clone(message)
    turn = read(copy)
    parts = turn.results[0].parts if copy.get("role") == "tool" else turn.parts
    inline = [part for part in parts if any(map(_is_inline, walk([part]))) and _can_drop(part, turn)]
    if not inline:
        return None
    _leave_out(inline, parts, copy, message, seq)
    return copy


def _is_inline(part: Part) -> bool:
    """A text file doesn't count, since its tokens bound it."""
    return isinstance(part, Media) and len(part.data) > _SHORT and not (part.kind == "file" and part.texts)


def _leave_out(dropped: list[Part], parts: list[Part], copy: Message, message: Message, seq: int) -> None:
    """Put placeholders in the copy of a message, for some of its parts."""
    marker = f"[left out: message {seq} shortened]"
    for part in _with_partners(dropped, parts):
        if isinstance(part, Result):
            _replace_result(part, f"{words(part.parts)} {marker}")
        elif isinstance(part, Media | Other):
            text = f"{words([part]) if isinstance(part, Media) else placeholder(part)} {marker}"
            signature = {name: value for name, value in part.source.items() if name.startswith("thought")}
            is_item = part.source is copy
            _replace(
                part.source,
                {"role": "assistant", "content": text} if is_item else text_part(message, text) | signature,
            )
    for part in parts:  # they point into what was left out
        if isinstance(part, Text) and "citations" in part.source:
            del part.source["citations"]


def _can_drop(part: Part, turn: Turn) -> bool:
    if isinstance(part, Result):
        return any(not isinstance(p, Text) or (not p.slot and len(p.text) > _SHORT) for p in part.parts)
    return isinstance(part, Media | Other) and not (part.source is turn.source and turn.role == "tool")


def _with_partners(dropped: list[Part], parts: list[Part]) -> list[Part]:
    """A tool that Anthropic ran goes with its result."""

    def server_id(part: Part) -> str:
        if isinstance(part, Other) and (part.label in _SERVER_CALLS or is_server_result(part.label)):
            return next(filter(None, (string(part.source, name) for name in _SERVER_CALL_IDS)), "")
        return ""

    ids = set(map(server_id, dropped)) - {""}
    return [part for part in dropped if not server_id(part)] + [p for p in parts if server_id(p) in ids]


def bare_form(message: Message) -> Message:
    """Only what the provider requires of the message, with its texts as one."""
    copy: Message = clone(message)
    turn = read(copy)
    for part in turn.parts:
        if isinstance(part, Text | Call):
            for name, value in _unknown_part_fields(part, turn).items():
                if name != "caller" and not _holds_opaque({name: value}):
                    del part.source[name]
    if responses.is_item(copy):
        return copy
    copy.pop("name", None)
    field = "parts" if gemini.is_content(copy) else "content"
    parts = turn.results[0].parts if copy.get("role") == "tool" else turn.parts
    texts = [part for part in parts if isinstance(part, Text) and part.source]
    if texts and isinstance(copy.get(field), list):
        if len(texts) == len(copy[field]) and field == "content" and "type" not in copy:
            copy[field] = words(texts)
        else:
            merged = {id(text.source) for text in texts[1:]}
            texts[0].source["text"] = words(texts)
            copy[field] = [part for part in copy[field] if id(part) not in merged]
    return copy
