"""The project as a user installs it. These tests use pip's package index."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[3]
SOURCES = ("memory_store", "settings", "worker", "pyproject.toml", "hatch_build.py", "LICENSE", "README.md")
PACKAGES = ("memory_store", "settings/memory_settings", "worker/memory_worker")
# Some modules load only at the first search. Those that need an extra are left out.
IMPORT_THE_CLIENT = """
import importlib, pkgutil, re, memory_store
for module in pkgutil.walk_packages(memory_store.__path__, "memory_store."):
    if not re.search(r"[.](integrations|langchain|openai|pydantic_ai|onnx)", module.name):
        importlib.import_module(module.name)
"""


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree, committed: a git URL gives only what `.gitignore` lets in."""
    (folder := tmp_path / "repository").mkdir()
    for name in (*SOURCES, ".gitignore"):
        if (ROOT / name).exists():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Test"], ["clean", "-dfX"]):
        run(*git, *arguments, cwd=folder)
    return folder


def test_every_declared_package_is_pinned_within_its_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line]
    pins = {canonicalize_name(name): version for name, version in lines}
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for declared in map(Requirement, group):
            if declared.name != project["name"]:
                assert pins[canonicalize_name(declared.name)] in declared.specifier, declared


@pytest.mark.timeout(900)
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_wheel_and_a_git_url_both_run_the_demo(repository, tmp_path, redis_server, mongo_server):
    """One test, so that the dependencies are installed once."""
    venv, backend = tmp_path / "venv", tmp_path / "backend"
    command = venv / "bin" / "memory-store"
    backend.mkdir()
    for name in ("settings", "worker"):
        (backend / f"{name}.py").write_text("raise SystemExit('shadowed')")
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin" / "python")
    install = (*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt")

    # By way of a source distribution, which must hold everything too.
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    expected = {f"memory_store/tables/{name}_base.tiktoken.gz" for name in ("o200k", "cl100k")}
    for package in (repository / name for name in PACKAGES):
        expected |= {str(file.relative_to(package.parent)) for file in package.rglob("*") if file.is_file()}
    with ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    run(*install, wheel)
    run(venv / "bin" / "python", "-c", IMPORT_THE_CLIENT, cwd=backend)
    refused = subprocess.run([command, "demo"], cwd=backend, capture_output=True, text=True, check=False)
    (line,) = refused.stderr.splitlines()
    assert refused.returncode == 1
    assert "needs the [worker] extra" in line

    for source in (f"{wheel}[worker]", f"memory-store[worker] @ git+file://localhost{repository}"):
        run(*pip, "uninstall", "--yes", "memory-store")
        run(*install, source)
        assert "✓ A-58213, from message 2, has left the window" in run(command, "demo", cwd=backend)
    assert sorted(path.name for path in backend.iterdir()) == ["settings.py", "worker.py"]
