import os
import pty
import subprocess
import sys

import pytest

from tests.support.chat import rounds, transcript
from tests.support.stores import everything_stored


@pytest.fixture(autouse=True)
async def sessions(memory):
    for number, (name, owner) in enumerate([("a", "u-7"), ("b", "u-7"), ("c", "u-8")]):
        await memory.append(name, rounds(1, start=number), user_id=owner)


async def test_a_session_goes_alone(cli, memory):
    assert await cli.json("delete", "a", "--yes") == {
        "session_id": "a",
        "user_id": None,
        "sessions": 1,
        "messages": 2,
    }
    assert [len(await transcript(memory, name)) for name in "abc"] == [0, 2, 2]
    assert "no session 'a'" in await cli.error("delete", "a", "--yes")


async def test_a_user_goes_with_sessions_and_notes(cli, memory, raw_redis, raw_mongo):
    await memory.add_note("Lives in Porto.", user_id="u-7")
    assert "2 sessions and 4 messages" in await cli.text("delete", "--user", "u-7", "--yes")
    stored = everything_stored(raw_redis, raw_mongo)
    assert [text in stored for text in (b"Porto", b"question 0", b"question 1", b"question 2")] == [
        0,
        0,
        0,
        1,
    ]


async def test_a_namespace_is_listed_exported_and_erased_with_its_notes_only_users(cli, memory):
    await memory.add_note("Lives in Porto.", user_id="noted")
    await memory.add_note("Runs daily.", user_id="private", agent_id="coach")
    await memory.with_namespace("other").append("a", rounds(1), user_id="u-7")
    users = [(each["user_id"], each["sessions"], each["notes"]) for each in await cli.json("users")]
    assert users == [("noted", 0, 1), ("private", 0, 1), ("u-7", 2, 0), ("u-8", 1, 0)]
    assert (await cli.text("users", "--limit", 1)).split()[4:] == ["noted", "0", "1", "-"]
    (day,) = await cli.json("usage")
    assert (await cli.text("usage", "--since", day["day"])).split()[-5:] == ["total", "6", "0", "0", "0"]
    assert await cli.json("usage", "--until", "2020-01-01") == []

    exported = await cli.json("export")
    assert "everything, with 4 users, 3 sessions and 6 messages" in await cli.text("delete", "--all", "--yes")
    assert [await cli.json(name) for name in ("users", "sessions", "usage", "export")] == [[]] * 4
    assert await transcript(memory.with_namespace("other"), "a") == rounds(1)
    await cli.imports(*exported)
    assert [(each["user_id"], each["sessions"], each["notes"]) for each in await cli.json("users")] == users


async def test_nothing_goes_unconfirmed_or_in_doubt(cli, memory):
    assert "pass --yes" in await cli.error("delete", "a", input="y\n")
    assert "pass --yes" in await cli.error("delete", "--all", input="y\n")
    for arguments in ([], ["a", "--user", "u-8"], ["a", "--all"], ["--all", "--user", "u-8"]):
        assert (await cli.run("delete", *arguments, "--yes")).exit_code == 2
    assert [len(await transcript(memory, name)) for name in "abc"] == [2, 2, 2]


def answer(text):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, text)
        command = [sys.executable, "-m", "memory_worker", "delete", "a"]
        return subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=False)
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.parametrize(("keys", "status", "left"), [(b"\n", 1, 2), (b"y\n", 0, 0)])
@pytest.mark.system
async def test_a_terminal_is_asked(cli, memory, keys, status, left):
    result = answer(keys)
    assert "Erase the session 'a', with 2 messages, from the namespace 'default'?" in result.stderr
    assert (result.returncode, len(await transcript(memory, "a"))) == (status, left)
