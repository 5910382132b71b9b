"""The items of OpenAI's Responses API.

Reasoning, calls and their outputs are items with no role, so one reply is several stored messages.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from operator import eq, itemgetter
from typing import Any

from memory_store.errors import InvalidInput
from memory_store.formats.base import Format, simple_steps
from memory_store.formats.blocks import ANTHROPIC_TYPES, CHAT_TYPES, FRAMEWORK_TYPES, RESPONSES_TYPES
from memory_store.formats.content import ASSISTANT, CALL, RESULT, Message
from memory_store.formats.parts import (
    Call,
    Media,
    Other,
    Part,
    Reasoning,
    Result,
    Text,
    Turn,
    expect,
    string,
    with_payload,
    without,
    words,
)
from memory_store.formats.responses_items import (
    FUNCTION_CALLS,
    ID_FIELDS,
    OUTPUT_OF,
    OUTPUTS,
    WHITE_PIXEL,
    ends_step,
    exit_code,
    has_blank_id,
    id_field,
    id_of,
    program_of,
    read_call,
    read_output,
    stays_open,
)

_MESSAGE_FIELDS = frozenset(["role", "content", "type", "id", "status", "phase"])
_FOREIGN = (ANTHROPIC_TYPES | CHAT_TYPES | FRAMEWORK_TYPES | {"text"}) - {"refusal", "input_audio"}
_PARTS = (ANTHROPIC_TYPES | CHAT_TYPES | RESPONSES_TYPES | {"text"}) - {"compaction"}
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
    takes_several_openings = True
    lasting_marks = ('"async":true', '"type":"program"', '"configuration_update"')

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
        if kind in OUTPUT_OF or kind in OUTPUTS:
            if not (kind.startswith("tool_search") or id_of(message) or has_blank_id(message)):
                raise InvalidInput(f"{place}.{ID_FIELDS.get(kind, 'call_id')}: expected the id of a call")
            if kind in FUNCTION_CALLS:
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
        if kind in OUTPUT_OF and (call_id := id_of(message)):
            call = read_call(message, call_id)
            if "async" in message or "caller" in message or kind == "program":
                call.is_async, call.is_program = stays_open(message), kind == "program"
                call.program = program_of(message)
            return Turn("assistant", [call], message)
        if kind in OUTPUTS and (call_id := id_of(message)):
            failed = message.get("status") == "failed"
            return Turn(
                "tool", [Result("responses", call_id, read_output(message), message, "", failed)], message
            )
        if kind == "image_generation_call":
            image = Media("image", message, media_type=f"image/{string(message, 'output_format') or 'png'}")
            return Turn("assistant", [with_payload(image, string(message, "result"))], message)
        return Turn("tool" if ends_step(message) else "assistant", [Other(kind, message)], message)

    def lasts(self, message: Message) -> bool:
        return message.get("type") == "configuration_update"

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
        item = without(message, "parsed_arguments")
        if item.get("status") is None and item.get("async") is not True:  # for those, null means completed
            item.pop("status", None)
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
                    {
                        "stdout": text,
                        "stderr": "",
                        "outcome": {"type": "exit", "exit_code": exit_code(source)},
                    }
                ]
            },
            "computer_call_output": {"output": {"type": "computer_screenshot", "image_url": WHITE_PIXEL}},
            "program_output": {"result": text},
            "tool_search_output": {"tools": []},
            "mcp_approval_response": {"approve": source.get("approve", False)},
        }
        return source | fields.get(kind, {"output": text})

    def result_for(self, call: Call, text: str) -> Message:
        kind = OUTPUT_OF[call.source["type"]]
        item: Message = {"type": kind, ID_FIELDS.get(kind, "call_id"): call.id}
        required: dict[str, Message] = {
            "apply_patch_call_output": {"status": "failed"},
            "program_output": {"id": f"{call.id}_output", "status": "incomplete"},
            "tool_search_output": {"execution": "client"},
        }
        return self.with_result(item | required.get(kind, {}), text)

    def is_piece(self, message: Message) -> bool:
        if "type" not in message or self.lasts(message):
            return False
        return self.has_shape(message) or (message["type"] == "message" and self.takes(message))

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
        """The API refuses a call with no id, and stored reasoning that no piece of its reply follows."""
        dangling = {i for i, item in enumerate(messages) if kinds[i] == ASSISTANT and has_blank_id(item)}
        for index in reversed([i for i, item in enumerate(messages) if item.get("type") == "reasoning"]):
            after = index + 1
            goes_on = kinds[after : after + 1] in _REPLY_KINDS and self.is_piece(messages[after])
            goes_on = goes_on or (after < len(messages) and messages[after].get("type") == "program_output")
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

    def takes_media(self, media: Media, role: str) -> bool:
        return role in ("user", "tool") and _media(media) is not None

    def keeps_open(self, opener: Call | Result) -> bool:
        return opener.format == self.name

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
        return turn.source | {id_field(turn.source): ids[0]} if ids else turn.source

    def request(
        self, system: Turn | None, messages: list[Message], tools: Sequence[Any], is_ready: bool
    ) -> dict[str, Any]:
        """An item whose program isn't sent is sent as the model's own."""
        if not is_ready and any(map(dict.get, messages, repeat("caller"))):
            known = {"", *(id_of(item) for item in messages if item.get("type") == "program")}
            messages = [item if program_of(item) in known else without(item, "caller") for item in messages]
        return {self.list_name: messages}

    def is_ready(self, message: Message, kind: str) -> bool:
        if program_of(message) or self.lasts(message):
            return False
        if kind not in (CALL, RESULT):
            return self.takes(message) and "call_id" not in message
        return (
            self.has_shape(message)
            and not stays_open(message)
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


def _content(parts: Sequence[Part], role: str) -> str | list[Message]:
    if len(parts) == 1 and type(parts[0]) is Text:
        return parts[0].text
    shown = [part for part in parts if type(part) is Media or (type(part) is Text and part.text)]
    if role != "user" or Media not in map(type, shown):
        return words(shown)
    return [(type(part) is Media and _media(part)) or FORMAT.text_part(words([part]), role) for part in shown]


def _media(media: Media) -> Message | None:
    kind = media.source.get("type")
    if kind in RESPONSES_TYPES or (kind == "input_audio" and kind not in media.source):
        return media.source
    if media.kind == "audio" and media.data and media.media_type:
        return {"type": "input_audio", "audio_url": media.address}
    if media.kind == "image" and media.address:
        return {"type": "input_image", "image_url": media.address, "detail": media.detail or "auto"}
    if media.data and media.media_type == "application/pdf":
        return {"type": "input_file", "filename": media.name or "file.pdf", "file_data": media.address}
    if media.kind == "file" and media.url:
        return {"type": "input_file", "file_url": media.url}
    if file_id := string(media.source.get("file"), "file_id"):  # both of OpenAI's APIs know its files
        return {"type": "input_file", "file_id": file_id}
    return None
