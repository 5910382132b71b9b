"""The signatures that callers' type checkers see."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.timeout(600)  # seconds after `make lint`, whose cache it shares; without that, it reads the SDKs
def test_callers_and_examples_pass_a_strict_type_check():
    modules = ["tests.system.typing.typed_calls", "examples.chat_backend", "examples.recalling_agent"]
    command = [sys.executable, "-m", "mypy", *(f"--module={name}" for name in modules)]
    ended = subprocess.run(
        command, cwd=Path(__file__).parents[3], capture_output=True, text=True, check=False
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
