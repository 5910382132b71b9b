"""The items of OpenAI's Responses API.

Reasoning, calls and their outputs are items with no role, so one reply is several stored messages.
"""

from collections.abc import Sequence
from typing import Any

from memory_store.codec import dumps
from memory_store.errors import InvalidInput
from memory_store.formats import blocks
from memory_store.formats.blocks import ANTHROPIC_TYPES, CHAT_TYPES, FRAMEWORK_TYPES, RESPONSES_TYPES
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
    Turn,
    expect,
    string,
    texts_in,
    with_payload,
    without,
    words,
)

LONGEST_ID = 64

APPROVAL = "mcp_approval_request"
_OUTPUT_OF = {
    **{
        f"{tool}_call": f"{tool}_call_output"
        for tool in ("function", "custom_tool", "shell", "apply_patch", "computer", "local_shell")
    },
    "program": "program_output",
    "tool_search_call": "tool_search_output",
    APPROVAL: "mcp_approval_response",
}
_OUTPUTS = frozenset(_OUTPUT_OF.values())
_SERVER_OUTPUTS = ("clock_call_output", "video_metadata_call_output", "video_read_call_output")
_ID_FIELDS = {APPROVAL: "id", "mcp_approval_response": "approval_request_id", "local_shell_call_output": "id"}
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation", "code")
_MESSAGE_FIELDS = frozenset(["role", "content", "type", "id", "status", "phase"])
_FOREIGN = (ANTHROPIC_TYPES | CHAT_TYPES | FRAMEWORK_TYPES | {"text"}) - {"refusal"}
_PARTS = (ANTHROPIC_TYPES | CHAT_TYPES | RESPONSES_TYPES | {"text"}) - {"compaction"}
_WHITE_PIXEL = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


def is_item(message: Message) -> bool:
    """Whether this is an item other than a message."""
    if "role" not in message:
        return "type" in message
    return (
        "content" not in message
        and message.get("type", "message") != "message"
        and message["role"] in ("developer", "system")
    )


def check(item: Message, place: str) -> None:
    kind = item["type"]
    expect(kind, str, f"{place}.type", "a string")
    if kind in _PARTS:
        raise InvalidInput(f"{place}: a {kind!r} part belongs in the content of a message with a role")
    if kind == "message":
        expect(item.get("role"), str, f"{place}.role", "a role")
    if kind in ("human", "ai", "system", "tool", "chat", "user", "assistant"):
        raise InvalidInput(f"{place}.role: expected a role, got the type {kind!r}, which no provider has")
    if kind in _OUTPUT_OF or kind in _OUTPUTS:
        if not kind.startswith("tool_search") and not _id(item):
            raise InvalidInput(f"{place}.{_ID_FIELDS.get(kind, 'call_id')}: expected the id of a call")
        if kind in ("function_call", "custom_tool_call"):
            for field in ("name", "arguments" if kind == "function_call" else "input"):
                expect(item.get(field), str, f"{place}.{field}", "a string")
        if kind in ("function_call_output", "custom_tool_call_output") and not isinstance(
            item.get("output"), str
        ):
            expect(item.get("output"), list, f"{place}.output", "a string or a list of parts")


def tidy(item: Message) -> Message:
    """Without what the SDK adds to an item, and the API refuses."""
    item = without(item, "parsed_arguments", *(["status"] if item.get("status") is None else []))
    if item.get("role") == "assistant" and isinstance(item.get("content"), list):
        item["content"] = [without(part, "parsed") for part in item["content"]]
    return item


def id_field(item: Message) -> str:
    """The field that ties a call and its output together."""
    return "call_id" if "call_id" in item else _ID_FIELDS.get(item["type"], "call_id")


def _id(item: Message) -> str:
    return "" if item.get("execution") == "server" else string(item, id_field(item))


def ends_step(item: Message) -> bool:
    """Whether this is the output of a kind of call that we don't know, which the caller runs."""
    kind = item["type"]
    return bool(kind.endswith("_output") and kind not in _SERVER_OUTPUTS and _id(item))


def read(item: Message) -> Turn:
    kind = item["type"]
    if kind == "reasoning":
        return Turn("assistant", [Reasoning(item)], item)
    if kind in _OUTPUT_OF and (call_id := _id(item)):
        return Turn("assistant", [_read_call(item, call_id)], item)
    if kind in _OUTPUTS and (call_id := _id(item)):
        failed = item.get("status") == "failed"
        return Turn("tool", [Result(call_id, _read_output(item), item, "", failed)], item)
    if kind == "image_generation_call":
        image = Media("image", item, media_type=f"image/{string(item, 'output_format') or 'png'}")
        return Turn("assistant", [with_payload(image, string(item, "result"))], item)
    return Turn("tool" if ends_step(item) else "assistant", [Other(kind, item)], item)


def _read_call(item: Message, call_id: str) -> Call:
    kind = item["type"]
    if kind == "function_call":
        return Call(call_id, item["name"], item["arguments"], item, (Slot(item, "arguments", "json"),))
    if kind == "custom_tool_call":
        return Call(call_id, item["name"], item["input"], item, (Slot(item, "input"),), is_custom=True)
    arguments = {name: item[name] for name in _ARGUMENTS if name in item}
    slots = [text.slot for text in texts_in(item) if text.slot]
    return Call(call_id, string(item, "name") or kind.removesuffix("_call"), arguments, item, slots)


def _read_output(item: Message) -> list[Part]:
    kind, output = item["type"], item.get("output")
    if kind in ("function_call_output", "custom_tool_call_output"):
        return blocks.read_content(item, "output", "tool")
    if kind == "computer_call_output":
        url = string(output, "image_url")
        return [
            Text("[no screenshot]", NOTHING)
            if url == _WHITE_PIXEL
            else with_payload(Media("image", NOTHING), url)
        ]
    if kind == "tool_search_output":
        return [Text(dumps(item.get("tools")), NOTHING)]
    if kind == "mcp_approval_response":
        return [Text("approved" if item.get("approve") else "not approved", NOTHING)]
    return [*texts_in(item)]


def with_output(item: Message, text: str) -> Message:
    """The output item with only this text, in the form that its type takes."""
    kind = item["type"]
    fields: dict[str, dict[str, Any]] = {
        "shell_call_output": {
            "output": [{"stdout": text, "stderr": "", "outcome": {"type": "exit", "exit_code": _exit(item)}}]
        },
        "computer_call_output": {"output": {"type": "computer_screenshot", "image_url": _WHITE_PIXEL}},
        "program_output": {"result": text},
        "tool_search_output": {"tools": []},
        "mcp_approval_response": {"approve": item.get("approve", False)},
    }
    return item | fields.get(kind, {"output": text})


def _exit(item: Message) -> int:
    """The exit code of a shell call's last command; 1 if there is none."""
    try:
        return int(item["output"][-1]["outcome"]["exit_code"])
    except (LookupError, TypeError, ValueError):
        return 1


def result_for(call: Call, text: str) -> Message:
    kind = _OUTPUT_OF[call.source["type"]]
    item: Message = {"type": kind, _ID_FIELDS.get(kind, "call_id"): call.id}
    required: dict[str, Message] = {
        "apply_patch_call_output": {"status": "failed"},
        "program_output": {"id": f"{call.id}_output", "status": "incomplete"},
        "tool_search_output": {"execution": "client"},
    }
    return with_output(item | required.get(kind, {}), text)


def is_reasoning(item: Message) -> bool:
    return item.get("type") == "reasoning"


def without_reasoning(item: Message) -> Message | None:
    """An item whose reasoning is gone. With its id the API would ask for that; some are nothing without."""
    if item.get("type", "message") in (
        "message",
        "function_call",
        "custom_tool_call",
        "shell_call",
        "apply_patch_call",
    ):
        return without(item, "id")
    return None if "id" in item else item


def takes(message: Message) -> bool:
    """Whether the message can be sent as it is."""
    content = message.get("content")
    if content is None or "role" not in message:
        return "type" in message and is_item(message)
    if not _MESSAGE_FIELDS.issuperset(message) and (message.get("type") != "message" or "usage" in message):
        return False
    if type(content) is str:
        return bool(content) or message["role"] != "assistant"
    wrong = "input_text" if message["role"] == "assistant" else "output_text"
    for part in content:
        if part["type"] in _FOREIGN or part["type"] == wrong:
            return False
    return bool(content) or "id" in message


def write(turn: Turn) -> list[Message]:
    items: list[Message] = []
    rest: list[Part] = []
    for part in turn.parts:
        if type(part) is Call:
            kind, field = ("custom_tool_call", "input") if part.is_custom else ("function_call", "arguments")
            items.append({"type": kind, "call_id": part.id, "name": part.name, field: part.arguments_text})
        elif type(part) is Result:
            output = _content(part.parts, "user")
            items.append({"type": "function_call_output", "call_id": part.id, "output": output})
        else:
            rest.append(part)
    role = "user" if turn.role == "tool" else turn.role
    if content := _content(rest, role):
        items.insert(0 if role == "assistant" else len(items), {"role": role, "content": content})
    return items


def with_ids(turn: Turn) -> Message:
    """An item as it is, but for the id that its call or its output now has."""
    ids = [part.id for part in turn.parts if isinstance(part, Call | Result)]
    return turn.source | {id_field(turn.source): ids[0]} if ids else turn.source


def _content(parts: Sequence[Part], role: str) -> str | list[Message]:
    shown = [part for part in parts if type(part) is Media or (type(part) is Text and part.text)]
    if role != "user" or Media not in map(type, shown):
        return words(shown)
    return [(type(part) is Media and _media(part)) or text_part(words([part]), role) for part in shown]


def _media(media: Media) -> Message | None:
    kind = media.source.get("type")
    if kind in RESPONSES_TYPES:
        return media.source
    if media.kind == "image" and media.address:
        return {"type": "input_image", "image_url": media.address, "detail": media.detail or "auto"}
    if media.data and media.media_type == "application/pdf":
        return {"type": "input_file", "filename": media.name or "file.pdf", "file_data": media.address}
    if media.kind == "file" and media.url:
        return {"type": "input_file", "file_url": media.url}
    if file_id := string(media.source.get("file"), "file_id"):  # both of OpenAI's APIs know its files
        return {"type": "input_file", "file_id": file_id}
    return None


def text_part(text: str, role: str) -> Message:
    if role == "assistant":
        return {"type": "output_text", "text": text, "annotations": []}
    return {"type": "input_text", "text": text}
