"""The quick start's backend, saved as a file, served by uvicorn and sent the page's own requests."""

import asyncio
import json
import re
import socket
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.chat import assistant, system, user
from tests.support.llm import ScriptedLLM

PAGE = (Path(__file__).parents[2] / "docs/quickstart.md").read_text(encoding="utf-8")


@pytest.mark.system
async def test_the_backend_remembers_the_first_turn_and_refuses_another_user(urls, tmp_path, monkeypatch):
    code = "".join(re.findall(r"^```python\n(# backend\.py.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
    code = code.replace("redis://localhost", urls[0]).replace("mongodb://localhost", urls[1])
    (tmp_path / "backend.py").write_text(code, encoding="utf-8")
    requests = [(path, json.loads(body)) for path, body in re.findall(r"curl [^/]+(\S+) .*'(.*)'", PAGE)]
    replies = ["In the warehouse.", "On Friday."]

    with ScriptedLLM(replies) as llm, socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        command = (sys.executable, "-m", "uvicorn", "backend:app", "--fd", str(listener.fileno()))
        server = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.close()  # so that a backend that fails to start refuses the request at once
        try:
            async with httpx.AsyncClient(base_url=url, timeout=120, trust_env=False) as client:
                for (path, body), reply in zip(requests, replies, strict=True):
                    assert (await client.post(path, json=body)).json() == {"reply": reply}
                assert (await client.post(path, json=body | {"user": "eve"})).status_code == 403
        finally:
            if server.returncode is None:
                server.terminate()
            await server.wait()

    first, second = (user(body["text"]) for _, body in requests)
    instructions = system("You are the shop's support agent.")
    assert llm.requests[-1].body["messages"] == [instructions, first, assistant(replies[0]), second]
