"""A message as plain text, for summarizers, search and people."""

from memory_store.codec import printable
from memory_store.messages import Message
from memory_store.messages.cost import MEDIA
from memory_store.messages.validate import call_fields


def content_text(message: Message) -> str:
    """The content's words, with a placeholder for each part that isn't text."""
    content = message.get("content") or message.get("refusal") or ""
    if not isinstance(content, str):
        content = "\n".join(filter(None, map(part_text, content)))
    return printable(content)


def part_text(part: Message) -> str:
    text = part.get(part["type"]) if part["type"] in ("text", "refusal") else None
    return text if isinstance(text, str) else f"[{MEDIA.get(part['type'], part['type'][:40])}]"


def calls_of(message: Message) -> list[tuple[str, str]]:
    """The name and the arguments of each tool call."""
    calls = []
    for call in message.get("tool_calls") or ():
        body, argument = call_fields(call)
        calls.append((printable(call[body]["name"]), printable(call[body][argument])))
    return calls


def text_of(message: Message) -> str:
    """The content, then a line for each tool call."""
    lines = [content_text(message), *(f"{name}({arguments})" for name, arguments in calls_of(message))]
    return "\n".join(filter(None, lines))
