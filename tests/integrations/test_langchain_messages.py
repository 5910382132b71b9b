"""What a provider needs of a LangChain message is still there after a trip through a session."""

import pytest
from langchain_core.messages import AIMessage, FunctionMessage, HumanMessage, SystemMessage, ToolMessage

from memory_store import InvalidInput
from memory_store.integrations.langchain_messages import from_langchain, to_langchain

CALL = {"id": "a", "name": "read", "args": {"页": 2**70}, "type": "tool_call"}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}


async def test_messages_come_back_as_they_were(memory):
    messages = [
        HumanMessage([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}], name="ann"),
        AIMessage([THOUGHT], tool_calls=[CALL], response_metadata={"model_provider": "anthropic"}),
        ToolMessage("No such page.", tool_call_id="a", name="read", status="error"),
        SystemMessage("Ann left."),
        AIMessage("Sorry.", additional_kwargs={"reasoning_content": "Hm."}),
    ]
    await memory.append("s", [from_langchain(message) for message in messages])
    assert [to_langchain(message) for message in (await memory.context("s")).messages] == messages


def test_a_call_is_stored_once():
    block = {"type": "tool_use", "id": "a", "name": "read", "input": CALL["args"]}
    stored = from_langchain(AIMessage([THOUGHT, block], tool_calls=[CALL]))
    assert (stored["content"], len(stored["tool_calls"])) == ([THOUGHT], 1)


async def test_media_is_priced_as_media(memory):
    data = "QUJD" * 50_000
    blocks = [{"type": kind, "base64": data, "mime_type": f"{kind}/x"} for kind in ("image", "video")]
    await memory.append("s", [from_langchain(HumanMessage(["Look.", *blocks]))])
    context = await memory.context("s")
    assert context.tokens < 4600
    assert context.messages[0]["content"] == [
        {"type": "text", "text": "Look."},
        {"type": "image_url", "image_url": {"url": f"data:image/x;base64,{data}"}},
        blocks[1],
    ]


def test_a_message_with_no_counterpart_is_refused():
    with pytest.raises(InvalidInput, match="FunctionMessage"):
        from_langchain(FunctionMessage("1", name="old"))
