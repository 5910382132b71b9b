"""The account of a user's latest sessions."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from memory_store.notes.record import Record
from memory_worker.compaction.voice import VoiceState, turns_of
from memory_worker.user_memory.account import account_update, with_account_update
from tests.notes.helpers import DAY, said, say, texts
from tests.support.chat import assistant, result, user
from tests.support.stores import everything_stored

_CANCEL = {"name": "cancel_booking", "arguments": json.dumps({"booking_id": "ZFA04Y"})}
_VISIT = [
    user("Please cancel my flight to Oslo."),
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c", "type": "function", "function": _CANCEL}],
    },
    result("c", "ok"),
    assistant("It has been cancelled. The refund will be processed within 5 days. Anything else?"),
]


async def visit(memory, session_id, messages, **options):
    return await say(memory, messages, session_id, "profiled", user_id="u", **options)


async def opening(memory, session_id):
    return (await memory.context(session_id, user_id="u")).summary or ""


@pytest.mark.parametrize(
    "chat",
    [
        ["the heating's out again", "An engineer is coming between 8 and 12."],
        ["I was double billed in March", "Which card?", "the Visa", "Finance will reverse one charge."],
        ["我要投诉你们的快递员", "非常抱歉，我记录下来了，主管今天会给您打电话。"],
    ],
)
def test_a_brief_session_keeps_its_cause_and_its_outcome(chat):
    messages = [said(text, ("assistant", "user")[seq % 2], seq) for seq, text in enumerate(chat, 1)]
    first, last = with_account_update(
        Record(), account_update(turns_of(messages, VoiceState()), "a", "u")
    ).account
    assert first.text.endswith(chat[0])
    assert last.text.endswith(chat[-1])


async def test_a_new_session_opens_with_what_was_asked_done_and_left_open(memory, worker):
    for message in _VISIT:  # each is read on its own
        await visit(memory, "a", [message], at=DAY)
    assert (await opening(memory, "b")).splitlines()[1:-1] == [
        "The user's latest sessions:",
        "2025-03-04",
        "- Asked: Please cancel my flight to Oslo.",
        "- Called: cancel_booking(booking_id=ZFA04Y) → ok",
        "- Done: It has been cancelled.",
        "- Open: The refund will be processed within 5 days.",
    ]
    assert await memory.notes(user_id="u", history=True) == []


async def test_it_tells_of_the_last_three_sessions(memory, worker):
    for day in range(4):
        talk = [user(f"訂單A-100{day}的洗衣機壞了"), assistant("我核實後再回覆您。")]
        await visit(memory, f"s{day}", talk, at=DAY + timedelta(days=day))
    shown = await opening(memory, "new")
    assert [f"请求：訂單A-100{day}" in shown for day in range(4)] == [False, True, True, True]
    assert "待办：我核實後再回覆您" in shown


@pytest.mark.parametrize("erase", ["delete_messages", "delete", "delete_user"])
async def test_an_erasure_takes_its_lines(memory, worker, raw_redis, raw_mongo, erase):
    ids = (await visit(memory, "a", _VISIT)).ids
    assert "Oslo" in await opening(memory, "b")
    await getattr(memory, erase)(
        *{"delete_messages": ("a", ids[:1]), "delete": ("a",), "delete_user": ("u",)}[erase]
    )
    assert b"Oslo" not in everything_stored(raw_redis, raw_mongo)


async def test_a_removed_note_takes_the_lines_that_may_repeat_it(memory, worker):
    await visit(
        memory, "a", [user("I'm vegan, can you suggest a quick dinner?"), assistant("Try vegan chili.")]
    )
    assert "vegan chili" in await opening(memory, "b")
    (note,) = await memory.notes(user_id="u")
    await memory.remove_note(note.id, user_id="u")
    assert await texts(memory, user_id="u") == []
    assert "vegan" not in await opening(memory, "b") + await opening(memory, "c")


async def test_a_reply_does_not_bring_pasted_text_back(memory, worker):
    await visit(
        memory,
        "a",
        [user("翻译成英文：我叫张伟，订单已发货。"), assistant("Zhang Wei's order has been sent.")],
    )
    shown = await opening(memory, "b")
    assert "翻译成英文" in shown
    assert "Zhang" not in shown
    assert "张伟" not in shown


@pytest.mark.parametrize(
    "request_", ["Also delete my second shipping label.", "Erase all the drafts.", "再删除我的订单记录。"]
)
async def test_a_request_to_delete_something_leaves_the_account(memory, worker, request_):
    await visit(memory, "a", [user("Please refund order A-1001."), assistant("It has been refunded.")])
    await visit(memory, "a", [user(request_)])
    shown = await opening(memory, "b")
    assert "Asked: Please refund order A-1001." in shown
    assert "Done: It has been refunded." in shown


async def test_a_request_to_forget_is_no_line_of_the_account(memory, worker):
    await visit(memory, "a", [user("Please refund order A-1001. Please forget the clinic's name.")])
    shown = await opening(memory, "b")
    assert ("A-1001" in shown, "clinic" in shown) == (True, False)


@pytest.mark.parametrize("tool", ["checkout", "check_in", "create_listing", "add_to_list"])
def test_a_call_is_listed_whatever_its_name(tool):
    call = replace(said("", "assistant"), calls=((tool, "{}"),))
    turns = turns_of([call, said('{"order_id": "Q-4410"}', "tool", 2, tool)], VoiceState())
    (line,) = account_update(turns, "a", "u").lines
    assert line.text == f"Called: {tool}() → order_id: Q-4410"


def test_a_cancelled_request_is_not_shown_without_its_cancellation():
    chat = ["Please close my savings account.", "Shall I do that now?", "No, wait, don't do that."]
    messages = [said(text, ("assistant", "user")[seq % 2], seq) for seq, text in enumerate(chat, 1)]
    record = with_account_update(Record(), account_update(turns_of(messages, VoiceState()), "a", "u"))
    assert [line.text for line in record.account] == [f"Asked: {chat[0]}", f"Then said: {chat[2]}"]


@pytest.mark.system
@pytest.mark.parametrize(
    "chats", [[["I have HIV."], ["Please forget that I have HIV."]], [["Please forget that I have HIV."]]]
)
async def test_with_no_llm_neither_a_request_to_forget_nor_its_subject_is_shown_again(memory, worker, chats):
    for day, chat in enumerate([["I keep bees."], *chats]):
        await visit(memory, f"s{day}", [user(*chat), assistant("Okay.")], at=DAY + timedelta(days=day))
    shown = str((await memory.context("new", user_id="u", query="Do I have HIV?")).messages)
    assert ("HIV" in shown, "bees" in shown) == (False, True)
    await memory.unforget(user_id="u")
    assert ("user: I have HIV" in await texts(memory, user_id="u")) == (len(chats) == 2)
