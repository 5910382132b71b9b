"""The exports of ChatGPT and Claude, as plain conversations with an array of "messages"."""

from typing import Any

from memory_worker.transfer.readers.fields import Reading
from memory_worker.transfer.readers.model import BadFile, Row

_TOOLS = "the steps of the app's own tools, such as searches and artifacts, are left out"


def is_export(value: Row) -> bool:
    if isinstance(messages := value.get("chat_messages"), list):
        return all(
            isinstance(m, dict) and "sender" in m and "uuid" in m and "role" not in m for m in messages
        )
    return isinstance(value.get("mapping"), dict) and "messages" not in value


def plain(place: str, value: Row, reading: Reading) -> Row:
    try:
        return (_claude if "chat_messages" in value else _chatgpt)(place, value, reading)
    except (AttributeError, KeyError, TypeError) as error:
        cause = f"this looks like an export of ChatGPT or Claude, but has a fault: {error!r}"
        raise BadFile(place, cause) from error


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
        elif not about.get("is_visually_hidden_from_conversation"):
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
        texts = [block["text"] for block in blocks if block.get("type") == "text"] or [message.get("text")]
        files = (*(message.get("files") or ()), *(message.get("attachments") or ()))
        for name, text in {file.get("file_name"): file.get("extracted_content") for file in files}.items():
            texts += [f"[{name or 'attachment'}]", text]
        messages += _message(message["sender"], texts, message.get("created_at"), {"id": message["uuid"]})
    return {
        "id": value.get("uuid"),
        "user_id": (value.get("account") or {}).get("uuid"),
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
