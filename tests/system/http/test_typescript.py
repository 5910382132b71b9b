"""The TypeScript example compiles, and chats through the gateway with the Vercel AI SDK."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.chat import transcript
from tests.support.llm import ScriptedLLM, tool_calls
from tests.worker.http.helpers import KEYS, KEYS_SETTING, program, run

EXAMPLE = Path(__file__).parents[3] / "examples/typescript"


@pytest.mark.timeout(400)
async def test_the_example_calls_a_tool_and_is_remembered(start_server, memory, tmp_path):
    npm = program("npm")
    folder = shutil.copytree(
        EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("node_modules", "dist")
    )
    await run(npm, "ci", "--no-audit", "--no-fund", "--prefer-offline", cwd=folder)
    await run(npm, "run", "build", cwd=folder)
    with ScriptedLLM(
        [tool_calls(("findOrder", {"order": "A-1"})), "It has shipped.", "明天到。", "Bye."]
    ) as llm:
        api = await start_server(http_keys=KEYS_SETTING, upstream_url=llm.url)
        env = os.environ | {"MEMORY_URL": api.url, "MEMORY_KEY": KEYS["shop"]}
        runs = [
            await run(npm, "start", "--silent", "--", "chat/1", *texts, cwd=folder, env=env)
            for texts in (["Where is A-1?", "什么时候到？"], ["Thanks."])
        ]
    assert runs == ["It has shipped.\n明天到。\n", "Bye.\n"]
    stored = await transcript(memory.with_namespace("shop"), "chat/1")
    assert [message["role"][0] for message in stored] == list("uatauaua")
    assert json.loads(stored[2]["content"]) == {"order": "A-1", "state": "shipped"}
    # The second run sent only its own message, and the model got the whole chat.
    assert llm.requests[-1].body["messages"][1:] == stored[:-1]
