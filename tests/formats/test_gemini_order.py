"""Gemini refuses a call that follows the model's own content, as when the question between is erased."""

import pytest

from tests.formats.rules import assert_accepted
from tests.support.chat import assistant


def said(role, text):
    return {"role": role, "parts": [{"text": text}]}


CALL = {
    "role": "model",
    "parts": [{"functionCall": {"name": "look", "args": {}}, "thoughtSignature": "c2ln"}],
}
RESPONSE = {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"output": "ok"}}}]}
CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
STEPS = {
    "gemini": [CALL, RESPONSE],
    "chat": [
        {"role": "assistant", "content": None, "tool_calls": [CHAT_CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "ok"},
    ],
}


@pytest.mark.parametrize("erased", [False, True])
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "replies",
    [
        [said("model", "one")],
        [assistant("one")],
        [said("model", "one"), said("model", "two")],
        [assistant("one")] * 2,
    ],
)
async def test_a_call_joins_the_replies_before_it(connect, replies, step, erased):
    memory = await connect()
    await memory.append("s", [said("user", "first"), *replies])
    if erased:
        question = await memory.append("s", [said("user", "second")])
    await memory.append("s", [*STEPS[step], said("user", "third")])
    if erased:
        await memory.delete_messages("s", question.ids)

    context = await memory.context("s", format="gemini")

    assert_accepted("gemini", context.request)
    assert [content["role"] for content in context.messages] == ["user", "model", "user", "user"]
    assert len(context.messages[1]["parts"]) == len(replies) + 1
