import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from memory_settings import Settings
from memory_worker.local import free_port
from tests.support.chat import user

COMMAND = [sys.executable, "-m", "memory_worker"]


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({}, "start `memory-store dev`, or set MEMORY_REDIS_URL and MEMORY_MONGO_URL"),
        ({"REDIS_URL": "redis://127.0.0.1"}, "MEMORY_MONGO_URL is not set"),
        ({"LEASE": "soon", "LOG_LEVEL": "loud"}, "bad setting: MEMORY_LEASE: Input should be a valid number"),
        ({"REDIS_URL": "https://u:hunter2@", "MONGO_URL": "mongodb://127.0.0.1"}, "Redis URL"),
    ],
)
@pytest.mark.parametrize("command", ["sessions", "worker"])
async def test_bad_settings_are_named(lone_cli, monkeypatch, env, cause, command):
    monkeypatch.setattr("memory_worker.runtime.logs.configure", lambda settings: None)
    for name, value in env.items():
        monkeypatch.setenv(f"MEMORY_{name}", value)
    line = await lone_cli.error(command)
    assert cause in line
    assert "hunter2" not in line


def test_a_choice_may_be_in_capitals(monkeypatch):
    monkeypatch.setenv("MEMORY_LOG_LEVEL", "INFO")
    monkeypatch.setenv("MEMORY_LOG_FORMAT", "JSON")
    settings = Settings()
    assert (settings.log_level, settings.log_format) == ("info", "json")


async def test_a_store_that_is_down_is_named(cli, monkeypatch):
    monkeypatch.setenv("MEMORY_REDIS_URL", f"redis://:hunter2@127.0.0.1:{free_port()}")
    line = await cli.error("import", cli.file(user("hi")))
    assert "Redis is unavailable" in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["import", "missing.json"], "missing.json: can't be read: No such file"),
        (["demo", "."], "can't be read: Is a directory"),
        (["demo", "--llm"], "--llm needs MEMORY_LLM_MODEL"),
        (["import", "-", "--policy", "small"], "a policy must be a JSON object"),
        (["import", "-", "--session", ""], "--session must be a string of 1 to 256"),
        (["history", ""], "session_id must be a string of 1 to 256"),
        (["sessions", "--namespace", ""], "namespace must be a string of 1 to 256"),
    ],
)
async def test_bad_arguments_are_named(cli, arguments, cause):
    assert cause in await cli.error(*arguments)


@pytest.fixture
async def chat(cli, memory):
    await memory.append("chat", [user("订单")])


@pytest.mark.system
def test_a_closed_pipe_is_one_line(chat):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        result = subprocess.run([*COMMAND, "export"], stdout=closed, stderr=subprocess.PIPE, check=False)
    assert (result.returncode, len(result.stderr.splitlines())) == (141, 1)


@pytest.mark.system
def test_a_terminal_without_chinese_gets_escapes(chat):
    env = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert b"\\u8ba2\\u5355" in subprocess.check_output([*COMMAND, "history", "chat"], env=env)


async def test_version(lone_cli):
    assert await lone_cli.text("--version") == f"memory-store {version('memory-store')}\n"


@pytest.mark.parametrize("arguments", [["--help"], ["import", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"memory_store", "memory_settings", "fastapi", "rich.console"}
