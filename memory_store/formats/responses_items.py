"""Reading the items of the Responses API that call a tool or answer a call."""

from memory_store.codec import dumps
from memory_store.formats import blocks
from memory_store.formats.content import Message
from memory_store.formats.parts import (
    NOTHING,
    Call,
    Media,
    Part,
    Slot,
    Text,
    string,
    texts_in,
    with_payload,
)

_APPROVAL = "mcp_approval_request"
OUTPUT_OF = {
    **{
        f"{tool}_call": f"{tool}_call_output"
        for tool in ("function", "custom_tool", "shell", "apply_patch", "computer", "local_shell")
    },
    "program": "program_output",
    "tool_search_call": "tool_search_output",
    _APPROVAL: "mcp_approval_response",
}
FUNCTION_CALLS = ("function_call", "custom_tool_call")
OUTPUTS = frozenset(OUTPUT_OF.values())
_SERVER_OUTPUTS = ("clock_call_output", "video_metadata_call_output", "video_read_call_output")
ID_FIELDS = {
    _APPROVAL: "id",
    "mcp_approval_response": "approval_request_id",
    "local_shell_call_output": "id",
}
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation", "code")
WHITE_PIXEL = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


def id_field(item: Message) -> str:
    """The field that ties a call and its output together."""
    return "call_id" if "call_id" in item else ID_FIELDS.get(item["type"], "call_id")


def id_of(item: Message) -> str:
    return "" if item.get("execution") == "server" else string(item, id_field(item))


def has_blank_id(item: Message) -> bool:
    """Some compatible servers write such calls. They are stored, but nothing can answer them."""
    return item.get("call_id", True) in (None, "") and item.get("type") in FUNCTION_CALLS


def stays_open(call: Message) -> bool:
    """An async call that the model didn't finish writing was never started."""
    is_whole = call.get("status") in (None, "completed")
    return call["type"] == "program" or (call.get("async") is True and is_whole)


def program_of(item: Message) -> str:
    return string(item.get("caller"), "caller_id")


def ends_step(item: Message) -> bool:
    """Whether this is the output of a kind of call that we don't know, which the caller runs."""
    kind = item["type"]
    return bool(kind.endswith("_output") and kind not in _SERVER_OUTPUTS and id_of(item))


def read_call(item: Message, call_id: str) -> Call:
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


def read_output(item: Message) -> list[Part]:
    kind, output = item["type"], item.get("output")
    if kind in ("function_call_output", "custom_tool_call_output"):
        return blocks.read_content(item, "output", "tool")
    if kind == "computer_call_output":
        url = string(output, "image_url")
        return [
            Text("[no screenshot]", NOTHING)
            if url == WHITE_PIXEL
            else with_payload(Media("image", NOTHING), url)
        ]
    if kind == "tool_search_output":
        return [Text(dumps(item.get("tools")), NOTHING)]
    if kind == "mcp_approval_response":
        return [Text("approved" if item.get("approve") else "not approved", NOTHING)]
    return [*texts_in(item)]


def exit_code(item: Message) -> int:
    """The exit code of a shell call's last command; 1 if there is none."""
    try:
        return int(item["output"][-1]["outcome"]["exit_code"])
    except (LookupError, TypeError, ValueError):
        return 1
