"""A context as a request to Anthropic's Messages API.

Each block depends only on the messages up to its own, so a context that grows at its end gives a
request that grows at its end, and the prompt cache hits.
"""

import re
from copy import deepcopy
from typing import Any, NotRequired, TypedDict

from memory_store.codec import dumps
from memory_store.formats import Message
from memory_store.formats.anthropic_blocks import (
    THINKING,
    Block,
    call_block,
    content_blocks,
    marked,
    result_block,
    text_block,
)
from memory_store.formats.openai_chat import NO_RESULT

_MAX_MARKS = 4
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]")


class AnthropicRequest(TypedDict):
    """Keyword arguments for `messages.create`. The lists are untyped so as not to need the SDK."""

    system: NotRequired[list[Any]]
    messages: list[Any]


def to_anthropic(messages: list[Message]) -> AnthropicRequest:
    messages = deepcopy(messages)
    system: list[Block] = []
    if messages and messages[0]["role"] == "system":
        first = messages.pop(0)
        if system := content_blocks(first["content"], "system"):
            marked(system[-1], first)
    turns = _Turns()
    for message in messages:
        if blocks := _blocks(message):
            marked(blocks[-1], message)
            (turns.assistant if message["role"] == "assistant" else turns.user)(blocks)
    _limit_marks(system, [block for turn in turns.messages for block in turn["content"]])
    return {"system": system, "messages": turns.messages} if system else {"messages": turns.messages}


def _blocks(message: Message) -> list[Block]:
    role, content = message["role"], message.get("content")
    if role == "tool":
        return [result_block(message)]
    if role == "assistant":
        return _assistant_blocks(message)
    if role == "user":
        # Leaving an empty one out could end the request on the assistant, which means a prefill.
        blocks = content_blocks(content, "user") or [text_block("[empty]")]
        label = message.get("name")
    else:
        blocks, label = content_blocks(content, "system"), "system"
    return [text_block(f"[{label}]"), *blocks] if label and blocks else blocks


def _assistant_blocks(message: Message) -> list[Block]:
    blocks = content_blocks(message.get("content"), "assistant")
    beside = message.get("thinking_blocks")  # where OpenAI-compatible gateways put them
    if isinstance(beside, list) and not any(block["type"] in THINKING for block in blocks):
        parts = [part for part in beside if isinstance(part, dict) and part.get("type") in THINKING]
        blocks = content_blocks(parts, "assistant") + blocks
    native = [block["id"] for block in blocks if block["type"] == "tool_use"]
    blocks += [call_block(call) for call in message.get("tool_calls", ()) if call["id"] not in native]
    while blocks and blocks[-1]["type"] in THINKING:  # a reply that was cut off can't end on these
        blocks.pop()
    if blocks and blocks[-1]["type"] == "text":  # nor can a request end on white space
        blocks[-1]["text"] = blocks[-1]["text"].rstrip()
    return blocks


class _Turns:
    """Roles in alternation from the user on, with each call's result at the start of the next turn."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._ids: set[str] = set()
        self._waiting: list[tuple[object, str]] = []
        """Calls without a result yet: the id that was given, and the one that is sent."""

    def assistant(self, blocks: list[Block]) -> None:
        self._give_up_waiting()
        if not self.messages:
            self._add("user", text_block("[start of conversation]"))
        elif self.messages[-1]["role"] == "assistant" and blocks[0]["type"] in THINKING:
            self._add("user", text_block("[continue]"))  # thinking has to open its turn
        for block in blocks:
            if block["type"] == "tool_use":
                sent = self._new_id(str(block["id"]))
                self._waiting.append((block["id"], sent))
                block.update(id=sent, name=_NOT_IN_NAMES.sub("_", str(block["name"]))[:128] or "tool")
                block.setdefault("input", {})
            self._add("assistant", block)

    def user(self, blocks: list[Block]) -> None:
        rest = []
        for block in blocks:
            if block["type"] != "tool_result":
                rest.append(block)
            elif call := next((each for each in self._waiting if each[0] == block["tool_use_id"]), None):
                self._waiting.remove(call)
                self._add("user", {**block, "tool_use_id": call[1]})
            else:  # stored as a part of a user message, where nothing keeps it with its call
                rest.append(text_block(f"[tool result] {dumps(block.get('content', ''))}"))
        for block in rest:
            self._give_up_waiting()
            self._add("user", block)

    def _give_up_waiting(self) -> None:
        for _, sent in self._waiting:
            self._add("user", result_block({"tool_call_id": sent, "content": NO_RESULT}))
        self._waiting = []

    def _new_id(self, given: str) -> str:
        sent = base = _NOT_IN_NAMES.sub("_", given)[:64] or "call"
        number = len(self._ids)
        while sent in self._ids:
            number += 1
            sent = f"{base[:56]}_{number}"
        self._ids.add(sent)
        return sent

    def _add(self, role: str, block: Block) -> None:
        if not self.messages or self.messages[-1]["role"] != role:
            self.messages.append({"role": role, "content": []})
        self.messages[-1]["content"].append(block)


def _limit_marks(system: list[Block], talk: list[Block]) -> None:
    """Keep four cache marks: the system prompt's, then the newest. A 1h mark may not follow a 5m one."""
    ranked = [block for block in (*system, *reversed(talk)) if "cache_control" in block]
    for block in ranked[_MAX_MARKS:]:
        del block["cache_control"]
    short = False
    for block in (*system, *talk):
        if "cache_control" in block:
            if short:
                block["cache_control"] = {k: v for k, v in block["cache_control"].items() if k != "ttl"}
            short = block["cache_control"].get("ttl") != "1h"
