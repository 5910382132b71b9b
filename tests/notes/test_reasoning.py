"""Reasoning between `<think>` tags is no part of a reply."""

import pytest

from memory_store import Policy
from memory_store.messages.reasoning import without_think_tags
from tests.support.chat import assistant, entries, rounds, user


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("<think>\nRefund it? No.\n</think>\n\nSorry.", "Sorry."),
        ("<THINKING>Refund it?</THINKING>Sorry.", "Sorry."),
        ("<think>\nRefund it? The policy says", ""),
        ("Refund it? No.\n</think>\nSorry.", "Sorry."),
        ("要退款吗？不行</think>抱歉。", "抱歉。"),
        ("One moment. <think>Refund it?</think> Sorry.\n<think>Was that", "One moment.\nSorry."),
        ("<think>Open a ``` fence.</think>Run:\n```\nls\n```", "Run:\n```\nls\n```"),
        ("<think>Refund it?</think>Sorry.</think>", "Sorry."),
    ],
)
def test_reasoning_is_left_out(reply, said):
    assert without_think_tags(reply) == said


@pytest.mark.parametrize(
    "reply",
    [
        "Strip all from `<think>` to `</think>`.",
        "The model writes <think> first, and ends with </think> before it answers.",
        "模型会先输出<think>标签。",
        "Like this:\n```\n<think>\nHm.\n</think>\n```\n",
    ],
)
def test_a_reply_about_the_tags_stays_whole(reply):
    assert without_think_tags(reply) == reply


async def test_reasoning_reaches_no_note_and_no_search_but_stays_in_the_transcript(connect, worker):
    memory = await connect(policy=Policy(max_tokens=1000))
    refusal = assistant(
        "<think>\nThe customer wants money back. I have issued a refund of $240. No wait, the policy forbids "
        "that.\n</think>\nSorry, that order is past the return window."
    )
    await memory.append("s", [user("Can I get money back for order RB-20931?"), refusal, *rounds(45)])
    await memory.flush("s", until="summarized")
    summary = (await memory.context("s")).summary
    assert "RB-20931" in summary
    assert "issued a refund" not in summary
    assert "$240" not in summary
    assert (await entries(memory, "s"))[1].message == refusal

    assert [hit.seq for hit in await memory.search("return window", session_id="s")] == [2]
    assert not await memory.search("policy forbids", session_id="s")


async def test_the_next_session_is_told_of_the_answer_alone(connect, worker):
    memory = await connect()
    answer = assistant(
        "<think>\nOkay, the user is asking about wine. Maybe a heavy Shiraz. No, that is wrong for fish.\n"
        "</think>\n\nA dry Riesling suits trout well."
    )
    await memory.append("s", [user("Which wine goes with trout?"), answer], user_id="ana")
    await memory.flush("s", until="profiled")
    summary = (await memory.context("next", user_id="ana")).summary
    assert "Riesling" in summary
    assert "the user is asking" not in summary
