"""LangChain's messages, as `messages_to_dict`, `dumpd` and `model_dump` write them."""

from memory_worker.transfer.readers.model import Row, tool_call

_KINDS = ("human", "ai", "system", "tool", "function", "chat")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")


def kind_of(row: Row) -> str | None:
    if "role" in row or "from" in row:
        return None
    kind = row["id"][-1] if "lc" in row and isinstance(row.get("id"), list) and row["id"] else row.get("type")
    kind = str(kind).lower().removesuffix("chunk").removesuffix("message")
    body = row.get("data") or row.get("kwargs") or row
    return kind if kind in _KINDS and isinstance(body, dict) and "content" in body else None


def plain(row: Row, kind: str) -> Row:
    """As a chat message, with LangChain's other fields beside it."""
    outer = {key: value for key, value in row.items() if "lc" not in row or key not in ("lc", "id")}
    body = outer.pop("data", None) or outer.pop("kwargs", None) or {}
    row = {
        key: value for key, value in (outer | body).items() if key == "content" or (value and key != "type")
    }
    extra = row.get("additional_kwargs") or {}
    if calls := row.get("tool_calls"):
        row["tool_calls"] = [tool_call(each.get("id"), each["name"], each.get("args")) for each in calls]
    else:
        row |= {key: extra[key] for key in ("tool_calls", "function_call") if key in extra}
    if isinstance(row["content"], list):
        blocks = [
            {"type": "text", "text": each} if isinstance(each, str) else each for each in row["content"]
        ]
        # The provider's own block repeats each call.
        row["content"] = [each for each in blocks if not (calls and each.get("type") in _CALL_BLOCKS)] or ""
    return {"role": kind, **row}
