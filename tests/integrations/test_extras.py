"""The frameworks are optional."""

import subprocess
import sys

import pytest


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_the_client_imports_no_framework():
    loaded = python("import sys; from memory_store import *; print(*sys.modules)").stdout.split()
    assert "memory_store.client" in loaded
    assert not {"agents", "anyio", "langchain", "langchain_core", "pydantic_ai"} & set(loaded)


@pytest.mark.parametrize(("module", "package"), [("openai_agents", "agents"), ("pydantic_ai", "pydantic_ai")])
@pytest.mark.system
def test_a_missing_extra_is_named(module, package):
    ended = python(f"import sys; sys.modules[{package!r}] = None; import memory_store.{module}")
    assert ended.stderr.splitlines()[-1].endswith(f'pip install ".[{module.replace("_", "-")}]"')
