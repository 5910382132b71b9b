"""`memory_worker.testing`, in a project of a user's."""

import re
import subprocess
import sys
from pathlib import Path

MORE_TESTS = """
@pytest.mark.parametrize("run", range(2))
def test_each_test_starts_empty_in_every_namespace(sync_memory, run):
    other = sync_memory.with_namespace("other")
    assert other.sessions().items == sync_memory.sessions().items == []
    other.append("chat", [{"role": "user", "content": "Hi"}])
    other.flush("chat")


@pytest.mark.parametrize("memory_worker_settings", [{"worker_slots": 1}])
def test_summaries_need_no_model(memory_urls):
    from memory_store import Policy, SyncMemory

    with SyncMemory(*memory_urls, policy=Policy(max_tokens=1000)) as memory:
        memory.append("chat", [{"role": "user", "content": "My name is Ada."}])
        memory.append("chat", [{"role": "user", "content": "and so on " * 30}] * 30)
        memory.flush("chat", until="summarized")
        assert "Ada" in memory.context("chat").messages[0]["content"]
"""


def test_the_documented_example_and_more_pass(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/guides/testing.md").read_text(encoding="utf-8")
    (tmp_path / "test_backend.py").write_text(
        re.search(r"```python\n(.*?)```", page, re.DOTALL)[1] + MORE_TESTS
    )
    (tmp_path / ".env").write_text("MEMORY_LEASE=not read\n")
    monkeypatch.setenv("MEMORY_SESSION_TTL", "not read")
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'temp'}"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "5 passed" in run.stdout
