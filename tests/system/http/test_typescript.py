"""The TypeScript example compiles against the served OpenAPI document, and runs."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.chat import transcript
from tests.support.llm import ScriptedLLM
from tests.worker.http.helpers import KEYS, KEYS_SETTING, program, run

EXAMPLE = Path(__file__).parents[3] / "examples/typescript"


@pytest.mark.timeout(400)
async def test_the_example_remembers_its_first_turn(start_server, memory, tmp_path):
    npm = program("npm")
    api = await start_server(http_keys=KEYS_SETTING)
    folder = shutil.copytree(
        EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("node_modules", "dist")
    )
    with ScriptedLLM(["It has shipped.", "明天到。"]) as llm:
        env = os.environ | {"MEMORY_URL": api.url, "MEMORY_KEY": KEYS["shop"], "OPENAI_BASE_URL": llm.url}
        await run(npm, "ci", "--no-audit", "--no-fund", "--prefer-offline", cwd=folder)
        await run(npm, "run", "build", cwd=folder, env=env)
        turns = [
            await run(npm, "start", "--silent", "--", "chat/1", text, cwd=folder, env=env)
            for text in ("Where is A-12345?", "什么时候到？")
        ]
    assert turns == ["It has shipped.\n", "明天到。\n"]
    said = ["Where is A-12345?", "It has shipped.", "什么时候到？"]
    assert [message["content"] for message in llm.requests[1].body["messages"][1:]] == said
    shop = memory.with_namespace("shop")
    assert [message["content"] for message in await transcript(shop, "chat/1")] == [*said, "明天到。"]
    assert (await shop.context("chat/1")).budget == 4000
