"""The recalling agent, run as a program, against a model that knows only what it is sent."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.chat import assert_sendable, least_tokens, transcript
from tests.support.llm import ScriptedLLM, tool_calls

pytestmark = pytest.mark.system

PROGRAM = Path(__file__).parents[2] / "examples" / "recalling_agent.py"
CODE = re.compile(r"Pickup code: (\w+)")


def model(body):
    question = next(m["content"] for m in reversed(body["messages"]) if m["role"] == "user")
    order, last = re.search(r"A-\d+", question)[0], body["messages"][-1]
    if "arrived" in question:
        return "Yes." if last["role"] == "tool" else tool_calls(("track", {"order": order}))
    if last["role"] == "user":
        return tool_calls(("search_memory", {"query": f"{order} pickup code"}))
    return CODE.search(last["content"], last["content"].index(f"tool: Order {order}"))[1]


async def test_it_finds_a_result_that_has_left_the_window(urls, memory, worker):
    with ScriptedLLM(model) as llm:
        names = ("MEMORY_REDIS_URL", "MEMORY_MONGO_URL", "OPENAI_BASE_URL", "OPENAI_API_KEY")
        env = os.environ | dict(zip(names, (*urls, llm.url, "test"), strict=True))
        program = await asyncio.create_subprocess_exec(
            sys.executable, PROGRAM, env=env, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await program.communicate()
    assert program.returncode == 0

    (session,) = (await memory.sessions()).items
    code = CODE.search((await transcript(memory, session.session_id))[2]["content"])[1]
    assert output.decode().splitlines()[-1] == code
    *_, asked, answered = (request.body for request in llm.requests)
    assert not any(code in m["content"] for m in asked["messages"] if m["role"] == "tool")
    assert code in json.dumps(answered["messages"][-1])
    for request in llm.requests:
        assert_sendable(request.body["messages"])
        tools = {"content": json.dumps(request.body["tools"])}
        assert least_tokens([*request.body["messages"], tools]) <= 2000
