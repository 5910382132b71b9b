"""What a read can skip for a message. It is worked out once, when the message enters the window.

A window whose messages all have a provider's trait, and whose tool steps are in order, is sent as it is.
"""

import re
from itertools import chain, compress, repeat
from operator import itemgetter

from memory_store.formats import anthropic, chat, gemini, responses
from memory_store.formats.anthropic_request import needs_no_look, thinking_in
from memory_store.formats.content import (
    ASSISTANT,
    BLOCK_CALL,
    CALL,
    CALL_ITEM,
    OTHER_ITEM,
    OTHER_RESULT,
    REPLY_ITEMS,
    RESULT,
    SYSTEM,
    USER,
    Message,
)
from memory_store.formats.message import is_plain_chat, mark_of, tool_ids
from memory_store.formats.parts import string

CHAT, RESPONSES, ANTHROPIC, GEMINI, NO_THINKING = 1, 2, 4, 8, 16
ALL = 31
LASTING = CHAT | NO_THINKING
"""The traits that a message keeps when it is shortened or moved."""
TRAIT_OF = {"openai": CHAT, "responses": RESPONSES, "anthropic": ANTHROPIC, "gemini": GEMINI}

_PLAIN_TEXT = CHAT | RESPONSES | ANTHROPIC | NO_THINKING
_BLOCK_MARKS = USER + ASSISTANT + BLOCK_CALL + OTHER_RESULT
_ITEM_MARKS = USER + ASSISTANT + SYSTEM + REPLY_ITEMS + OTHER_RESULT
_CHAT_PAIR, _ITEM_PAIR, _BLOCK_PAIR = CALL + RESULT, CALL_ITEM + OTHER_RESULT, BLOCK_CALL + OTHER_RESULT
_ONLY = {mark: bytes(code == ord(mark) for code in range(256)) for mark in (CALL, CALL_ITEM, BLOCK_CALL)}
"""Tables that translate one mark to 1, and all others to 0."""
_Steps = tuple[list[Message], list[Message]]
_CHAT_RESULT_ID, _ITEM_ID, _CONTENT = map(itemgetter, ("tool_call_id", "call_id", "content"))
_CHAT_STEP = re.compile(f"{CALL}{RESULT}*|{RESULT}")
_ITEM_STEP = re.compile(f"{CALL_ITEM}[{REPLY_ITEMS}]*{OTHER_RESULT}*|{OTHER_RESULT}")
_DANGLING = re.compile(f"{OTHER_ITEM}(?![{REPLY_ITEMS}])")


def traits_of(message: Message) -> int:
    """A system message has Anthropic's and Gemini's, since most open a session and so leave its window."""
    if not message:
        return ALL
    if chat.is_simple(message) and message["content"] and not message["content"].isspace():
        return _PLAIN_TEXT
    mark = mark_of(message)
    traits = CHAT * is_plain_chat(message) | NO_THINKING * (not thinking_in(message))
    if mark in _ITEM_MARKS and responses.takes(message) and _has_sendable_id(message, mark):
        traits |= RESPONSES
    if mark == SYSTEM:
        return traits | ANTHROPIC | GEMINI
    if mark in _BLOCK_MARKS and gemini.is_content(message):
        return traits | GEMINI * gemini.takes(message)
    if mark in _BLOCK_MARKS and anthropic.takes(message) and needs_no_look(message):
        return traits | ANTHROPIC
    return traits


def _has_sendable_id(item: Message, mark: str) -> bool:
    if mark not in (CALL_ITEM, OTHER_RESULT):
        return "call_id" not in item
    is_known = mark == CALL_ITEM or bool(responses.read(item).results)
    return is_known and 0 < len(string(item, "call_id")) <= responses.LONGEST_ID


def with_steps_checked(traits: int, marks: str, messages: list[Message]) -> int:
    """The traits of a conversation, given those that all its messages have. The marks are in lower case.

    A provider's stays only if each call is directly followed by its result, and no id is used twice.
    """
    if SYSTEM in marks:
        traits &= ~(ANTHROPIC | GEMINI)
    if OTHER_ITEM in marks and _DANGLING.search(marks):
        traits &= ~RESPONSES
    if (CALL in marks or RESULT in marks) and not (traits & CHAT and _chat(marks, messages)):
        return traits & NO_THINKING
    if not (OTHER_RESULT in marks or BLOCK_CALL in marks or CALL_ITEM in marks):
        return traits
    traits &= ~CHAT
    for trait, is_in_order in ((RESPONSES, _items), (ANTHROPIC, _blocks), (GEMINI, _contents)):
        if traits & trait and not is_in_order(marks, messages):
            traits &= ~trait
    return traits


def _single_steps(pair: str, marks: str, messages: list[Message]) -> _Steps | None:
    """If each message of calls is followed by one of results, and none else is: both kinds, in order."""
    if not marks.count(pair) == marks.count(pair[0]) == marks.count(pair[1]):
        return None
    is_call = marks.encode().translate(_ONLY[pair[0]])
    return [*compress(messages, is_call)], [*compress(messages, b"\0" + is_call)]


def _chat(marks: str, messages: list[Message]) -> bool:
    if steps := _single_steps(_CHAT_PAIR, marks, messages):
        ids = [call["id"] for reply in steps[0] for call in reply["tool_calls"]]
        if ids == [*map(_CHAT_RESULT_ID, steps[1])] and all(ids) and len(set(ids)) == len(ids):
            return max(map(len, ids)) <= chat.LONGEST_ID
    return chat.steps_are_sendable(messages, map(re.Match.span, _CHAT_STEP.finditer(marks)))


def _items(marks: str, items: list[Message]) -> bool:
    if steps := _single_steps(_ITEM_PAIR, marks, items):
        ids = [*map(_ITEM_ID, steps[0])]
        return ids == [*map(_ITEM_ID, steps[1])] and len(set(ids)) == len(ids)
    ids = []
    for start, end in map(re.Match.span, _ITEM_STEP.finditer(marks)):
        calls = [items[i]["call_id"] for i in range(start, end) if marks[i] == CALL_ITEM]
        results = [items[i]["call_id"] for i in range(start, end) if marks[i] == OTHER_RESULT]
        if calls != results:
            return False
        ids += calls
    return len(set(ids)) == len(ids)


def _blocks(marks: str, messages: list[Message]) -> bool:
    if not (steps := _single_steps(_BLOCK_PAIR, marks, messages)):
        return False
    calls, results = _in_blocks("id", steps[0]), _in_blocks("tool_use_id", steps[1])
    return calls == results and len(set(calls)) == len(calls) and _answered_in_turn(steps, len(calls))


def _in_blocks(field: str, messages: list[Message]) -> list[str]:
    """The field of each block that has it. With Anthropic's trait, only calls and results have ids."""
    blocks = chain.from_iterable(map(_CONTENT, messages))
    return [*filter(None, map(dict.get, blocks, repeat(field)))]


def _contents(marks: str, contents: list[Message]) -> bool:
    if ASSISTANT + BLOCK_CALL in marks or not (steps := _single_steps(_BLOCK_PAIR, marks, contents)):
        return False
    calls = [
        body["name"]
        for each in steps[0]
        for part in each["parts"]
        if (body := part.get("functionCall") or part.get("function_call"))
    ]
    results = [
        body["name"]
        for each in steps[1]
        for part in each["parts"]
        if (body := part.get("functionResponse") or part.get("function_response"))
    ]
    return calls == results and _answered_in_turn(steps, len(calls))


def _answered_in_turn(steps: _Steps, calls: int) -> bool:
    """Whether each step has as many results as calls. Every message of either kind has at least one."""
    return calls == len(steps[0]) or [*map(tool_ids, steps[0])] == [*map(tool_ids, steps[1])]
