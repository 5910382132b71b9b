"""The exports of ChatGPT, Claude and Open WebUI, as plain conversations with an array of "messages"."""

from typing import Any, NotRequired, TypedDict

import msgspec

from memory_worker.transfer.readers.fields import Reading
from memory_worker.transfer.readers.model import BadFile, Row

_TOOLS = "the steps of the app's own tools, such as searches and artifacts, are left out"
_REASONING = ("thoughts", "reasoning_recap")


# What is read of each export. A file is checked against these first, so that a fault is named by its path.
class _File(TypedDict, total=False):
    name: str | None
    file_name: str | None
    extracted_content: str | None


class _Block(TypedDict, total=False):
    type: Any
    text: str | None


class _Content(TypedDict, total=False):
    parts: list[str | _Block | None] | None
    text: str | None


class _About(TypedDict, total=False):
    attachments: list[_File] | None


class _Author(TypedDict):
    role: str


class _ChatGPTMessage(TypedDict):
    author: _Author
    content: NotRequired[_Content | None]
    metadata: NotRequired[_About | None]


class _Node(TypedDict, total=False):
    parent: str | int | None
    message: _ChatGPTMessage | None


class _ChatGPT(TypedDict):
    mapping: dict[str, _Node]
    current_node: NotRequired[str | int | None]


class _ClaudeMessage(TypedDict, total=False):
    uuid: str | int
    parent_message_uuid: str | int | None
    text: str | None
    content: list[_Block] | None
    files: list[_File] | None
    attachments: list[_File] | None


class _Claude(TypedDict, total=False):
    chat_messages: list[_ClaudeMessage]
    current_leaf_message_uuid: str | int | None


class _WebUIMessage(TypedDict, total=False):
    parentId: str | None


class _WebUI(TypedDict):
    messages: dict[str, _WebUIMessage]
    currentId: NotRequired[str | None]


def is_export(value: Row) -> bool:
    if isinstance(messages := value.get("chat_messages"), list):
        return all(
            isinstance(m, dict) and "sender" in m and "uuid" in m and "role" not in m for m in messages
        )
    return isinstance(value.get("mapping"), dict) and "messages" not in value


def plain(place: str, value: Row, reading: Reading) -> Row:
    if isinstance(value.get("chat_messages"), list):
        _check(place, value, _Claude, "Claude")
        return _claude(place, value, reading)
    _check(place, value, _ChatGPT, "ChatGPT")
    return _chatgpt(place, value, reading)


def _check(place: str, value: Row, shape: type, app: str) -> None:
    try:
        msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:  # the second for a misplaced lone surrogate
        fault = error if isinstance(error, msgspec.ValidationError) else "a string is out of place"
        raise BadFile(place, f"this looks like an export of {app}, but has a fault: {fault}") from None


def has_history(value: Row) -> bool:
    """Whether this is a chat of Open WebUI's, or an object that holds one."""
    match value:
        case {"history": {"messages": dict()}} | {"chat": {"history": {"messages": dict()}}}:
            return True
    return False


def with_history(place: str, value: Row, reading: Reading) -> Row:
    """Open WebUI has every message in the tree "history". Its array "messages" may be empty or behind."""
    if isinstance(chat := value.get("chat"), dict) and has_history(chat):
        return value | {"chat": with_history(place, chat, reading)}
    history, listed = value["history"], value.get("messages")
    _check(place, history, _WebUI, "Open WebUI")
    nodes, leaf = history["messages"], history.get("currentId")
    if nodes and leaf not in nodes:
        leaf = next(reversed(nodes))
        reading.remark("branch", place, "'currentId' names no message, so the last one's branch is read")
    branch = _branch(place, nodes, leaf, "parentId") if nodes else []
    messages = listed if isinstance(listed, list) and len(listed) >= len(branch) else branch
    return {key: item for key, item in value.items() if key != "history"} | {"messages": messages}


def _chatgpt(place: str, value: Row, reading: Reading) -> Row:
    nodes, messages = value["mapping"], []
    for node in _branch(place, nodes, value.get("current_node") or next(reversed(nodes), None), "parent"):
        if not (message := node.get("message")):
            continue
        role, content, about = (
            message["author"]["role"],
            message.get("content") or {},
            message.get("metadata") or {},
        )
        if role == "tool" or message.get("recipient") not in (None, "all"):
            reading.remark("tools", place, _TOOLS)
        elif not (
            about.get("is_visually_hidden_from_conversation") or content.get("content_type") in _REASONING
        ):
            parts = content.get("parts") or [content.get("text")]
            texts = [p if isinstance(p, str) else p.get("text") for p in parts if p]
            files = [f"[{file.get('name') or 'attachment'}]" for file in about.get("attachments") or ()]
            texts += files or ["[attachment]"] * texts.count(None)
            own = {"id": message.get("id"), "model": about.get("model_slug")}
            messages += _message(role, texts, message.get("create_time"), own)
    name = value.get("conversation_id") or value.get("id")
    return {"id": name, "title": value.get("title"), "at": value.get("create_time"), "messages": messages}


def _claude(place: str, value: Row, reading: Reading) -> Row:
    given, messages = value["chat_messages"], []
    nodes = {message["uuid"]: message for message in given}
    if any(message.get("parent_message_uuid") in nodes for message in given):
        # An edit or a retry made a branch. The first messages name a parent that isn't in the file.
        leaf = value.get("current_leaf_message_uuid") or given[-1]["uuid"]
        roots: dict[Any, Row] = {m.get("parent_message_uuid"): {} for m in given}
        given = list(filter(None, _branch(place, roots | nodes, leaf, "parent_message_uuid")))
    for message in given:
        blocks = message.get("content") or ()
        if any(block.get("type") == "tool_use" for block in blocks):
            reading.remark("tools", place, _TOOLS)
        texts = [block.get("text") for block in blocks if block.get("type") == "text"] or [
            message.get("text")
        ]
        files = (*(message.get("files") or ()), *(message.get("attachments") or ()))
        for name, text in {file.get("file_name"): file.get("extracted_content") for file in files}.items():
            texts += [f"[{name or 'attachment'}]", text]
        messages += _message(message["sender"], texts, message.get("created_at"), {"id": message["uuid"]})
    account = value.get("account")
    return {
        "id": value.get("uuid"),
        "user_id": account.get("uuid") if isinstance(account, dict) else account,
        "title": value.get("name"),
        "at": value.get("created_at"),
        "messages": messages,
    }


def _branch(place: str, nodes: dict[Any, Any], node: object, parent: str) -> list[Row]:
    """From the root to this node, in the tree's order: a reply can be dated before its question."""
    path: dict[object, Row] = {}
    while node is not None:
        if node in path or node not in nodes:
            raise BadFile(place, f"the tree of messages is broken at the node {node!r:.60}")
        path[node] = nodes[node]
        node = nodes[node].get(parent)
    return list(reversed(path.values()))


def _message(role: str, texts: list[Any], at: object, own: Row) -> list[Row]:
    text = "\n\n".join(filter(None, texts))
    own = {key: value for key, value in (own | {"at": at}).items() if value}
    return [{"role": role, "content": text, **own}] if text.strip() else []
