"""The example of each agent framework, against a model that knows only what it is sent."""

import json
import re
from importlib import import_module

import pytest

from tests.support.chat import transcript
from tests.support.llm import ScriptedLLM, tool_calls


def model(body):
    last = body["messages"][-1]
    if last["role"] == "tool":
        return last["content"]
    if "When" in last["content"]:
        return tool_calls(("order_status", {"order": re.search(r"A-\d+", json.dumps(body["messages"]))[0]}))
    return "Noted."


@pytest.mark.parametrize("name", ["agents_sdk", "pydantic_agent", "langchain_agent"])
async def test_the_second_run_knows_the_first(name, urls, memory, monkeypatch, capsys):
    with ScriptedLLM(model) as llm:
        names = ("MEMORY_REDIS_URL", "MEMORY_MONGO_URL", "OPENAI_BASE_URL", "OPENAI_API_KEY")
        for variable, value in zip(names, (*urls, llm.url, "test"), strict=True):
            monkeypatch.setenv(variable, value)
        await import_module(f"examples.{name}").main()
    assert capsys.readouterr().out.splitlines()[-1] == "A-12345 ships on Monday."
    (session,) = (await memory.sessions(user_id="u-7")).items
    assert len(await transcript(memory, session.session_id)) == 6
