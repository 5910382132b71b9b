"""Anthropic's Messages API."""

import re
from collections.abc import Sequence
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, NotRequired, TypedDict

from memory_store.formats.anthropic_system import changes_tools, is_directive, is_system, with_system_in_place
from memory_store.formats.base import Format, simple_steps
from memory_store.formats.blocks import (
    ANTHROPIC_TYPES,
    CHAT_TYPES,
    FRAMEWORK_TYPES,
    RESPONSES_TYPES,
    SERVER_CALLS,
    THINKING,
    blocks_of,
    is_server_result,
    server_tool_id,
    text_block,
    whole_server_tools,
    with_whole_server_tools,
)
from memory_store.formats.content import SYSTEM, Message
from memory_store.formats.parts import Call, Media, Part, Result, Text, Turn, clone, string, without, words

_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]")
_MAX_MARKS = 4
_USUAL = frozenset(["text", "tool_use", "image", "document", *THINKING])
_IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_KNOWN = ANTHROPIC_TYPES | CHAT_TYPES | RESPONSES_TYPES | FRAMEWORK_TYPES
_FOREIGN_TEXT_FIELDS = frozenset(
    ["prompt_cache_breakpoint", "annotations", "index", "id", "extras", "parsed_output"]
)
_MEDIA = {"image": "source", "document": "source", "search_result": "source"}
_TOOL_CHANGES = dict.fromkeys(["tool_addition", "tool_removal", "mcp_tool_listing", "compaction"], "type")
_BLOCKS: dict[str, dict[str, str]] = {
    "system": {},
    "user": {**_MEDIA, **_TOOL_CHANGES, "tool_result": "tool_use_id", "container_upload": "file_id"},
    "tool": {**_MEDIA, "tool_reference": "tool_name"},
    "assistant": {
        **_TOOL_CHANGES,
        **dict.fromkeys(["tool_use", "server_tool_use", "mcp_tool_use"], "id"),
        "thinking": "signature",
        "redacted_thinking": "data",
        "container_upload": "file_id",
        "fallback": "type",
    },
}
"""The blocks that each role may hold, and a field that tells each from a framework's part of that type."""
_content, _role = itemgetter("content"), itemgetter("role")


class AnthropicRequest(TypedDict):
    """Keyword arguments for `messages.create`. The lists are untyped so as not to need the SDK."""

    system: NotRequired[list[Any]]
    messages: list[Any]


class Anthropic(Format):
    name = "anthropic"
    not_in_ids = _NOT_IN_NAMES
    groups_results = needs_object_arguments = needs_user_first = takes_thinking = True
    takes_system_messages = False
    places_system_messages = True
    lasting_marks = ('"status":"running"', '"tool_addition"', '"tool_removal"', '"output_config"')

    def lasts(self, message: Message) -> bool:
        return is_system(message) and ("output_config" in message or changes_tools(message))

    def result_for(self, call: Call, text: str) -> Message:
        block = {"type": "tool_result", "tool_use_id": call.id, "content": [text_block(text)]}
        return {"role": "user", "content": [block]}

    def takes(self, message: Message) -> bool:
        """A block of a type that no provider is known to have passes: it may be a new one of Anthropic's."""
        role, content = message.get("role"), message.get("content")
        if len(message) != 2 or not content or role not in ("user", "assistant"):
            return is_system(message)
        if type(content) is str:
            return not content.isspace()
        own, before = _BLOCKS[role], "tool_result"
        for block in content:
            kind = block["type"]
            if kind == "text":
                if not block["text"].strip() or (
                    len(block) > 2 and not _FOREIGN_TEXT_FIELDS.isdisjoint(block)
                ):
                    return False
            elif kind in own:
                if not block.get(own[kind]) or (kind == "tool_result" and before != kind):
                    return False
                if kind == "tool_use" and not (type(block.get("input")) is dict and "name" in block):
                    return False
            elif kind in _KNOWN:
                return False
            before = kind
        return before not in THINKING  # a reply that was cut off can't end on thinking

    def takes_part(self, part: Message, role: str) -> bool:
        return _is_own(part, role)

    def takes_media(self, media: Media, role: str) -> bool:
        return _is_own(media.source, role) or bool(role in ("user", "tool") and _media(media))

    def keeps_open(self, opener: Call | Result) -> bool:
        return opener.format == "anthropic"

    def incomplete(self, messages: list[Message]) -> list[Message]:
        whole = whole_server_tools(messages) | {None}
        return [each for each in messages if not whole.issuperset(map(server_tool_id, blocks_of(each)))]

    def write(self, turn: Turn) -> list[Message]:
        role = "assistant" if turn.role == "assistant" else "user"
        blocks = _reply_blocks(turn) if role == "assistant" else _write_blocks(turn.parts, role)
        if turn.role == "tool":
            blocks[:0] = map(_result, turn.results)
        if blocks and "cache_control" in turn.source:
            blocks[-1] = _marked(blocks[-1], turn.source)
        return [{"role": role, "content": blocks}] if blocks else []

    def request(
        self, system: Turn | None, messages: list[Message], tools: Sequence[Any], is_ready: bool
    ) -> dict[str, Any]:
        opening = _write_blocks(system.parts, "system") if system else []
        if system and opening:
            opening[-1] = _marked(opening[-1], system.source)
        blocks = [] if is_ready else [block for message in messages for block in blocks_of(message)]
        types = {block["type"] for block in blocks}
        if not SERVER_CALLS.isdisjoint(types) or any(map(is_server_result, types)):
            messages = with_whole_server_tools(messages)
        if not is_ready and "system" in map(_role, messages):
            messages = with_system_in_place(messages)
        if (blocks or opening) and _marked_blocks([*opening, *blocks]):
            messages = _limit_marks(tools, opening, messages)
        if messages and messages[-1]["role"] == "assistant":
            messages[-1] = _without_trailing_space(messages[-1])
        return {"system": opening, "messages": messages} if opening else {"messages": messages}

    def is_ready(self, message: Message, kind: str) -> bool:
        """Most system messages open a session, and so are not among the messages that are sent."""
        blocks = blocks_of(message)
        return kind == SYSTEM or (
            self.takes(message) and all(map(self._is_plain, blocks)) and not _marked_blocks(blocks)
        )

    def _is_plain(self, block: Message) -> bool:
        """Whether the block belongs to no server tool and no open call, and any id in it is valid."""
        if block["type"] == "tool_use":
            call_id = string(block, "id")
            is_valid = 0 < len(call_id) <= self.longest_id and not _NOT_IN_NAMES.search(call_id)
            return is_valid and bool(string(block, "name"))
        if block["type"] == "tool_result":
            return bool(string(block, "tool_use_id")) and block.get("status") != "running"
        return block["type"] in _USUAL and "id" not in block and "tool_use_id" not in block

    def is_in_order(self, kinds: str, messages: list[Message]) -> bool:
        if SYSTEM in kinds or not (steps := simple_steps(kinds, messages)):
            return False
        calls = _ids(steps[0], "id")
        if len(set(calls)) < len(calls):
            return False
        if len(calls) == len(steps[0]):
            return calls == _ids(steps[1], "tool_use_id")
        return all(_ids([a], "id") == _ids([b], "tool_use_id") for a, b in zip(*steps, strict=True))


class Alternating(Anthropic):
    """For `Context.to_anthropic`: every message is written anew, and neighbours of one role are joined."""

    name = "to_anthropic"

    def takes(self, message: Message) -> bool:
        return is_directive(message)

    def request(
        self, system: Turn | None, messages: list[Message], tools: Sequence[Any], is_ready: bool
    ) -> dict[str, Any]:
        request = super().request(system, messages, tools, is_ready)
        turns: list[Message] = []
        for given in clone(request["messages"]):
            if given["role"] == "system":
                turns.append(given)
                continue
            message = given | {"content": blocks_of(given) or [text_block(given["content"])]}
            if message["role"] == "assistant":
                message = _without_trailing_space(message)
            if not turns or turns[-1]["role"] != message["role"]:
                turns.append(message)
            elif message["content"][0]["type"] in THINKING and not _is_paused(turns[-1]):
                # Thinking must open a turn.
                turns += [{"role": "user", "content": [text_block("[continue]")]}, message]
            else:
                turns[-1]["content"] += message["content"]
        return request | {"messages": turns}


FORMAT, ALTERNATING = Anthropic(), Alternating()


def _is_own(block: Message, role: str) -> bool:
    """Whether this is a block of Anthropic's, other than text, that the role may hold."""
    kind = block.get("type", "")
    needed = _BLOCKS[role].get(kind) or (role == "assistant" and is_server_result(kind) and "tool_use_id")
    return bool(needed and block.get(needed))


def _ids(messages: list[Message], field: str) -> list[str]:
    """The field of each block that has it. In ready messages, only calls and results have ids."""
    blocks = chain.from_iterable(map(_content, messages))
    return [*filter(None, map(dict.get, blocks, repeat(field)))]


def _reply_blocks(turn: Turn) -> list[Message]:
    blocks = _write_blocks(turn.parts, "assistant")
    beside = turn.source.get("thinking_blocks")  # where OpenAI-compatible gateways put them
    if isinstance(beside, list) and not any(block["type"] in THINKING for block in blocks):
        blocks[:0] = [
            each for each in beside if string(each, "type") in THINKING and _is_own(each, "assistant")
        ]
    while blocks and blocks[-1]["type"] in THINKING:
        blocks.pop()
    return blocks


def _write_blocks(parts: Sequence[Part], role: str) -> list[Message]:
    blocks = []
    for part in parts:
        block: Message | None = None
        if type(part) is Text:
            block = text_block(part.text) if part.text.strip() else None
            if block and part.source.get("citations"):
                block["citations"] = part.source["citations"]
        elif type(part) is Call:
            block = _call(part)
        elif type(part) is Result:
            continue
        elif _is_own(part.source, role) and part.source["type"] not in ("tool_use", "tool_result"):
            block = part.source
        elif type(part) is Media:
            block = (role in ("user", "tool") and _media(part)) or text_block(words([part]))
        if block:
            blocks.append(_marked(block, part.source) if "cache_control" in part.source else block)
    return blocks


def _call(call: Call) -> Message:
    own = call.source if call.format == "anthropic" else {}
    name = _NOT_IN_NAMES.sub("_", call.name)[:128] or "tool"
    return {**own, "type": "tool_use", "id": call.id, "name": name, "input": call.arguments}


def _result(result: Result) -> Message:
    if result.format == "anthropic":
        return result.source | {"tool_use_id": result.id}
    block: Message = {"type": "tool_result", "tool_use_id": result.id}
    content = _write_blocks(result.parts, "tool")
    for inner in (*content, result.source):  # one mark for the result, since a request has only four
        if "cache_control" in inner:
            block = _marked(block, inner)
    if content:
        block["content"] = [without(inner, "cache_control") for inner in content]
    if result.is_error:
        block["is_error"] = True
    return block


def _media(media: Media) -> Message | None:
    source = None
    if media.url and media.kind in ("image", "file"):
        source = {"type": "url", "url": media.url}
    elif media.data and media.media_type in (_IMAGES if media.kind == "image" else ("application/pdf",)):
        source = {"type": "base64", "media_type": media.media_type, "data": media.data}
    elif media.kind == "file" and (text := words(media.texts)).strip():
        source = {"type": "text", "media_type": "text/plain", "data": text}
    if source is None:
        return None
    if media.kind == "image":
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, **({"title": media.name[:500]} if media.name else {})}


def _without_trailing_space(reply: Message) -> Message:
    content = reply["content"]
    if isinstance(content, str):
        return reply | {"content": content.rstrip()}
    if content[-1]["type"] != "text":
        return reply
    return reply | {"content": [*content[:-1], content[-1] | {"text": content[-1]["text"].rstrip()}]}


def _is_paused(reply: Message) -> bool:
    answered = {string(block, "tool_use_id") for block in reply["content"]}
    return any(
        block["type"] in SERVER_CALLS and string(block, "id") not in answered for block in reply["content"]
    )


def _marked(block: Message, source: Message) -> Message:
    """The block with the cache mark of what it was made from."""
    mark = source.get("cache_control")
    return (
        block | {"cache_control": mark} if isinstance(mark, dict) and block["type"] not in THINKING else block
    )


def _marked_blocks(blocks: list[Message]) -> list[Message]:
    """The blocks that have a cache mark, those within results included."""
    found = []
    for block in blocks:
        if block["type"] == "tool_result" and type(block.get("content")) is list:
            found += [
                inner for inner in block["content"] if type(inner) is dict and inner.get("cache_control")
            ]
        if block.get("cache_control"):
            found.append(block)
    return found


def _limit_marks(tools: Sequence[Any], system: list[Message], messages: list[Message]) -> list[Message]:
    """Keep four cache marks: the tools', the system prompt's, then the newest. 1h may not follow 5m."""
    tool_marks = [mark for tool in tools if isinstance(tool, dict) and (mark := tool.get("cache_control"))]
    messages = [clone(message) if _marked_blocks(blocks_of(message)) else message for message in messages]
    first = _marked_blocks(system)
    later = [block for message in messages for block in _marked_blocks(blocks_of(message))]
    for block in [*reversed(first), *reversed(later)][max(_MAX_MARKS - len(tool_marks), 0) :]:
        del block["cache_control"]
    short = any(string(mark, "ttl") != "1h" for mark in tool_marks)
    for block in (*first, *later):
        if isinstance(mark := block.get("cache_control"), dict):
            if short and mark.get("ttl") == "1h":
                block["cache_control"] = without(mark, "ttl")
            short = short or mark.get("ttl") != "1h"
    return messages
