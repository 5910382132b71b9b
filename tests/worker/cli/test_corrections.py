"""What a person corrects stays corrected, and what an erasure didn't touch stays."""

from datetime import timedelta

import pytest

from memory_store import Policy
from tests.support.chat import rounds, text, user
from tests.support.stores import everything_stored

SAID = [
    user("I live in Leeds."),
    user("My phone number is 415-555-0101."),
    user("I'm allergic to penicillin."),
]


@pytest.fixture
async def small(connect):
    return await connect(policy=Policy(max_tokens=1000))


async def remove(memory, words, **ids):
    (note,) = [note for note in await memory.notes(**ids) if words in note.text]
    assert await memory.remove_note(note.id, **ids)


async def fold(memory, session_id):
    await memory.append(session_id, rounds(60))
    await memory.flush(session_id, until="profiled")


async def remembered(memory, **ids):
    context = await memory.context("s")
    assert context.coverage.summarized[0][0] == 1
    found = [context.summary, text(await memory.context("next", user_id="u", **ids))]
    found += [
        str(await memory.notes(**each, history=True))
        for each in ({"session_id": "s"}, {"user_id": "u", **ids})
    ]
    return [[word for word in ("Leeds", "555-0101", "penicillin") if word in each] for each in found]


@pytest.mark.parametrize("folded", [False, True])
async def test_a_removed_note_leaves_the_session_that_it_came_from(small, worker, folded):
    await small.append("s", SAID, user_id="u")
    await (fold(small, "s") if folded else small.flush("s", until="profiled"))
    await remove(small, "555-0101", user_id="u")
    if not folded:
        await fold(small, "s")
    assert await remembered(small) == [["Leeds", "penicillin"]] * 4


@pytest.mark.system
async def test_removals_and_agents_survive_export_and_import(cli, small, worker):
    ids = {"user_id": "u", "agent_id": "doctor"}
    await small.append("s", SAID, **ids)
    await fold(small, "s")
    await remove(small, "555-0101", **ids)
    await small.add_note("Prefers mornings.", **ids)
    records = await cli.json("export", "--user", "u")
    assert [(each["format"], each["agent_id"]) for each in records] == [(3, "doctor")] * 2

    await cli.imports(*records, flags=("--namespace", "copy"))
    copy = small.with_namespace("copy")
    await copy.flush("s", until="profiled")
    assert await remembered(copy, agent_id="doctor") == [["Leeds", "penicillin"]] * 4
    assert "mornings" in await cli.text("notes", "--user", "u", "--agent", "doctor", "--namespace", "copy")
    assert not await copy.notes(user_id="u")


async def test_erasing_one_message_keeps_the_other_notes_with_no_worker(small, worker, raw_redis, raw_mongo):
    ids = (await small.append("s", [SAID[0], *rounds(1), SAID[1], *rounds(1), SAID[2]], user_id="u")).ids
    await fold(small, "s")
    await worker.stopped()
    await small.delete_messages("s", [ids[3]])
    summary = (await small.context("s")).summary
    assert ("Leeds" in summary, "penicillin" in summary) == (True, True)
    assert b"555-0101" not in everything_stored(raw_redis, raw_mongo)


@pytest.mark.parametrize("fixed", [False, True])
async def test_private_messages_stay_private_after_export_and_import(cli, connect, memory, worker, fixed):
    copy = memory.with_namespace("copy")
    for mode, message in zip(("read_write", "off", "read_write"), SAID[::-1], strict=True):
        policy = Policy(user_memory=mode)
        if fixed:
            await memory.configure("s", policy)
        await (await connect(policy=policy)).append("s", [message], user_id="u")
    await cli.imports(*await cli.json("export", "--user", "u"), flags=("--namespace", "copy"))
    await copy.flush("s", until="profiled")
    for found in (await copy.notes(user_id="u"), await copy.search("Leeds phone penicillin", user_id="u")):
        assert [word in str(found) for word in ("Leeds", "555-0101", "penicillin")] == [True, False, True]
    again = (await cli.json("export", "--user", "u", "--namespace", "copy"))[0]
    assert [each.get("private") for each in again["details"]] == [None, True, None]
    assert (again["policy"]["user_memory"], again["policy_fixed"]) == ("read_write", fixed)


async def test_an_imports_policy_keeps_the_settings_that_it_does_not_name(cli, connect, worker):
    memory = await connect(policy=Policy(user_memory="off", retention=timedelta(days=7)))
    await memory.append("s", SAID, user_id="u")
    flags = ("--namespace", "copy", "--policy", '{"max_tokens": 4000}')
    await cli.imports(*await cli.json("export", "--user", "u"), flags=flags)
    policy = (await memory.with_namespace("copy").stats("s")).policy
    assert policy == Policy(max_tokens=4000, user_memory="off", retention=timedelta(days=7))


async def test_an_older_export_of_a_private_session_stays_private(cli, connect, memory, worker):
    record = {"format": 1, "session_id": "s", "user_id": "u", "policy": {"user_memory": "off"}}
    record |= {"messages": SAID[:1], "details": [{"seq": 1}]}
    await cli.imports(record, flags=("--policy", '{"user_memory": "read_write"}'))
    await (await connect(policy=Policy(user_memory="read_write"))).append("s", [user("Leeds is wet.")])
    assert [hit.seq for hit in await memory.search("Leeds", user_id="u")] == [2]
