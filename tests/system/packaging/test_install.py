"""What an installation holds."""

import gzip
import hashlib
import inspect
import subprocess
import sys
from importlib.resources import files

import pytest
from tiktoken_ext import openai_public


@pytest.mark.parametrize("encoding", ["o200k_base", "cl100k_base"])
def test_the_bundled_table_is_the_one_tiktoken_pins(encoding):
    table = gzip.decompress((files("memory_store") / "tables" / f"{encoding}.tiktoken.gz").read_bytes())
    assert hashlib.sha256(table).hexdigest() in inspect.getsource(getattr(openai_public, encoding))


def test_only_our_own_names_are_importable(tmp_path):
    names = ["memory_store", "memory_settings", "memory_worker", "worker", "settings", "tests", "benchmarks"]
    code = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    found = subprocess.check_output([sys.executable, "-I", "-c", code], cwd=tmp_path, text=True)
    assert found.split() == names[:3]
