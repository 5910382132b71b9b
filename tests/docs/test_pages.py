"""The docs' code runs, prints what they say, and their links, paths and settings exist."""

import ast
import asyncio
import re
import sys
from pathlib import Path

import pytest

import memory_store
from memory_settings import Settings
from memory_store.session.phases import Phase
from tests.support.llm import ScriptedLLM

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
_CODE = re.compile(r"^```python\n(.*?)^```\n(?:\n?```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
_NEXT = "-- the next block --"
_RUN = """
import ast, asyncio, sys
code = compile(sys.stdin.read(), "the page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if pending := eval(code, {"__name__": "__main__"}):
    asyncio.run(pending)
"""


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if _CODE.search(read(page))], ids=lambda p: p.name)
@pytest.mark.system
async def test_the_code_runs_and_prints_what_is_shown(page, urls, worker, monkeypatch):
    blocks = _CODE.findall(read(page))
    program = f"\nprint({_NEXT!r})\n".join(code for code, _ in blocks)
    program = program.replace("redis://localhost", urls[0]).replace("mongodb://localhost", urls[1])
    with ScriptedLLM(default="It ships tomorrow.") as llm:
        monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(sys.executable, "-X", "utf8", "-c", _RUN, **pipes)
        output, errors = await process.communicate(program.encode())
    assert process.returncode == 0, errors.decode()
    for (_, shown), printed in zip(blocks, output.decode().split(f"{_NEXT}\n"), strict=True):
        assert not shown or printed == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_cited_paths_exist(page):
    folders = "memory_store|memory_worker|worker|settings|tests|benchmarks|examples"
    paths = re.findall(rf"`((?:{folders})/[\w./-]*)`", read(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_diagram_and_its_table_have_every_phase_and_no_other():
    page = read(ROOT / "docs/internals/how-it-works.md")
    assert set(re.findall(r"--> ([A-Z]+)\b", page)) == set(Phase.__members__)
    assert re.findall(r"^\| `([A-Z]+)` ", page, re.MULTILINE) == list(Phase.__members__)


def test_both_readmes_give_the_same_figures_for_the_peers():
    english, chinese = (
        re.findall(r"\| \**([\d.]+)\** (?=\|)", read(ROOT / name)) for name in ("README.md", "README.zh.md")
    )
    assert english
    assert chinese == english


def test_the_example_file_lists_every_setting_and_no_other():
    listed = set(re.findall(r"^#MEMORY_(\w+)=", read(ROOT / "settings/example.env"), re.MULTILINE))
    assert listed == {name.upper() for name in Settings.model_fields}


def test_the_reference_has_every_exported_name_and_call():
    reference = read(ROOT / "docs/reference/api.md")
    (client,) = (
        node
        for node in ast.parse(read(ROOT / "memory_store/client.py")).body
        if isinstance(node, ast.ClassDef)
    )
    calls = [node.name for node in client.body if hasattr(node, "name") and not node.name.startswith("_")]
    assert [name for name in (*memory_store.__all__, *calls) if not re.search(rf"`{name}\b", reference)] == []
