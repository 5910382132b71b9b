"""The command, run in this process on the test servers."""

import asyncio
import json
from pathlib import Path

import pytest
from structlog.testing import capture_logs
from typer.testing import CliRunner

from memory_worker.cli.app import app


class Command:
    async def run(self, *arguments, **options):
        """In a thread, as the command starts a loop of its own and a test's worker needs this one."""
        words = list(map(str, arguments))
        return await asyncio.to_thread(CliRunner().invoke, app, words, catch_exceptions=False, **options)

    async def text(self, *arguments, **options):
        result = await self.run(*arguments, **options)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    async def json(self, *arguments, **options):
        return json.loads(await self.text(*arguments, "--json", **options))

    async def error(self, *arguments, **options):
        """The one line that a failing command says."""
        result = await self.run(*arguments, **options)
        assert (result.exit_code, result.stdout) == (1, "")
        (line,) = result.stderr.splitlines()
        assert line.startswith("memory-store: ")
        return line

    async def imports(self, *values, name="chat.jsonl", flags=()):
        """Import a file with a line for each value, and return how many messages were stored."""
        return (await self.json("import", self.file(*values, name=name), *flags))["stored"]

    @staticmethod
    def file(*values, name="chat.jsonl"):
        Path(name).write_text("".join(json.dumps(value) + "\n" for value in values))
        return name


@pytest.fixture
def lone_cli():
    """With no stores."""
    with capture_logs():  # or a worker's log would be taken for the command's output
        yield Command()


@pytest.fixture
def cli(lone_cli, urls, monkeypatch):
    monkeypatch.setenv("MEMORY_REDIS_URL", urls[0])
    monkeypatch.setenv("MEMORY_MONGO_URL", urls[1])
    return lone_cli
