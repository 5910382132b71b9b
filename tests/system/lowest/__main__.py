"""Runs a sample of the tests on the lowest versions that pyproject.toml declares, in temporary environments.

Each lower bound is installed exactly, so it must name a release that fits the others. Packages that have
no bound stay at the versions of constraints.txt where they can. Arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[3]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PYTEST = ["pytest", "pytest-asyncio", "pytest-timeout"]
SERVERS = ["platformdirs", "psutil", "py-rattler"]

CLIENT_TESTS = [
    "tests/context/test_context.py",
    "tests/session/test_restore.py",
    "tests/search/test_search.py",
]
CLUSTER_TESTS = ["tests/client/test_tenants.py"]
SERVICE_TESTS = [
    "tests/worker/cli/test_errors.py",
    # Old typer loads rich for help.
    "--deselect=tests/worker/cli/test_errors.py::test_help_imports_nothing_heavy",
    "tests/worker/http/test_calls.py",
    "tests/worker/http/test_connections.py",
    "tests/worker/http/test_mcp.py",
    "tests/search/test_embedders.py",
    "tests/system/search/test_onnx.py",
    "tests/worker/summarizers/test_endpoints.py",
]


def lowest(extras):
    """Exact requirements. Where an extra raises a bound of the base install, the higher one holds."""
    lines = PROJECT["dependencies"] + [line for e in extras for line in PROJECT["optional-dependencies"][e]]
    bounds = {}
    for requirement in map(Requirement, lines):
        (bound,) = (Version(each.version) for each in requirement.specifier if each.operator == ">=")
        bounds[requirement.name] = max(bound, bounds.get(requirement.name, bound))
    return [f"{name}=={bound}" for name, bound in bounds.items()]


def uv(*arguments, stdin=None):
    """It fills an environment in seconds, where pip would take most of the run."""
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    if status := subprocess.run(command, cwd=ROOT, input=stdin, text=True, check=False).returncode:
        sys.exit(status)


def install(folder, extras, tools):
    """The Python of a new environment."""
    python, pins = folder / "bin" / "python", folder / "pins.txt"
    print(f"The {folder.name}:", *lowest(extras), flush=True)
    uv("venv", "--no-project", "--python", sys.executable, folder)
    shutil.copy(ROOT / "constraints.txt", pins)  # uv prefers the versions that its output already has
    uv("pip", "compile", "--python", python, "-o", pins, "-", stdin="\n".join(lowest(extras) + tools))
    uv("pip", "install", "--python", python, "--reinstall-package", PROJECT["name"], "-r", pins, ".")
    return python


def pytest(python, tests, **env):
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, *sys.argv[1:]]
    return subprocess.run(command, cwd=ROOT, env=os.environ | env, check=False).returncode


def main():
    with TemporaryDirectory() as scratch:
        client = install(Path(scratch, "client"), [], [*PYTEST, *SERVERS])
        service = install(Path(scratch, "service"), ["worker", "openai", "onnx"], [*PYTEST, "httpx"])
        statuses = [
            pytest(service, SERVICE_TESTS),
            pytest(client, CLIENT_TESTS, WORKER_PYTHON=str(service)),
            pytest(client, CLUSTER_TESTS, WORKER_PYTHON=str(service), ON_CLUSTER="1"),
        ]
    return any(statuses)


if __name__ == "__main__":
    sys.exit(main())
