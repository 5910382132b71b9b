"""A session's metadata and hand-overs, through an export and an import."""

import pytest

from tests.support.chat import assistant, user

METADATA = {"status": "open", "user_id": "not hers", "messages": [{"$ne": 1}], "a.b\0\ud83d": 2**70}


async def exported(memory):
    return [record async for record in memory.export()]


def essence(records):
    """Each session's agent and metadata, and to whom each of its messages was said."""
    return [
        (
            *(record[name] for name in ("session_id", "user_id", "agent_id", "metadata", "messages")),
            [detail.get("agent_id", "its agent") for detail in record["details"]],
        )
        for record in sorted(records, key=lambda record: record["session_id"])
    ]


@pytest.mark.parametrize("first", ["bot", None])
async def test_an_import_makes_the_hand_overs_again_and_follows_a_later_export(cli, memory, first):
    async def copied():
        records = await exported(memory)
        await cli.text("import", cli.file(*records), "--namespace", "copy")
        assert essence(await exported(memory.with_namespace("copy"))) == essence(records)
        return essence(records)

    await memory.update_session("empty", user_id="ann", agent_id="bot", metadata={"status": "new"})
    await memory.append("s", [user("One"), assistant("Two")], user_id="ann", agent_id=first)
    await memory.update_session("s", agent_id="maria", metadata=METADATA)
    await memory.append("s", [user("Three")])
    await copied()
    await memory.update_session("s", agent_id="bot")
    await memory.append("s", [user("Four")])
    await memory.update_session("s", agent_id="billing")
    for _ in range(2):
        *_, (_, _, agent, metadata, _, said_to) = await copied()
    assert (agent, metadata, said_to) == ("billing", METADATA, [first, first, "maria", "bot"])


async def test_a_file_with_bad_metadata_or_a_bad_agent_stores_nothing(cli, memory):
    await memory.append("s", [user("One")])
    (record,) = await exported(memory)
    for fields, cause in (
        ({"metadata": []}, '"metadata" must be an object'),
        ({"metadata": {"k": "x" * 20_000}}, "16 KiB"),
        ({"details": [{"agent_id": 7}]}, '"agent_id" must be an id or null'),
    ):
        assert cause in await cli.error("import", cli.file(record | fields), "--namespace", "copy")
    assert await exported(memory.with_namespace("copy")) == []
