"""What holds across the messages of a window: where its steps start, and whether it can be sent as it is.

A step is a message, or the pieces of one reply, with any tool results that answer it.
"""

import re

from memory_store.formats.base import Format
from memory_store.formats.content import ASSISTANT, CALL, RESULT, Message
from memory_store.formats.message import kind_of, read
from memory_store.formats.openai import is_simple, reasoning_in
from memory_store.formats.registry import CHAT, FORMATS
from memory_store.formats.thinking import thinking_in

WITHIN_STEP = "-"

# A message's flags say what a read can skip for it. They are worked out once, and stored in the window. A
# window has the flags that all of its messages have. A missing flag only ever makes a read slower.
NO_THINKING = 1
READY_FOR = {name: 2 << index for index, name in enumerate(FORMATS)}
ALL_FLAGS = NO_THINKING + sum(READY_FOR.values())
LASTING_FLAGS = NO_THINKING | READY_FOR[CHAT.name]
"""The flags that still hold after messages were shortened, or steps moved."""

LASTING_MARKS = tuple(mark for each in FORMATS.values() for mark in each.lasting_marks)
"""For finding the stored messages that may leave a call open, or that may last."""

_CALL_AND_MORE = re.compile(f"{CALL}[{CALL}{ASSISTANT}]+(?={RESULT})")


def steps_of(kinds: str, messages: list[Message]) -> str:
    """A letter for each message: its kind if it opens a step, and otherwise `WITHIN_STEP`."""
    letters = list(kinds)
    for each in FORMATS.values():
        for index in each.later_pieces(kinds, messages):
            letters[index] = WITHIN_STEP
    # A streamed reply may be stored in pieces too. Where one message answers all calls, they are one reply.
    for run in _CALL_AND_MORE.finditer("".join(letters)):
        start, end = run.span()
        turns = map(read, messages[start : end + 1])
        if all(FORMATS[name].groups_results for turn in turns for name in turn.tool_formats):
            letters[start + 1 : end] = WITHIN_STEP * (end - start - 1)
    return "".join(letters).replace(RESULT, WITHIN_STEP)


def lasts(message: Message) -> bool:
    """Whether the message changes a provider's tools or settings for the rest of the conversation."""
    if "type" not in message and message.get("role") != "system":
        return False
    return any(each.lasts(message) for each in FORMATS.values())


def flags_of(message: Message) -> int:
    """Of a sendable message. An empty one, which holds the place of a copy of the instructions, has all."""
    if not message:
        return ALL_FLAGS
    if is_simple(message) and message["content"] and not message["content"].isspace():
        return _NAMED_TEXT_FLAGS if "name" in message else _TEXT_FLAGS
    return _flags_of(message)


def _flags_of(message: Message) -> int:
    kind = kind_of(message)
    ready = sum(READY_FOR[name] for name, each in FORMATS.items() if each.is_ready(message, kind))
    return ready if thinking_in(message) or reasoning_in(message) else ready | NO_THINKING


_TEXT_FLAGS = _flags_of({"role": "user", "content": "text"})
_NAMED_TEXT_FLAGS = _flags_of({"role": "user", "content": "text", "name": "name"})


def is_ready(target: Format, flags: int, kinds: str, messages: list[Message]) -> bool:
    """Whether messages that all have these flags can be sent as they are, with no pairing or conversion."""
    return bool(flags & READY_FOR[target.name]) and target.is_in_order(kinds, messages)
