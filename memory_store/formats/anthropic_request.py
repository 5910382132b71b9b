"""The rules of Anthropic's Messages API that span a request: server tools, thinking and cache marks."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from memory_store.formats.anthropic import LONGEST_ID, NOT_IN_NAMES, marked, text_block, write_blocks
from memory_store.formats.blocks import SERVER_CALLS, THINKING, is_server_result
from memory_store.formats.content import Message
from memory_store.formats.message import read
from memory_store.formats.parts import clone, string, without

_MAX_MARKS = 4
_USUAL = frozenset(["text", "tool_use", "image", "document", *THINKING])


class AnthropicRequest(TypedDict):
    """Keyword arguments for `messages.create`. The lists are untyped so as not to need the SDK."""

    system: NotRequired[list[Any]]
    messages: list[Any]


def anthropic_request(
    system: Message | None, messages: list[Message], tool_marks: Sequence[Message], is_usual: bool = False
) -> AnthropicRequest:
    """`messages` are converted already. `tool_marks` are the cache marks on the call's tools.

    With `is_usual`, the messages are known to hold no cache marks and no server tools.
    """
    blocks = _system_blocks(system) if system else []
    has_marks, has_server_tools = False, False
    for message in () if is_usual else messages:
        if type(content := message["content"]) is list:
            for block in content:
                kind = block["type"]
                if "cache_control" in block:
                    has_marks = True
                if kind == "tool_result":
                    has_marks = has_marks or any("cache_control" in inner for inner in _inner(block))
                elif kind not in _USUAL:
                    has_server_tools = True
    if has_server_tools:
        messages = with_whole_server_tools(messages)
    if has_marks:
        messages = _limit_marks(tool_marks, blocks, messages)
    elif blocks and any("cache_control" in block for block in blocks):
        _limit_marks(tool_marks, blocks, [])
    if messages and messages[-1]["role"] == "assistant":
        messages[-1] = _without_trailing_space(messages[-1])
    return {"system": blocks, "messages": messages} if blocks else {"messages": messages}


def _system_blocks(system: Message) -> list[Message]:
    if len(system) == 2 and type(text := system["content"]) is str:
        return [text_block(text)] if text and not text.isspace() else []
    blocks = write_blocks(read(system).parts, "system")
    return [*blocks[:-1], marked(blocks[-1], system)] if blocks else []


def needs_no_look(message: Message) -> bool:
    """Whether one of Anthropic's messages is free of cache marks, server tools and ids that it refuses."""
    for block in _blocks(message):
        if any("cache_control" in each for each in (block, *_inner(block))):
            return False
        if block["type"] == "tool_use":
            call_id = string(block, "id")
            if not (0 < len(call_id) <= LONGEST_ID and string(block, "name")) or NOT_IN_NAMES.search(call_id):
                return False
        elif block["type"] == "tool_result":
            if not string(block, "tool_use_id"):
                return False
        elif block["type"] not in _USUAL or "id" in block or "tool_use_id" in block:
            return False
    return True


def _blocks(message: Message) -> list[Message]:
    content = message.get("content")
    return content if type(content) is list else []


def _inner(block: Message) -> list[Message]:
    if block["type"] != "tool_result" or type(block.get("content")) is not list:
        return []
    return [inner for inner in block["content"] if type(inner) is dict]


def _without_trailing_space(reply: Message) -> Message:
    content = reply["content"]
    if isinstance(content, str):
        return reply | {"content": content.rstrip()}
    if content[-1]["type"] != "text":
        return reply
    return reply | {"content": [*content[:-1], content[-1] | {"text": content[-1]["text"].rstrip()}]}


def with_whole_server_tools(messages: list[Message]) -> list[Message]:
    """Without a result whose call has left the window, nor a call whose turn ended with no result."""
    called, answered = set(), set()
    running: set[str] = set()
    for message in messages:
        blocks = _blocks(message)
        if message["role"] == "user" and not (blocks and blocks[0]["type"] == "tool_result"):
            running = set()
        for block in blocks:
            if block["type"] in SERVER_CALLS:
                called.add(string(block, "id"))
                running.add(string(block, "id"))
            elif is_server_result(block["type"]) and string(block, "tool_use_id") in called:
                answered.add(string(block, "tool_use_id"))
    whole = answered | running

    def mended(block: Message) -> Message | None:
        if block["type"] in SERVER_CALLS or is_server_result(block["type"]):
            return block if (string(block, "tool_use_id") or string(block, "id")) in whole else None
        caller = string(block.get("caller"), "tool_id")
        return without(block, "caller") if caller and caller not in whole else block

    kept = []
    for message in messages:
        if not _blocks(message):
            kept.append(message)
            continue
        blocks = list(filter(None, map(mended, message["content"])))
        while blocks and blocks[-1]["type"] in THINKING:
            blocks.pop()
        if blocks:
            kept.append(message | {"content": blocks})
    return kept


def _limit_marks(
    tool_marks: Sequence[Message], system: list[Message], messages: list[Message]
) -> list[Message]:
    """Keep four cache marks: the tools', the system prompt's, then the newest. 1h may not follow 5m."""

    def marked_blocks(message: Message) -> list[Message]:
        return [b for block in _blocks(message) for b in (*_inner(block), block) if b.get("cache_control")]

    messages = [clone(message) if marked_blocks(message) else message for message in messages]
    first = [block for block in system if block.get("cache_control")]
    later = [block for message in messages for block in marked_blocks(message)]
    for block in [*reversed(first), *reversed(later)][max(_MAX_MARKS - len(tool_marks), 0) :]:
        del block["cache_control"]
    short = any(string(mark, "ttl") != "1h" for mark in tool_marks)
    for block in (*first, *later):
        if isinstance(mark := block.get("cache_control"), dict):
            if short and mark.get("ttl") == "1h":
                block["cache_control"] = without(mark, "ttl")
            short = short or mark.get("ttl") != "1h"
    return messages


def marks_of(tools: Sequence[Any]) -> list[Message]:
    """The cache marks on tool definitions."""
    return [mark for tool in tools if isinstance(tool, dict) and (mark := tool.get("cache_control"))]


def alternating(messages: list[Message]) -> list[Message]:
    """A copy in which roles alternate, each turn is a list of blocks, and no reply ends on white space."""
    turns: list[Message] = []
    for message in clone(messages):
        if isinstance(message["content"], str):
            message["content"] = [text_block(message["content"])]
        if message["role"] == "assistant":
            message = _without_trailing_space(message)  # noqa: PLW2901
        if not turns or turns[-1]["role"] != message["role"]:
            turns.append(message)
        elif message["content"][0]["type"] in THINKING and not _is_paused(turns[-1]):
            turns += [
                {"role": "user", "content": [text_block("[continue]")]},
                message,
            ]  # thinking opens a turn
        else:
            turns[-1]["content"] += message["content"]
    return turns


def _is_paused(reply: Message) -> bool:
    answered = {string(block, "tool_use_id") for block in reply["content"]}
    return any(
        block["type"] in SERVER_CALLS and string(block, "id") not in answered for block in reply["content"]
    )


def thinking_in(message: Message) -> list[Message]:
    """The signed blocks of Claude's thinking in a message of any format."""
    found = []
    if message.get("role") == "assistant":
        if type(content := message.get("content")) is list:
            for block in content:
                if block["type"] in THINKING and signature_of(block):
                    found.append(block)  # noqa: PERF401
        if "thinking_blocks" in message and isinstance(beside := message["thinking_blocks"], list):
            found += [block for block in beside if string(block, "type") in THINKING and signature_of(block)]
    return found


def signature_of(block: Message) -> str:
    signature = block.get("signature") or block.get("data")
    return signature if type(signature) is str else ""


def without_thinking(
    messages: list[Message], spared: Sequence[Message] = (), until: Message | None = None
) -> list[Message]:
    """The messages without their thinking, up to one block. A block stands for its whole message."""
    kept, valid = [], set(map(id, spared))
    for index, message in enumerate(messages):
        if message.get("role") != "assistant":
            kept.append(message)
        elif (
            not valid  # the usual reply, without a call of Python: one thought, then text or a call
            and type(content := message.get("content")) is list
            and len(content) == len(message) == 2
            and (thought := content[0]) is not until
            and thought["type"] == "thinking"
            and thought.get("signature")
            and content[1]["type"] not in THINKING
        ):
            kept.append({"role": "assistant", "content": [content[1]]})
        elif not (stale := thinking_in(message)) or not valid.isdisjoint(map(id, stale)):
            kept.append(message)
        elif until is not None and id(until) in map(id, stale):
            return kept + messages[index:]
        elif rest := _without(message, stale):
            kept.append(rest)
    return kept


def _without(reply: Message, blocks: list[Message]) -> Message | None:
    rest = dict(reply)
    for field in ("content", "thinking_blocks"):
        if isinstance(rest.get(field), list):
            rest[field] = [block for block in rest[field] if block not in blocks] or None
    if not rest.get("thinking_blocks"):
        rest.pop("thinking_blocks", None)
    return rest if rest.get("content") or rest.get("tool_calls") else None
