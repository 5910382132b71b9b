"""Showing and filtering by metadata, agent, speaker and exact id."""

import pytest

from memory_store.inspector.conditions import parse_condition, written
from tests.support.chat import user

ACTIVE = "\x1b[2J\u202e\n"


@pytest.mark.parametrize("key", ["status", "状态", "a=b", "{a", " a", '"a"', ACTIVE, "\ud83d"])
def test_what_is_shown_can_be_typed_as_a_filter(key):
    for value in (
        "open",
        "42",
        42,
        True,
        "true",
        "NaN",
        "",
        " a",
        "a=b",
        '"',
        ACTIVE,
        "\ud83d",
        [1],
        {"a": 1},
    ):
        assert repr(parse_condition(written(key, value))) == repr({key: value})


async def test_sessions_are_filtered_and_shown(cli, memory):
    await memory.append("refund", [user("发票INV-2024-0042有误")], agent_id="bot")
    await memory.update_session("refund", metadata={"status": "open", "ticket": "42"}, agent_id="maria")
    await memory.update_session("hours", metadata={"status": "open", "ticket": 42, ACTIVE: ACTIVE})
    await memory.append("room", [user("Hello all.", name="Ann")], speaker_id=f"bo{ACTIVE}")
    for flags, names in (
        (["--where", "status=open"], ["hours", "refund"]),
        (["--where", "status=open", "--where", "ticket=42"], ["hours"]),
        (["--where", '{"ticket": "42"}'], ["refund"]),
        (["--agent", "maria", "--mentions", "INV-2024-0042"], ["refund"]),
        (["--speaker", f"bo{ACTIVE}"], ["room"]),
        (["--speaker", f"bo{ACTIVE}", "--mentions", "INV-2024-0042"], []),
    ):
        assert [each["session_id"] for each in await cli.json("sessions", *flags)] == names

    header, _, hours, refund = (await cli.text("sessions")).splitlines()
    assert header.split() == ["SESSION", "USER", "AGENT", "MESSAGES", "CREATED", "ACTIVE", "METADATA"]
    assert (refund.split()[2], refund.split()[-2:]) == ("maria", ["status=open", 'ticket="42"'])
    stats, history = await cli.text("stats", "hours"), await cli.text("history", "room")
    assert ("ticket=42" in stats, "user bo\\x1b" in history) == (True, True)
    assert (hours + stats + history).replace("\n", "").isprintable()

    assert '{"ticket":43}' in (await cli.run("sessions", "--where", "ticket=43")).stderr
    assert "KEY=VALUE" in await cli.error("sessions", "--where", "open")
    assert "twice" in await cli.error("sessions", "--where", "a=1", "--where", "a=2")
