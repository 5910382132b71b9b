"""How migrations run. tests/system/upgrade checks what they make of data that the releases really wrote."""

import asyncio
import json

import pytest

from memory_store.errors import Damaged, Unavailable
from memory_store.names import sibling_key
from memory_store.storage import migrations
from memory_store.storage.migrations import Migration, documents, message_formats
from memory_store.storage.redis import keys
from memory_store.storage.versions import FORMAT
from tests.formats.talk import tool_round
from tests.support.chat import eventually, rounds, transcript, user
from tests.support.stores import mongo_commands


def key_of(session):
    return sibling_key('"default"', session)


def age(raw_mongo, raw_redis=None):
    """Give MongoDB's documents the first format, and have the sessions expire from Redis."""
    for name in ("sessions", "users", "messages"):
        raw_mongo[name].update_many({}, {"$set": {"format": 1}})
    if raw_redis:
        raw_redis.flushall()


def age_in_redis(raw_redis, session, messages):
    """Rewrite a session of one unarchived append as the first release stored it."""
    names = keys.session(key_of(session))
    lines = [f',{n},9,"{m["role"][0]}",{json.dumps(m)}\n'.encode() for n, m in enumerate(messages, 1)]
    raw_redis.set(names.window, b"".join(lines))
    raw = raw_redis.lindex(names.pending, 0)
    raw_redis.lset(names.pending, 0, older := raw[:16] + json.dumps([1, *json.loads(raw[16:])[1:9]]).encode())
    state = json.loads(raw_redis.get(names.state))
    state |= {"format": 1, "size": sum(map(len, lines)), "bytes": len(older)}
    raw_redis.set(names.state, json.dumps(state, separators=(",", ":")))
    raw_redis.delete(keys.UNARCHIVED, keys.LISTED)
    return names


@pytest.fixture
def add_migration(monkeypatch):
    def add(**hooks):
        added = Migration("A test's", FORMAT, **hooks)
        monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, added])

    return add


async def stored(memory, *sessions, messages=None):
    for session in sessions:
        await memory.append(session, messages or rounds(1), user_id="ana")
    await memory.sessions()  # archives without a worker


def test_the_list_is_in_order_and_ends_at_the_current_format():
    formats = [migration.format for migration in migrations.MIGRATIONS]
    assert formats == sorted(formats)
    assert formats[-1] == FORMAT
    assert migrations.after(FORMAT) == []


async def test_all_that_is_written_has_the_current_format(memory, start_worker, raw_redis, raw_mongo):
    await memory.append("s", [user("I live in Paris.")], user_id="ana")
    names = keys.session(key_of("s"))
    assert json.loads(raw_redis.get(names.state))["format"] == FORMAT
    assert json.loads(raw_redis.lindex(names.pending, 0)[16:])[0] == FORMAT
    await start_worker()
    await memory.flush("s", until="profiled")
    await memory.usage()
    await memory.configure_namespace(max_age=3600)
    for name in ("sessions", "users", "messages", "segments", "usage", "usage_rounds", "namespaces"):
        assert raw_mongo[name].distinct("format") == [FORMAT], name


async def test_a_burst_migrates_once_and_only_what_it_touches(memory, add_migration, raw_redis, raw_mongo):
    seen = []

    async def hook(database, session):
        seen.append(session["_id"])

    await stored(memory, "s", "t")
    age(raw_mongo, raw_redis)
    add_migration(session=hook)
    assert await asyncio.gather(*(transcript(memory, "s") for _ in range(20))) == [rounds(1)] * 20
    assert seen == [key_of("s")]
    assert {d["_id"]: d["format"] for d in raw_mongo.sessions.find()} == {key_of("s"): FORMAT, key_of("t"): 1}


async def test_a_move_to_another_collection_survives_an_interruption(memory, add_migration, raw_mongo):
    faults = [Unavailable("cut off")]

    async def move(database, document):
        moved = {"$setOnInsert": {"motto": document.pop("motto")}}
        await database.mongo.collection("mottos").update_one({"_id": document["_id"]}, moved, upsert=True)
        if faults:
            raise faults.pop()

    await memory.add_note("Prefers tea.", user_id="ana")
    raw_mongo.users.update_one({}, {"$set": {"motto": "onward", "format": 2}})
    before = raw_mongo.users.find_one()
    add_migration(user=move)
    with pytest.raises(Unavailable, match="cut off"):
        await memory.notes(user_id="ana")
    assert raw_mongo.users.find_one() == before

    assert [note.text for note in await memory.notes(user_id="ana")] == ["Prefers tea."]
    assert "motto" not in raw_mongo.users.find_one()
    assert [each["motto"] for each in raw_mongo.mottos.find()] == ["onward"]


async def test_a_change_made_meanwhile_is_not_overwritten(memory, add_migration, raw_redis, raw_mongo):
    async def shout(database, session):
        if "late" not in session["pins"]:
            change = {"$set": {"pins": '{"plan":"late"}'}, "$inc": {"revision": 1}}
            raw_mongo.sessions.update_one({}, change)
        session["pins"] = session["pins"].upper()

    await memory.pin("s", "gold", name="plan")
    age(raw_mongo, raw_redis)
    add_migration(session=shout)
    assert await memory.pins("s") == {"PLAN": "LATE"}


async def test_a_message_that_is_erased_meanwhile_stays_erased(memory, monkeypatch, raw_redis, raw_mongo):
    await stored(memory, "s", messages=tool_round("anthropic"))
    age(raw_mongo, raw_redis)
    raw_mongo.messages.update_one({"seq": 3}, {"$set": {"kind": "u"}})
    corrections = message_formats._corrections

    def after_an_erasure(*arguments):
        raw_mongo.messages.update_one({"seq": 3}, {"$unset": {"kind": "", "json": "", "tokens": ""}})
        return corrections(*arguments)

    monkeypatch.setattr(message_formats, "_corrections", after_an_erasure)
    assert len(await transcript(memory, "s")) == 3
    assert "kind" not in raw_mongo.messages.find_one({"seq": 3})


async def test_messages_whose_session_has_no_document_yet_are_migrated(memory, raw_redis, raw_mongo):
    """An older worker was killed between storing a new session's messages and storing its document."""
    await memory.append("s", tool_round("anthropic"))
    unarchived = {key: raw_redis.dump(key) for key in raw_redis.keys()}  # noqa: SIM118
    await memory.sessions()
    age(raw_mongo, raw_redis)
    raw_mongo.sessions.delete_many({})
    raw_mongo.messages.update_one({"seq": 3}, {"$set": {"kind": "u"}})
    for key, value in unarchived.items():
        raw_redis.restore(key, 0, value)
    await memory.sessions()
    assert await transcript(memory, "s") == tool_round("anthropic")
    assert (await memory.stats("s")).rounds == 1


async def test_workers_sweep_past_a_damaged_session_which_can_be_deleted(
    memory, add_migration, start_worker, monkeypatch, raw_redis, raw_mongo
):
    async def hook(database, session):
        session["pins"] = json.dumps(json.loads(session.get("pins", "{}")))

    await stored(memory, *"abcdefg")
    await memory.add_note("Prefers tea.", user_id="ana")
    age(raw_mongo, raw_redis)
    raw_mongo.sessions.update_one({"_id": key_of("c")}, {"$set": {"pins": "{"}})
    add_migration(session=hook)
    monkeypatch.setattr(documents, "_SWEPT_AT_ONCE", 2)
    await start_worker()
    await eventually(lambda: raw_mongo.migrations.count_documents({"done": True}) == 2)
    assert raw_mongo.users.distinct("format") == [FORMAT]
    assert [each["_id"] for each in raw_mongo.sessions.find({"format": 1})] == [key_of("c")]

    assert len((await memory.sessions()).items) == 7
    with pytest.raises(Damaged):
        await memory.history("c")
    await memory.delete("c")
    assert await transcript(memory, "c") == []


async def test_an_append_to_an_old_session_needs_no_mongodb(memory, raw_redis, raw_mongo):
    await memory.append("s", rounds(1))
    age_in_redis(raw_redis, "s", rounds(1))
    before = mongo_commands(raw_mongo)
    await memory.append("s", rounds(1, start=1))
    assert mongo_commands(raw_mongo) == before
    assert (await memory.context("s")).messages == rounds(2)


async def test_old_unarchived_sessions_are_found_without_a_worker(memory, raw_redis):
    for session in "st":
        await memory.append(session, rounds(1), user_id="ana")
        age_in_redis(raw_redis, session, rounds(1))
    assert {info.session_id for info in (await memory.sessions(user_id="ana")).items} == {"s", "t"}


async def test_a_damaged_old_window_is_rebuilt(memory, raw_redis):
    await memory.append("s", rounds(1))
    await memory.context("s")
    names = age_in_redis(raw_redis, "s", rounds(1))
    raw_redis.setrange(names.window, 0, b"}")
    assert (await memory.context("s")).messages == rounds(1)


async def test_a_migrated_session_still_expires(memory, raw_redis):
    await memory.append("s", rounds(1))
    await memory.context("s")
    names = age_in_redis(raw_redis, "s", rounds(1))
    raw_redis.expire(names.state, 500)
    assert (await memory.context("s")).messages == rounds(1)
    assert json.loads(raw_redis.get(names.state))["format"] == FORMAT
    assert 400 < raw_redis.ttl(names.window) <= 500
    assert 400 < raw_redis.ttl(names.state) <= 500


async def test_reasoning_that_was_counted_as_text_is_counted_again(memory, raw_redis, raw_mongo):
    reply = {"role": "assistant", "content": "Hello.", "reasoning_content": "Let me think. " * 500}
    await stored(memory, "s", messages=[user("Hi."), reply])
    today = raw_mongo["messages"].find_one({"seq": 2})["tokens"]
    age(raw_mongo, raw_redis)
    raw_mongo["messages"].update_one({"seq": 2}, {"$set": {"format": 2, "tokens": 2000}})
    assert (await memory.context("s", max_tokens=100)).coverage.verbatim == [(1, 2)]
    assert raw_mongo["messages"].find_one({"seq": 2})["tokens"] == today
