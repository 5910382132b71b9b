"""All of a user's notes are kept: the core in the prefix, and the rest in pages that a query finds."""

import random
from datetime import timedelta

import pytest

from memory_store import Unavailable
from memory_store.names import user_ref
from memory_store.notes import core, pages
from memory_store.notes.erase import without
from memory_store.storage.mongo.changes import record_fields
from memory_store.storage.mongo.note_pages import NotePages
from tests.notes.helpers import DAY, as_json, asked, say, texts, with_llm
from tests.support.chat import text, user
from tests.support.llm import ScriptedLLM
from tests.support.seeds import seeds
from tests.support.stores import everything_stored

ANA = {"user_id": "ana"}
KEY = user_ref("default", "ana").key


def note_each_line(body):
    """A note for each line such as "I own x": it replaces the note that the line names after "instead of"."""
    prompt, changes = asked(body), []
    for line in prompt.splitlines():
        if line.startswith("[") and (said := line.partition(": ")[2]).startswith("I "):
            fact, _, old = said.rstrip(".").partition(" instead of ")
            ids = [each.split()[0] for each in prompt.splitlines() if old and each[:1] == "u" and old in each]
            change = {"op": "replace" if ids else "add", "ids": ids, "about": "user", "section": "goals"}
            changes.append(
                change | {"text": f"{fact}.", "quote": fact, "importance": 5 if "allergic" in fact else 2}
            )
    return as_json(*changes)


@pytest.fixture(autouse=True)
async def llm(start_worker, monkeypatch):
    monkeypatch.setattr(pages, "PAGE", 4)
    monkeypatch.setattr(pages, "RESIDENT", 4)
    monkeypatch.setattr(core, "CORE_BYTES", 70)
    with ScriptedLLM(default=note_each_line) as llm:
        await start_worker(**with_llm(llm))
        yield llm


async def tell(memory, session_id, *facts, day=0, **options):
    at = DAY + timedelta(days=day)
    return await say(memory, [*map(user, facts)], session_id, "profiled", at=at, **ANA | options)


def kites(first, last):
    return [f"I own the kite K{number}X." for number in range(first, last)]


async def recalled(memory, query, **options):
    return text(await memory.context("new", query=query, recall_from="user", **ANA | options))


async def test_the_core_is_in_the_prefix_and_the_rest_comes_with_the_query(memory, llm, raw_mongo):
    await tell(memory, "a", "I am allergic to peanuts.", "I play the oboe")
    await tell(memory, "b", *kites(0, 20), day=1)
    assert len(await texts(memory, **ANA)) == (await memory.users()).items[0].notes == 22
    assert "oboe" in str(list(raw_mongo.note_pages.find()))

    summary = (await memory.context("new", **ANA)).summary
    assert "peanuts" in summary
    assert "oboe" not in summary
    block = (await recalled(memory, "Which oboe reeds should I buy?")).partition("<recalled>")[2]
    assert "[2025-03-04, note] I play the oboe." in block.partition("#")[0]
    assert "note] I am allergic" not in await recalled(memory, "Can I eat peanuts?")

    await tell(memory, "c", "Tell me about the oboe, please.", day=2)
    assert "I play the oboe." in asked(llm.requests[-1].body)
    assert asked(llm.requests[-1].body).count("kite") < 5


async def test_a_context_with_no_query_asks_mongodb_nothing(connect, memory):
    await tell(memory, "a", *kites(0, 12))
    await memory.context("new", **ANA)
    other = await connect()
    other._stores.users = other._stores.sessions = None
    assert "kite" in (await other.context("new", **ANA)).summary


@pytest.mark.system
async def test_a_replaced_note_keeps_when_it_held(memory):
    await tell(memory, "a", "I live in Seattle.")
    await tell(memory, "b", *kites(0, 12), day=1)
    await tell(memory, "c", "I moved to Austin instead of Seattle.", day=400)
    await tell(memory, "d", *kites(12, 24), day=401)
    (old,) = [note for note in await memory.notes(**ANA, history=True) if note.until]
    assert (old.text, old.at, old.until) == ("I live in Seattle.", DAY, DAY + timedelta(days=400))
    assert "Seattle" not in text(await memory.context("new", **ANA))

    past, question = (
        "until 2026-04-08, no longer true] I live in Seattle.",
        "Where was my home before Austin?",
    )
    assert f"[2025-03-04, note {past}" in await recalled(memory, question)
    tools = memory.tools(**ANA, write=True)
    assert past in await tools.run("search_memory", {"query": question})
    assert past in await tools.run("list_notes", {"query": question})

    await memory.delete("c")
    assert [n.until for n in await memory.notes(**ANA) if "Seattle" in n.text] == [None]


async def test_a_note_in_a_page_is_not_noted_twice(memory):
    await tell(memory, "a", "I play the oboe.")
    await tell(memory, "b", *kites(0, 12), day=1)
    await tell(memory, "c", "I play the oboe.", day=2)
    assert (await texts(memory, **ANA)).count("I play the oboe.") == 1
    assert "no longer" not in await recalled(memory, "Do I play the oboe?")


async def test_an_agent_s_pages_reach_no_other_agent(memory):
    await tell(memory, "a", "I play the oboe.", *kites(0, 12), agent_id="coach")
    assert "oboe" not in await memory.tools(**ANA, agent_id="chef").run("search_memory", {"query": "oboe"})
    assert "note] I play" in await memory.tools(**ANA, agent_id="coach").run(
        "search_memory", {"query": "oboe"}
    )


async def test_the_oldest_page_goes_at_the_limit(memory, monkeypatch, raw_mongo):
    monkeypatch.setattr(pages, "MOST_NOTES", 8)
    await tell(memory, "a", "I am allergic to peanuts.")
    await tell(memory, "b", *kites(0, 23), day=1)
    assert set(await texts(memory, **ANA)) == {"I am allergic to peanuts.", *kites(12, 23)}
    assert raw_mongo.note_pages.count_documents({}) == 2


async def test_a_late_writer_brings_no_erased_note_back(memory, raw_redis, raw_mongo):
    await tell(memory, "a", "I play the oboe.")
    await tell(memory, "b", *kites(0, 12), day=1)
    users = memory._stores.users
    seen = await users.get(KEY, history=True)
    await memory.delete("a")
    record = seen.notes()
    neighbour = next(note.id for note in record.notes if "K0X" in note.text)
    assert await users.save(seen, record_fields(without(record, {neighbour}, revive=True))) is None
    assert b"oboe" not in everything_stored(raw_redis, raw_mongo)


async def test_an_erasure_that_fails_before_removing_a_page_is_finished(memory, monkeypatch, raw_mongo):
    await tell(memory, "a", "I play the oboe.")
    await tell(memory, "b", *kites(0, 12), day=1)

    async def fail(*arguments):
        raise Unavailable("lost")

    with monkeypatch.context() as patch:
        patch.setattr(NotePages, "remove_unlisted", fail)
        with pytest.raises(Unavailable):
            await memory.delete("a")
    assert "I play the oboe." not in await texts(memory, **ANA)
    await memory.delete("a")
    assert "oboe" not in str(list(raw_mongo.note_pages.find()))


@pytest.mark.system
@pytest.mark.parametrize("seed", seeds(6, quick=1))
async def test_notes_follow_random_additions_and_erasures(memory, raw_redis, raw_mongo, seed):
    chance, kept, gone = random.Random(seed), {}, []
    await tell(memory, "first", "I am allergic to peanuts.", *kites(900, 903))
    await memory.append("busy", [user("Hello")], **ANA)
    prefix = (await memory.context("busy")).summary
    for step in range(8):
        if not kept or chance.random() < 0.65:
            facts = kites(step * 10, step * 10 + chance.randint(1, 9))
            await tell(memory, f"s{step}", *facts, day=step + 1)
            kept |= dict.fromkeys(facts, f"s{step}")
        else:
            session_id = chance.choice(sorted(set(kept.values())))
            await memory.delete(session_id)
            gone += [fact for fact in kept if kept[fact] == session_id]
            kept = {fact: name for fact, name in kept.items() if name != session_id}
        assert {*await texts(memory, **ANA)} == {"I am allergic to peanuts.", *kites(900, 903), *kept}
    await memory.flush("busy")
    raw_redis.delete(*raw_redis.keys("memory:s:*:frame"))
    assert (await memory.context("busy")).summary == prefix
    stored = everything_stored(raw_redis, raw_mongo)
    assert not [fact for fact in gone if fact.split()[-1].encode() in stored]
    await memory.delete_user("ana")
    assert b"kite" not in everything_stored(raw_redis, raw_mongo)
    assert raw_mongo.note_pages.count_documents({}) == 0
