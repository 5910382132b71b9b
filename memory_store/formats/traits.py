"""What a read can skip for a message. It is worked out once, when the message enters the window.

A window whose messages all have a provider's trait, and whose tool steps are in order, is sent as it is.
"""

import re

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
from memory_store.formats.message import is_plain_chat, mark_of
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
_SINGLE_STEPS = {pair: re.compile(pair) for pair in (_CHAT_PAIR, _ITEM_PAIR, _BLOCK_PAIR)}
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


def _chat(marks: str, messages: list[Message]) -> bool:
    if steps := _single_steps(_CHAT_PAIR, marks):
        ids = {
            call
            for i in steps
            if len(calls := messages[i]["tool_calls"]) == 1
            and (call := calls[0]["id"]) == messages[i + 1]["tool_call_id"]
            and 0 < len(call) <= chat.LONGEST_ID
        }
        if len(ids) == len(steps):
            return True
    return chat.steps_are_sendable(messages, map(re.Match.span, _CHAT_STEP.finditer(marks)))


def _single_steps(step: str, marks: str) -> list[int] | None:
    """Where the calls are, if each message of calls is followed by one of results and none else is."""
    if not marks.count(step) == marks.count(step[0]) == marks.count(step[1]):
        return None
    return list(map(re.Match.start, _SINGLE_STEPS[step].finditer(marks)))


def _items(marks: str, items: list[Message]) -> bool:
    if (steps := _single_steps(_ITEM_PAIR, marks)) is not None:
        return len({call for i in steps if (call := items[i]["call_id"]) == items[i + 1]["call_id"]}) == len(
            steps
        )
    ids = []
    for start, end in map(re.Match.span, _ITEM_STEP.finditer(marks)):
        calls = [items[i]["call_id"] for i in range(start, end) if marks[i] == CALL_ITEM]
        results = [items[i]["call_id"] for i in range(start, end) if marks[i] == OTHER_RESULT]
        if calls != results:
            return False
        ids += calls
    return len(set(ids)) == len(ids)


def _blocks(marks: str, messages: list[Message]) -> bool:
    if (steps := _single_steps(_BLOCK_PAIR, marks)) is None:
        return False
    calls = [(i, b["id"]) for i in steps for b in messages[i]["content"] if b["type"] == "tool_use"]
    results = [
        (i, b["tool_use_id"]) for i in steps for b in messages[i + 1]["content"] if b["type"] == "tool_result"
    ]
    return calls == results and len({each for _, each in calls}) == len(calls)


def _contents(marks: str, contents: list[Message]) -> bool:
    if (steps := _single_steps(_BLOCK_PAIR, marks)) is None:
        return False
    calls = [
        (i, body["name"])
        for i in steps
        for part in contents[i]["parts"]
        if (body := part.get("functionCall") or part.get("function_call"))
    ]
    return calls == [
        (i, body["name"])
        for i in steps
        for part in contents[i + 1]["parts"]
        if (body := part.get("functionResponse") or part.get("function_response"))
    ]
