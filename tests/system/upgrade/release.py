"""The released commits, taken from git history and run in processes of its own."""

import asyncio
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path

import pytest

import memory_store
from tests.system.upgrade import backend

FIRST, SECOND = "0a4e75b", "14bfe9f"
"""They wrote formats 1 and 2. Both call themselves 0.1.0."""
PYTHON = (sys.executable, "-S")
"""Without `site`, whose hooks for an editable install could shadow the tree that is to be run."""
_PACKAGES = ("memory_store", "settings/memory_settings", "worker/memory_worker")


@dataclass(frozen=True)
class Source:
    """A source tree, run by this interpreter on the dependencies that are installed here."""

    root: Path
    commit: str = ""

    def environment(self, urls=()):
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("MEMORY_", "OPENAI_"))}
        trees = [str((self.root / package).parent) for package in _PACKAGES]
        path = os.pathsep.join([*trees, *(each for each in sys.path if each.endswith("-packages"))])
        stores = dict(zip(("MEMORY_REDIS_URL", "MEMORY_MONGO_URL"), urls, strict=False))
        return kept | stores | {"PYTHONPATH": path, "PYTHONSAFEPATH": "1"}

    @property
    def entry_point(self):
        """Python code that runs the `memory-store` command."""
        project = tomllib.loads((self.root / "pyproject.toml").read_text())["project"]
        module, function = project["scripts"]["memory-store"].split(":")
        return f"import {module}; {module}.{function}()"

    async def python(self, urls, *arguments):
        """The output of a Python process, which must succeed."""
        done = await asyncio.to_thread(
            subprocess.run,
            [*PYTHON, *map(str, arguments)],
            env=self.environment(urls),
            capture_output=True,
            timeout=110,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    async def command(self, urls, *arguments):
        """The output of `memory-store ARGUMENTS`."""
        return await self.python(urls, "-c", self.entry_point, *arguments)

    def assert_imported(self, paths):
        """An installed copy could shadow this tree, and the current code be compared with itself."""
        expected = [self.root / package / "__init__.py" for package in _PACKAGES]
        assert [Path(path).resolve() for path in paths] == [path.resolve() for path in expected]


CURRENT = Source(Path(__file__).parents[3])


def unpack_release(commit, folder):
    command = ["git", "-C", CURRENT.root, "archive", commit, "pyproject.toml", *_PACKAGES]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        give_up = pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip
        give_up(f"needs git and the commit {commit}: in a shallow clone, run `git fetch --unshallow`")
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        # Filters came with Python 3.11.4, and later versions warn without one.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
    # The build adds the token tables, so git doesn't have them.
    shutil.copytree(files("memory_store") / "tables", folder / "memory_store" / "tables")
    return Source(folder, commit)


class Backend:
    """A process that holds released clients and a released worker. It takes one call at a time."""

    def __init__(self, process):
        self._process = process

    def receive(self):
        line = self._process.stdout.readline()
        assert line, "the released backend has ended: see its standard error"
        return backend.decode(line)

    async def call(self, name, /, *arguments, **keywords):
        """Run a method of `backend.Host`. An error is raised here as the current class of its name."""
        print(backend.encode([name, arguments, keywords]), file=self._process.stdin, flush=True)
        # In a thread, since the call may wait for a worker that runs on this event loop.
        error, value = await asyncio.to_thread(self.receive)
        if error:
            raise getattr(memory_store, error, RuntimeError)(value)
        return value


class ReleasedMemory:
    """Has the calls of the released `Memory`. Results have the same attributes, with lists for tuples."""

    def __init__(self, host, number):
        self._call = partial(host.call, "memory", number)
        self.remember = partial(host.call, "remember", number)

    def __getattr__(self, name):
        return partial(self._call, name)


@contextmanager
def running_backend(source):
    """The process ends with its input, so it can't outlive this one."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [*PYTHON, backend.__file__]
    with subprocess.Popen(command, env=source.environment(), cwd=source.root, text=True, **pipes) as process:
        try:
            host = Backend(process)
            source.assert_imported(host.receive())
            yield host
        finally:
            process.kill()
