"""The Vercel AI SDK's messages as rows of chat messages, with what no provider is sent beside them."""

from typing import Any

from memory_store import InvalidInput
from memory_store.service import vercel_steps
from memory_worker.transfer.readers.model import BadFile, Row


def plain(place: str, row: Row, parts: list[Any]) -> list[Row]:
    """A chat message for each step, followed by the results of its calls."""
    own = {key: value for key, value in row.items() if key not in ("parts", "content", "toolInvocations")}
    try:
        steps = vercel_steps(parts, "parts")
    except InvalidInput as error:
        raise BadFile(place, str(error)) from None
    rows = []
    for step in steps:
        texts = [*step.texts, *(f"[{file.get('filename') or 'attachment'}]" for file in step.files)]
        rest = {
            key: value for key, value in (("tool_calls", step.calls), ("other_parts", step.others)) if value
        }
        if texts or rest:
            rows.append(own | {"content": "\n\n".join(filter(None, texts)), **rest})
        rows += [own | result for result in step.results]
    return rows or [own | {"content": row.get("content") or ""}]
