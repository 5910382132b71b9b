import json
import os
import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from memory_worker.cli.demo.command import print_result, replay
from memory_worker.transfer.readers import FileEntry
from tests.support.chat import assistant, call, result, rounds, user, words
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
    note = json.dumps({"changes": [{"op": "add", "section": "done", "text": "Written by the model."}]})
    with ScriptedLLM(default=note) as llm:
        settings = {"MEMORY_LLM_MODEL": "paid", "MEMORY_LLM_BASE_URL": llm.url, "MEMORY_LLM_API_KEY": "k"}
        Path(".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        for name, value in (settings | {"OPENAI_BASE_URL": llm.url, "OPENAI_API_KEY": "k"}).items():
            monkeypatch.setenv(name, value)
        yield llm


async def test_the_sample_keeps_its_order_number_for_free_and_leaves_nothing(lone_cli, scratch, llm):
    before = descendants()
    text = await lone_cli.text("demo")
    assert "fold into memory" in text
    assert "% saved" in text
    assert "✓ A-58213, from message 2, has left the window and is still in the context." in text
    assert "✗" not in text
    assert not llm.requests
    assert descendants() <= before
    assert not list(scratch.iterdir())


async def test_a_model_is_used_when_asked_for(lone_cli, scratch, llm, monkeypatch):
    monkeypatch.setenv("MEMORY_LLM_OPTIONS", '{"user": "demo"}')
    found = await lone_cli.json("demo", lone_cli.file(rounds(1), rounds(12)), "--llm", "--max-tokens", 500)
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


async def report(urls, capsys, messages, budget):
    outcome = await replay(urls, [FileEntry(message=each) for each in messages], budget, lambda step: None)
    capsys.readouterr()
    print_result(outcome)
    return outcome, capsys.readouterr().out


async def test_lost_identifiers_are_admitted(urls, worker, capsys):
    orders = [f"K-{70_000 + 13 * number}" for number in range(200)]
    messages = [message for order in orders for message in (user(f"Where is {order}?"), assistant("Sent."))]
    outcome, text = await report(urls, capsys, messages, 300)
    sent = json.dumps(outcome.messages)
    assert [bool(each.found_in) for each in outcome.identifiers] == [order in sent for order in orders]
    assert "✗ Memory has" in text


async def test_a_short_file_claims_nothing(urls, worker, capsys):
    _, text = await report(urls, capsys, [user("订单号是A-12345。"), assistant("好的。")], 300)
    assert "- No tokens were saved" in text
    assert "- A-12345, from message 1, is still in the window" in text


async def test_an_agents_one_long_round_is_shown_step_by_step(urls, worker, capsys):
    steps = [message for n in range(6) for message in (call(f"c{n}"), result(f"c{n}", words(100)))]
    outcome, text = await report(urls, capsys, [user("Go."), *steps], 400)
    assert [step.messages for step in outcome.steps] == [3, 5, 7, 9, 11, 13]
    assert "nothing like an order number" in text
