"""Real runs: a short one that must pass, one with planted bugs, and one that is interrupted."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from benchmarks.chaos.checker import check
from benchmarks.chaos.plan import SHORT
from benchmarks.chaos.report import report
from benchmarks.chaos.run import run
from tests.support.chat import eventually

pytestmark = pytest.mark.timeout(900)


def test_nothing_is_lost_under_every_fault(tmp_path):
    evidence = run(SHORT, tmp_path)
    violations = check(evidence)
    assert not violations, report(SHORT, evidence, violations, 0)
    assert sum(len(event.get("ids") or ()) for event in evidence.events) >= SHORT.messages
    assert any(final["coverage"]["summarized"] for final in evidence.finals)
    assert any(event["marks"] for event in evidence.events if event["kind"] == "member_notes")


def test_planted_bugs_are_caught(tmp_path):
    plants = ("lose-messages", "skip-in-summary", "undercount")
    plan = replace(
        SHORT, writers=1, workers=1, sessions=3, messages=400, seconds=2, faults=False, plants=plants
    )
    assert {"lost", "gap", "budget"} <= check(run(plan, tmp_path)).keys()


async def test_ctrl_c_leaves_no_process_behind(tmp_path):
    process = subprocess.Popen(  # noqa: ASYNC220
        [sys.executable, "-m", "benchmarks.chaos", "--short"],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509 (a CI job may ignore it)
    )
    try:
        await eventually(lambda: list(tmp_path.glob("*/writer-*.jsonl")), timeout=300)
        children = psutil.Process(process.pid).children(recursive=True)
        assert len(children) >= 2 + SHORT.workers + SHORT.writers
        process.send_signal(signal.SIGINT)
        await eventually(lambda: process.poll() is not None, timeout=120)
    finally:
        process.kill()
    assert process.wait() == 130
    assert not [child for child in children if child.is_running()]
