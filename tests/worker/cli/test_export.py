import json
from datetime import UTC, datetime, timedelta, timezone

import pytest

from memory_store import Note, Policy
from tests.support.chat import assistant, call, entries, result, rounds, system, transcript, user

ODD = user("订单 \x1b[31m\x9b\0\ud83d", trace={"$ref": 10**30})
FIXED = Policy(max_tokens=3000, encoding="cl100k_base", retention=timedelta(days=400))
NOON = datetime(2025, 3, 1, 12, tzinfo=timezone(timedelta(hours=8)))


@pytest.fixture
async def filled(memory, connect):
    await memory.configure("a", FIXED, user_id="u-7")
    await memory.append("a", [system("Be brief."), ODD], at=NOON, metadata={"via": "app"})
    await memory.append("a", [call("c1"), result("c1", "{}")], at=NOON.astimezone(UTC), importance=2.5)
    await memory.append("a", [user("yes"), user("yes")], metadata={})
    await memory.pin("a", "Allergic to nuts.", name="diet")
    await memory.unpin("a", "system")
    await memory.add_note("Calls on Mondays.", session_id="a", section="open")
    await memory.add_note("Lives in Porto.", user_id="u-7")
    await (await connect(policy=Policy(strategy="window"))).append("b/会话", rounds(2))
    await memory.pin("only-pins", "Say hello.", name="x", user_id="u-8")


async def held(memory):
    sessions = {}
    for info in (await memory.sessions()).items:
        name = info.session_id
        sessions[name] = (
            [(e.message, e.at.isoformat(), e.metadata, e.importance) for e in await entries(memory, name)],
            info.user_id,
            await memory.pins(name),
            (await memory.stats(name)).policy,
            [(note.section, note.text) for note in await memory.notes(session_id=name)],
        )
    return sessions, [note.text for note in await memory.notes(user_id="u-7")]


@pytest.mark.parametrize("flags", [[], ["--json"]])
async def test_an_export_makes_an_equal_store(cli, memory, connect, filled, flags):
    exported = await cli.text("export", *flags)
    for stored in (10, 0):
        assert (await cli.json("import", "-", "--namespace", "copy", input=exported))["stored"] == stored
    original = await held(memory)
    assert set(original[0]) == {"a", "b/会话", "only-pins"}
    assert await held(memory.with_namespace("copy")) == original

    other = await connect(namespace="copy", policy=Policy(max_tokens=777))
    for name, budget in (("a", 3000), ("b/会话", 777)):
        await other.append(name, [user("more")])
        assert (await other.stats(name)).policy.max_tokens == budget


async def test_a_store_takes_nothing_from_its_own_export(cli, memory, filled, raw_redis):
    exported = await cli.text("export")
    await memory.append("a", [user("since")])
    await memory.delete_messages("a", [(await entries(memory, "a"))[1].id])
    before = await held(memory)
    raw_redis.flushall()
    assert (await cli.json("import", "-", input=exported))["stored"] == 0
    assert await held(memory) == before


async def test_a_later_export_adds_only_what_is_new(cli, memory):
    async def copy():
        return await cli.json("import", "-", "--namespace", "copy", input=await cli.text("export", "a"))

    ids = (await memory.append("a", rounds(3))).ids
    await copy()
    await memory.delete_messages("a", [ids[1]])
    await memory.append("a", [user("new")])
    assert (await copy())["stored"] == 1
    assert await transcript(memory.with_namespace("copy"), "a") == [*rounds(3), user("new")]


async def test_older_messages_are_refused_rather_than_dropped(cli, memory):
    await memory.append("a", rounds(1, start=1), at=NOON)
    (record,) = await cli.json("export")
    record["messages"][:0], record["details"][:0] = rounds(1), [{}, {}]
    assert "nothing can be put before them" in await cli.error("import", cli.file(record))


async def test_a_users_export_has_all_of_theirs_and_nobody_elses(cli, memory, filled, raw_redis):
    await memory.append("theirs", [assistant("for u-9 only")], user_id="u-9")
    await memory.sessions()
    raw_redis.flushall()
    await memory.append("theirs", [user("wrong door")], user_id="u-7")

    text = await cli.text("export", "--user", "u-7")
    session, person = map(json.loads, text.splitlines())
    assert (session["session_id"], session["messages"][1]) == ("a", ODD)
    assert session["pins"]["diet"] == "Allergic to nuts."
    assert [note["text"] for note in session["notes"]] == ["Calls on Mondays."]
    assert [note["text"] for note in person["notes"]] == ["Lives in Porto."]
    assert [(r["session_id"], r["message"]) for r in person["refused"]] == [("theirs", user("wrong door"))]
    assert "u-9" not in text


@pytest.mark.system
async def test_notes_are_exported_with_those_that_have_ended(cli, connect, worker):
    memory = await connect(policy=Policy(max_tokens=400))
    for n in range(30):
        await memory.append("a", [user(f"I want order K-{7000 + n} sent by air."), assistant("Done.")] * 3)
        await memory.flush("a", until="summarized")
    notes = await memory.notes(session_id="a", history=True)
    assert {note.status for note in notes} > {"current"}
    (record,) = await cli.json("export", "a")
    assert [Note(**note) for note in record["notes"]] == notes


async def test_exporting_leaves_expired_sessions_out_of_redis(cli, memory, filled, raw_redis):
    before = await cli.json("export")
    raw_redis.flushall()
    assert await cli.json("export") == before
    assert not raw_redis.dbsize()


async def test_an_unarchived_session_is_exported_with_its_owner_and_policy(cli, memory, connect):
    await memory.append("plain", [user("a")])
    assert (await cli.json("export", "plain"))[0].get("policy") is None
    await (await connect(policy=FIXED)).append("plain", [user("b")], user_id="u-7")
    record = (await cli.json("export", "plain"))[0]
    assert (record["user_id"], Policy(**record["policy"])) == ("u-7", FIXED)
    assert (await memory.stats("plain")).unarchived == 2


async def test_what_does_not_exist(cli):
    assert "no session 'typo'" in await cli.error("export", "typo")
    assert await cli.json("export", "--user", "nobody") == []
