"""Groups in an export, and back."""

import json

from tests.groups.helpers import speak, who_said_what


async def test_a_users_export_has_their_messages_in_every_group_and_nobody_elses(memory):
    await speak(memory, "ana", "One.")
    await speak(memory, "bob", "Bob's words.")
    await speak(memory, "ana", "Two.", "h")
    await memory.pin("g", "The group's rules.")

    records = [record async for record in memory.export(user_id="ana")]

    assert {r["session_id"]: [m["content"] for m in r["messages"]] for r in records} == {
        "g": ["One."],
        "h": ["Two."],
    }
    assert not [word for word in ("bob", "rules") if word in json.dumps(records).lower()]


async def test_an_import_keeps_the_speakers_and_what_one_of_them_had_forgotten(cli, memory):
    await speak(memory, "zed", "Hello.")
    await speak(memory, "ana", "My locker is number 4417.")
    await speak(memory, "bob", "My locker is number 4418.")
    await memory.forget("locker", user_id="ana")
    await memory.delete_user("zed")
    name = cli.file(*[record async for record in memory.export()])

    assert "has a speaker_id" in await cli.error("import", name, "--user", "ana")
    await cli.text("import", name, "--namespace", "copy")
    assert (await cli.json("import", name, "--namespace", "copy"))["stored"] == 0

    copy = memory.with_namespace("copy")
    assert await who_said_what(copy) == await who_said_what(memory)
    assert [hit.speaker_id for hit in await copy.search("locker", session_id="g")] == ["bob"]
