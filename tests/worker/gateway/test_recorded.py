"""The requests that real clients sent to the gateway, sent again."""

import json
from pathlib import Path

import pytest

from tests.support.chat import transcript
from tests.support.llm import Completion
from tests.worker.gateway.helpers import sent


async def replay(gateway, llm, name):
    """Each request's body, its `X-Memory-Status`, and the messages that the upstream got for it."""
    lines = (Path(__file__).with_name("recorded") / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    head, *requests = map(json.loads, lines)
    found = []
    for request in requests:
        body = request["body"] | ({"tools": head["tools"]} if "tools" in request["body"] else {})
        llm.replies.append(Completion(**request["reply"]))
        response = await gateway.post("/v1/chat/completions", json=body, headers=request["headers"])
        assert llm.requests[-1].body.get("tools") == body.get("tools")
        found.append((body, response.headers["x-memory-status"], sent(llm)))
    return found


@pytest.mark.system
async def test_open_webui_with_a_regeneration_an_edit_and_a_continuation(gateway, llm, memory):
    requests = await replay(gateway, llm, "open_webui")
    for body, status, messages in requests:
        assert (status, messages) == ("ok" if body["stream"] else "skipped", body["messages"])
    (session,) = (await memory.sessions()).items
    assert session.user_id
    assert [message["content"] for message in await transcript(memory, session.session_id)] == [
        "I am planning a trip to Porto in May.",
        "This is reply 1 of the scripted model.",
        "波尔图有什么好吃的？",
        "This is reply 3 of the scripted model.",
        "How do I get there from Madrid?",
        "This is reply 5 of the scripted model.This is reply 6 of the scripted model.",
        "Thank you.",
        "This is reply 7 of the scripted model.",
    ]


async def test_the_ai_sdk_with_a_tool_call(gateway, llm, memory):
    requests = await replay(gateway, llm, "ai_sdk")
    body, status, messages = requests[-1]
    # The SDK writes the arguments again without spaces. The model gets them back as it wrote them.
    body["messages"][2]["tool_calls"][0]["function"]["arguments"] = '{"order": "A-12345"}'
    assert (status, messages) == ("ok", body["messages"])
    assert (await transcript(memory, "chat-1"))[:-1] == messages[1:]
