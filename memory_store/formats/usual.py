"""Quick conversion of the usual messages: one text, or function calls with a text for each result.

Taking a message apart as `parts` does costs ten times as much. So these shapes go straight from one
provider's JSON to another's, with the same outcome. Any other shape reads as None, and takes the long way.
"""

from collections.abc import Callable
from typing import Any

from memory_store.codec import dumps
from memory_store.formats.anthropic import tool_name
from memory_store.formats.blocks import THINKING
from memory_store.formats.content import FormatName, Message
from memory_store.formats.gemini import UNSIGNED

Call = tuple[str, str, Any, str]
"""Its id, its name, its arguments as an object or as JSON, and its result."""

Step = tuple[str, list[Call], list[Message]]
"""A reply's text, its calls, and its messages that hold only reasoning."""

_ROLES = {"user": "user", "assistant": "assistant", "model": "assistant"}
_ITEM_FIELDS = frozenset(["role", "content", "type", "id", "status", "phase"])
_ITEM_TEXTS = ("input_text", "output_text")


def write_texts(
    messages: list[Message], name: FormatName, sent: list[Message], otherwise: Callable[[Message], None]
) -> None:
    """Add each message that has one text to `sent`, and hand any other to `otherwise`."""
    for message in messages:
        role, content, text = _ROLES.get(message.get("role", "")), message.get("content"), None
        if type(content) is str:
            if len(message) == 2:
                if name != "gemini" and role and content and not content.isspace():
                    sent.append(message)
                    continue
                text = content
        elif content is None:
            parts = message.get("parts")
            if name != "gemini" and parts and len(message) == 2 and message.get("role") != "assistant":
                part = parts[0]
                text = part.get("text") if len(parts) == 1 and len(part) == 1 else _text_of_parts(parts)
        elif len(content) == 1 and (part := content[0])["type"] in _ITEM_TEXTS:
            if (
                name != "responses"
                and _ITEM_FIELDS.issuperset(message)
                and "cache_control" not in part
                and "citations" not in part
            ):
                text = part.get("text")
        elif name != "anthropic" and len(message) == 2 and (name != "openai" or len(content) > 1):
            text = _text_of_blocks(content)
        if not (role and text and type(text) is str) or text.isspace():
            otherwise(message)
        elif name == "gemini":
            sent.append({"role": "user" if role == "user" else "model", "parts": [{"text": text}]})
        elif name == "anthropic":
            sent.append({"role": role, "content": [{"type": "text", "text": text}]})
        else:
            sent.append({"role": role, "content": text})


def _text_of_parts(parts: list[Message]) -> Any:
    """Gemini's one text, after any thoughts."""
    last = parts[-1]
    if len(last) != 1 + ("thoughtSignature" in last or "thought_signature" in last):
        return None
    for part in parts[:-1]:
        if not part.get("thought"):
            return None
    return last.get("text")


def _text_of_blocks(blocks: Any) -> Any:
    """Anthropic's one text, after any thinking; or a chat message's one part."""
    if not 0 < len(blocks) <= 2 or (len(blocks) == 2 and blocks[0]["type"] not in THINKING):
        return None
    last = blocks[-1]
    return last["text"] if last["type"] == "text" and len(last) == 2 else None


def read_step(messages: list[Message], replies: int, name: FormatName) -> Step | None:
    """A reply, which is the first so many messages, and its results; if they aren't in the format `name`."""
    first = messages[0]
    try:
        if "type" in first:
            return None if name == "responses" else _read_items(messages, replies)
        if replies > 1:
            return None
        if "tool_calls" in first:
            return None if name == "openai" else _read_chat(first, messages[1:])
        if "parts" in first:
            return None if name == "gemini" else _read_contents(*messages)
        return None if name == "anthropic" else _read_blocks(*messages)
    except (LookupError, TypeError, ValueError, AttributeError):  # a field of the usual shape is missing
        return None


def _read_chat(reply: Message, results: list[Message]) -> Step | None:
    text = reply.get("content") or ""
    if type(text) is not str or len(reply) != 2 + ("content" in reply):
        return None
    calls = []
    for call, result in zip(reply["tool_calls"], results, strict=True):
        function, found = call["function"], result["content"]
        if (
            len(call) != 3
            or call["type"] != "function"
            or len(result) != 3 + ("name" in result)
            or result["role"] != "tool"
            or result["tool_call_id"] != call["id"]
            or type(found) is not str
        ):
            return None
        calls.append((call["id"], function["name"], function["arguments"], found))
    return text, calls, []


def _read_items(items: list[Message], replies: int) -> Step | None:
    text, reasoning = "", []
    calls: list[Call] = []
    for item in items[:replies]:
        kind = item["type"]
        if "cache_control" in item:
            return None
        if kind == "function_call":
            result = items[replies + len(calls)]
            found = result["output"]
            if (
                result["type"] != "function_call_output"
                or result["call_id"] != item["call_id"]
                or type(found) is not str
                or result.get("status") == "failed"
                or "cache_control" in result
                or "execution" in item
            ):
                return None
            calls.append((item["call_id"], item["name"], item["arguments"], found))
        elif kind == "reasoning":
            reasoning.append(item)
        elif kind == "message" and not (text or calls) and _ITEM_FIELDS.issuperset(item):
            (part,) = item["content"]
            text = part["text"]
            if part["type"] != "output_text" or not text or "cache_control" in part or "citations" in part:
                return None
        else:
            return None
    return (text, calls, reasoning) if replies + len(calls) == len(items) and type(text) is str else None


def _read_blocks(reply: Message, answer: Message) -> Step | None:
    text, results = "", answer["content"]
    calls: list[Call] = []
    for block in reply["content"]:
        kind = block["type"]
        if kind == "tool_use":
            result, arguments = results[len(calls)], block["input"]
            found = result["content"]
            if type(found) is list and len(found) == 1 and found[0]["type"] == "text":
                found = found[0]["text"]
            if (
                result["type"] != "tool_result"
                or result["tool_use_id"] != block["id"]
                or type(found) is not str
                or result.get("is_error")
                or not (type(arguments) is dict and type(block["id"]) is type(block["name"]) is str)
            ):
                return None
            calls.append((block["id"], block["name"], arguments, found))
        elif kind == "text" and not (text or calls):
            text = block["text"]
        elif kind not in THINKING:
            return None
    return (text, calls, []) if len(calls) == len(results) and len(reply) == len(answer) == 2 else None


def _read_contents(reply: Message, answer: Message) -> Step | None:
    text, results = "", answer["parts"]
    calls: list[Call] = []
    for part in reply["parts"]:
        if call := part.get("functionCall") or part.get("function_call"):
            given = results[len(calls)]
            result = given.get("functionResponse") or given["function_response"]
            response, call_id = result["response"], call.get("id") or ""
            found = response.get("output", response.get("result"))
            if len(response) != 1 or type(found) is not str:
                found = dumps(response)
            if (
                "error" in response
                or result["name"] != call["name"]
                or (result.get("id") or "") != call_id
                or type(call_id) is not str
                or "parts" in result
                or "cache_control" in part
                or "cache_control" in given
            ):
                return None
            calls.append((call_id, call["name"], call.get("args") or {}, found))
        elif not part.get("thought"):
            if text or calls or "cache_control" in part or "citations" in part:
                return None
            if not (text := part["text"]):
                return None
    return (text, calls, []) if len(calls) == len(results) and len(reply) == len(answer) == 2 else None


def _write_chat(text: str, calls: list[Call]) -> list[Message]:
    reply: Message = {"role": "assistant", "content": text or None}
    messages, made = [reply], []
    for call_id, name, arguments, found in calls:
        made.append({"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": found})
    if made:
        reply["tool_calls"] = made
    return messages


def _write_items(text: str, calls: list[Call]) -> list[Message]:
    items, outputs = [{"role": "assistant", "content": text}] if text else [], []
    for call_id, name, arguments, found in calls:
        items.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments})
        outputs.append({"type": "function_call_output", "call_id": call_id, "output": found})
    return items + outputs


def _write_blocks(text: str, calls: list[Call]) -> list[Message]:
    blocks: list[Message] = [{"type": "text", "text": text}] if text else []
    results = []
    for call_id, name, arguments, found in calls:
        blocks.append({"type": "tool_use", "id": call_id, "name": tool_name(name), "input": arguments})
        result: Message = {"type": "tool_result", "tool_use_id": call_id}
        if found and not found.isspace():
            result["content"] = [{"type": "text", "text": found}]
        results.append(result)
    reply = {"role": "assistant", "content": blocks}
    return [reply, {"role": "user", "content": results}] if results else [reply]


def _write_contents(text: str, calls: list[Call]) -> list[Message]:
    parts: list[Message] = [{"text": text}] if text else []
    responses: list[Message] = []
    for _, name, arguments, found in calls:
        parts.append({"functionCall": {"name": name, "args": arguments}})
        if not responses:
            parts[-1]["thoughtSignature"] = UNSIGNED
        responses.append({"functionResponse": {"name": name, "response": {"output": found}}})
    reply = {"role": "model", "parts": parts}
    return [reply, {"role": "user", "parts": responses}] if responses else [reply]


STEP_WRITERS = {
    "openai": _write_chat,
    "responses": _write_items,
    "anthropic": _write_blocks,
    "gemini": _write_contents,
}
"""Each is given calls with the ids and the form of arguments that its provider takes."""
