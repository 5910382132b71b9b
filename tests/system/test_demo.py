"""`memory-store demo`, which starts servers and workers of its own."""

import os
import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.notes.helpers import reply
from tests.support.chat import rounds
from tests.support.llm import ScriptedLLM
from tests.worker.cli.processes import read_until, running
from tests.worker.local.helpers import alive, descendants


@pytest.fixture
def scratch(tmp_path, monkeypatch, redis_server, mongo_server):
    """Where temporary files go. The servers' fixtures see to it that both programs are installed."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def llm(monkeypatch):
    """A model that the environment and `.env` both name."""
    note = reply("Written by the model.")
    with ScriptedLLM(default=note) as llm:
        settings = {"MEMORY_LLM_MODEL": "paid", "MEMORY_LLM_BASE_URL": llm.url, "MEMORY_LLM_API_KEY": "k"}
        Path(".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        for name, value in (settings | {"OPENAI_BASE_URL": llm.url, "OPENAI_API_KEY": "k"}).items():
            monkeypatch.setenv(name, value)
        yield llm


async def test_the_sample_keeps_its_order_number_for_free_and_leaves_nothing(lone_cli, scratch, llm):
    before = descendants()
    text = await lone_cli.text("demo", "--no-llm")
    assert "fold into memory" in text
    assert "% saved" in text
    assert "✓ A-58213, from message 2, has left the window and is still in the context." in text
    assert "✗" not in text
    assert not llm.requests
    assert descendants() <= before
    assert not list(scratch.iterdir())


async def test_a_model_is_used_when_one_is_set(lone_cli, scratch, llm, monkeypatch):
    monkeypatch.setenv("MEMORY_LLM_OPTIONS", '{"user": "demo"}')
    found = await lone_cli.json("demo", lone_cli.file(rounds(1), rounds(12)), "--max-tokens", 500)
    assert {request.body["user"] for request in llm.requests} == {"demo"}
    assert "Written by the model." in found["summary"]
    assert (found["budget"], found["archived"]) == (500, 24)


@pytest.mark.parametrize(
    ("number", "said"), [(signal.SIGINT, ["memory-store: interrupted"]), (signal.SIGTERM, [])]
)
def test_a_signal_leaves_nothing(lone_cli, scratch, number, said):
    with running("demo", lone_cli.file(rounds(2000))) as demo:
        read_until(demo.stdout, "history")
        children = psutil.Process(demo.pid).children(recursive=True)
        assert sum("memory_worker" in child.cmdline() for child in children) == 2
        os.killpg(demo.pid, number)
        assert demo.communicate()[1].splitlines()[1:] == said
        assert demo.returncode == 128 + number
    assert not any(map(alive, children))
    assert not list(scratch.iterdir())
