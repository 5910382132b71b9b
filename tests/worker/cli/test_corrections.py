"""What a person corrects stays corrected, and what an erasure didn't touch stays."""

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
