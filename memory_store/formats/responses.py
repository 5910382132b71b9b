"""The items of OpenAI's Responses API.

Reasoning, calls and their outputs are items with no role, so one reply is several stored messages.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from operator import eq, itemgetter
from typing import Any

from memory_store.codec import dumps
from memory_store.errors import InvalidInput
from memory_store.formats import blocks
from memory_store.formats.base import Format, simple_steps
from memory_store.formats.blocks import ANTHROPIC_TYPES, CHAT_TYPES, FRAMEWORK_TYPES, RESPONSES_TYPES
from memory_store.formats.content import ASSISTANT, CALL, RESULT, Message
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

_APPROVAL = "mcp_approval_request"
_OUTPUT_OF = {
    **{
        f"{tool}_call": f"{tool}_call_output"
        for tool in ("function", "custom_tool", "shell", "apply_patch", "computer", "local_shell")
    },
    "program": "program_output",
    "tool_search_call": "tool_search_output",
    _APPROVAL: "mcp_approval_response",
}
_OUTPUTS = frozenset(_OUTPUT_OF.values())
_SERVER_OUTPUTS = ("clock_call_output", "video_metadata_call_output", "video_read_call_output")
_ID_FIELDS = {
    _APPROVAL: "id",
    "mcp_approval_response": "approval_request_id",
    "local_shell_call_output": "id",
}
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation", "code")
_MESSAGE_FIELDS = frozenset(["role", "content", "type", "id", "status", "phase"])
_FOREIGN = (ANTHROPIC_TYPES | CHAT_TYPES | FRAMEWORK_TYPES | {"text"}) - {"refusal"}
_PARTS = (ANTHROPIC_TYPES | CHAT_TYPES | RESPONSES_TYPES | {"text"}) - {"compaction"}
_WHITE_PIXEL = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)
_KNOWN_ITEM = re.compile(r"(_call|_output|_tools|_reference|^mcp_.*|^reasoning|^compaction|^program)$")
_SENDABLE_WITHOUT_ID = ("message", "function_call", "custom_tool_call", "shell_call", "apply_patch_call")
_REPLY_KINDS = frozenset([ASSISTANT, CALL])
_REPLIES = re.compile(f"[{ASSISTANT}{CALL}]{{2,}}")
_STEP = re.compile(f"{CALL}[{ASSISTANT}{CALL}]*{RESULT}*|{RESULT}")
_call_id = itemgetter("call_id")


class Responses(Format):
    name = "responses"
    list_name = "input"
    parts_field = ""
    takes_several_openings = takes_low_detail = True

    def has_shape(self, message: Message) -> bool:
        """Only an item that is no message. The chat format reads those."""
        if "role" not in message:
            return "type" in message
        return (
            "content" not in message
            and message.get("type", "message") != "message"
            and message["role"] in ("developer", "system")
        )

    def check(self, message: Message, place: str) -> None:
        kind = message["type"]
        expect(kind, str, f"{place}.type", "a string")
        if kind in _PARTS:
            raise InvalidInput(f"{place}: a {kind!r} part belongs in the content of a message with a role")
        if kind == "message":
            expect(message.get("role"), str, f"{place}.role", "a role")
        if kind in ("human", "ai", "system", "tool", "chat", "user", "assistant"):
            raise InvalidInput(f"{place}.role: expected a role, got the type {kind!r}, which no provider has")
        if kind in _OUTPUT_OF or kind in _OUTPUTS:
            if not kind.startswith("tool_search") and not _id(message):
                raise InvalidInput(f"{place}.{_ID_FIELDS.get(kind, 'call_id')}: expected the id of a call")
            if kind in ("function_call", "custom_tool_call"):
                for field in ("name", "arguments" if kind == "function_call" else "input"):
                    expect(message.get(field), str, f"{place}.{field}", "a string")
            if kind in ("function_call_output", "custom_tool_call_output") and not isinstance(
                message.get("output"), str
            ):
                expect(message.get("output"), list, f"{place}.output", "a string or a list of parts")

    def read(self, message: Message) -> Turn:
        kind = message["type"]
        if kind == "reasoning":
            return Turn("assistant", [Reasoning(message)], message)
        if kind in _OUTPUT_OF and (call_id := _id(message)):
            return Turn("assistant", [_read_call(message, call_id)], message)
        if kind in _OUTPUTS and (call_id := _id(message)):
            failed = message.get("status") == "failed"
            return Turn(
                "tool", [Result("responses", call_id, _read_output(message), message, "", failed)], message
            )
        if kind == "image_generation_call":
            image = Media("image", message, media_type=f"image/{string(message, 'output_format') or 'png'}")
            return Turn("assistant", [with_payload(image, string(message, "result"))], message)
        return Turn("tool" if _ends_step(message) else "assistant", [Other(kind, message)], message)

    def recognizes(self, row: Message) -> bool:
        if "role" in row:
            return self.has_shape(row) and "tools" in row
        return bool(_KNOWN_ITEM.search(string(row, "type")))

    def fields_in(self, row: Message) -> list[str]:
        fields = ["phase"] if row.get("phase") in ("commentary", "final_answer") else []
        if row.get("type") == "message" and "model" not in row and isinstance(row.get("content"), list):
            fields += [field for field in ("type", "id", "status") if field in row]
        return fields

    def tidy(self, message: Message) -> Message:
        item = without(message, "parsed_arguments", *(["status"] if message.get("status") is None else []))
        if item.get("role") == "assistant" and isinstance(item.get("content"), list):
            item["content"] = [without(part, "parsed") for part in item["content"]]
        return item

    def text_part(self, text: str, role: str) -> Message:
        if role == "assistant":
            return {"type": "output_text", "text": text, "annotations": []}
        return {"type": "input_text", "text": text}

    def placeholder(self, part: Message, message: Message, text: str) -> Message:
        if self.has_shape(message):  # the part is the whole item
            return {"role": "assistant", "content": text}
        return super().placeholder(part, message, text)

    def with_result(self, source: Message, text: str) -> Message:
        kind = source["type"]
        fields: dict[str, dict[str, Any]] = {
            "shell_call_output": {
                "output": [
                    {"stdout": text, "stderr": "", "outcome": {"type": "exit", "exit_code": _exit(source)}}
                ]
            },
            "computer_call_output": {"output": {"type": "computer_screenshot", "image_url": _WHITE_PIXEL}},
            "program_output": {"result": text},
            "tool_search_output": {"tools": []},
            "mcp_approval_response": {"approve": source.get("approve", False)},
        }
        return source | fields.get(kind, {"output": text})

    def result_for(self, call: Call, text: str) -> Message:
        kind = _OUTPUT_OF[call.source["type"]]
        item: Message = {"type": kind, _ID_FIELDS.get(kind, "call_id"): call.id}
        required: dict[str, Message] = {
            "apply_patch_call_output": {"status": "failed"},
            "program_output": {"id": f"{call.id}_output", "status": "incomplete"},
            "tool_search_output": {"execution": "client"},
        }
        return self.with_result(item | required.get(kind, {}), text)

    def is_piece(self, message: Message) -> bool:
        return "type" in message and (
            self.has_shape(message) or (message["type"] == "message" and self.takes(message))
        )

    def later_pieces(self, kinds: str, messages: list[Message]) -> Iterator[int]:
        """Items in a row are one reply. But a message that only a message precedes opens its own."""
        for run in _REPLIES.finditer(kinds):
            follows_piece = has_other_item = False
            for index in range(*run.span()):
                is_piece = self.is_piece(messages[index])
                has_other_item = is_piece and (has_other_item or messages[index]["type"] != "message")
                if follows_piece and has_other_item:
                    yield index
                follows_piece = is_piece

    def without_reasoning(self, piece: Message) -> Message | None:
        """Given an item's id, the API asks for the reasoning that came with it."""
        if piece.get("type", "message") in _SENDABLE_WITHOUT_ID:
            return without(piece, "id")
        return None if "id" in piece else piece

    def unsendable(self, kinds: str, messages: list[Message]) -> set[int]:
        """The API refuses stored reasoning unless the next piece of its reply follows."""
        dangling: set[int] = set()
        for index in reversed([i for i, item in enumerate(messages) if item.get("type") == "reasoning"]):
            after = index + 1
            goes_on = kinds[after : after + 1] in _REPLY_KINDS and self.is_piece(messages[after])
            if "id" in messages[index] and (not goes_on or after in dangling):
                dangling.add(index)
        return dangling

    def takes(self, message: Message) -> bool:
        content = message.get("content")
        if content is None or "role" not in message:
            return "type" in message and self.has_shape(message)
        if not _MESSAGE_FIELDS.issuperset(message) and (
            message.get("type") != "message" or "usage" in message
        ):
            return False
        if type(content) is str:
            return bool(content) or message["role"] != "assistant"
        wrong = "input_text" if message["role"] == "assistant" else "output_text"
        for part in content:
            if part["type"] in _FOREIGN or part["type"] == wrong:
                return False
        return bool(content) or "id" in message

    def write(self, turn: Turn) -> list[Message]:
        items: list[Message] = []
        rest: list[Part] = []
        for part in turn.parts:
            if type(part) is Call:
                kind, field = (
                    ("custom_tool_call", "input") if part.is_custom else ("function_call", "arguments")
                )
                items.append(
                    {"type": kind, "call_id": part.id, "name": part.name, field: part.arguments_text}
                )
            elif type(part) is Result:
                output = _content(part.parts, "user")
                items.append({"type": "function_call_output", "call_id": part.id, "output": output})
            else:
                rest.append(part)
        role = "user" if turn.role == "tool" else turn.role
        if content := _content(rest, role):
            items.insert(0 if role == "assistant" else len(items), {"role": role, "content": content})
        return items

    def with_ids(self, turn: Turn) -> Message:
        ids = [part.id for part in turn.parts if isinstance(part, Call | Result)]
        return turn.source | {_id_field(turn.source): ids[0]} if ids else turn.source

    def is_ready(self, message: Message, kind: str) -> bool:
        if kind not in (CALL, RESULT):
            return self.takes(message) and "call_id" not in message
        return (
            self.has_shape(message)
            and type(self.read(message).parts[0]) is not Other
            and 0 < len(string(message, "call_id")) <= self.longest_id
        )

    def is_in_order(self, kinds: str, messages: list[Message]) -> bool:
        types = [*map(dict.get, messages, repeat("type"))]
        if "reasoning" in types:
            follows = [False, *map(eq, types, repeat("reasoning"))]
            if (
                follows[-1]
                or None in compress(types, follows)
                or not _REPLY_KINDS.issuperset(compress(kinds, follows))
            ):
                return False
        if steps := simple_steps(kinds, messages):
            ids = [*map(_call_id, steps[0])]
            return ids == [*map(_call_id, steps[1])] and len(set(ids)) == len(ids)
        ids = []
        for start, end in map(re.Match.span, _STEP.finditer(kinds)):
            calls = [messages[i]["call_id"] for i in range(start, end) if kinds[i] == CALL]
            results = [messages[i]["call_id"] for i in range(start, end) if kinds[i] == RESULT]
            if calls != results or None in types[start:end]:
                return False
            ids += calls
        return len(set(ids)) == len(ids)


FORMAT = Responses()


def _id_field(item: Message) -> str:
    """The field that ties a call and its output together."""
    return "call_id" if "call_id" in item else _ID_FIELDS.get(item["type"], "call_id")


def _id(item: Message) -> str:
    return "" if item.get("execution") == "server" else string(item, _id_field(item))


def _ends_step(item: Message) -> bool:
    """Whether this is the output of a kind of call that we don't know, which the caller runs."""
    kind = item["type"]
    return bool(kind.endswith("_output") and kind not in _SERVER_OUTPUTS and _id(item))


def _read_call(item: Message, call_id: str) -> Call:
    kind = item["type"]
    if kind == "function_call":
        return Call(
            "responses", call_id, item["name"], item["arguments"], item, (Slot(item, "arguments", "json"),)
        )
    if kind == "custom_tool_call":
        return Call(
            "responses", call_id, item["name"], item["input"], item, (Slot(item, "input"),), is_custom=True
        )
    arguments = {name: item[name] for name in _ARGUMENTS if name in item}
    slots = [text.slot for text in texts_in(item) if text.slot]
    name = string(item, "name") or kind.removesuffix("_call")
    return Call("responses", call_id, name, arguments, item, slots, is_portable=kind != _APPROVAL)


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


def _exit(item: Message) -> int:
    """The exit code of a shell call's last command; 1 if there is none."""
    try:
        return int(item["output"][-1]["outcome"]["exit_code"])
    except (LookupError, TypeError, ValueError):
        return 1


def _content(parts: Sequence[Part], role: str) -> str | list[Message]:
    if len(parts) == 1 and type(parts[0]) is Text:
        return parts[0].text
    shown = [part for part in parts if type(part) is Media or (type(part) is Text and part.text)]
    if role != "user" or Media not in map(type, shown):
        return words(shown)
    return [(type(part) is Media and _media(part)) or FORMAT.text_part(words([part]), role) for part in shown]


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
