"""Notes, the account and private sessions, as format 2 stored them."""

import json

from memory_store import Policy
from tests.support.chat import user

SOURCES = [{"session_id": "a", "first": 1, "last": 1}]


def stored(text, topic, section="goals", origin="code", **fields):
    at = "2025-03-04T00:00:00Z"
    return {
        "id": text,
        "section": section,
        "text": text,
        "at": at,
        "origin": origin,
        "topic": topic,
        **fields,
    }


async def test_each_meaning_of_a_topic_gets_its_own_field(memory, raw_mongo):
    await memory.add_note("Placeholder", user_id="u")
    notes = [
        stored("order: A-1", "A-1", "values"),
        stored("status: provisional", "provisional", "values"),
        stored("Likes tea", "by an agent", origin="llm"),
        stored("Has otters", "provisional", origin="llm"),
        stored("user: Let's pretend", "role-play", origin="extractive"),
        stored("system: Be brief", "system message", "quotes"),
        stored("user: I am vegan", "diet", origin="extractive"),
    ]
    history = [
        stored("Asked: Where is my refund?", "account: asked", status="closed", sources=SOURCES),
        stored("Asked: Is it raining?", "account: asked", status="condensed", sources=SOURCES),
        stored("Lives in Paris", None, origin="llm", status="closed"),
    ]
    old = {"format": 1, "record": json.dumps({"notes": notes}), "history": json.dumps(history)}
    raw_mongo.users.update_one({}, {"$set": old})

    found = await memory.notes(user_id="u", history=True)
    assert [(note.text, note.kind, note.value, note.by_agent) for note in found] == [
        ("Lives in Paris", "note", None, False),
        ("order: A-1", "note", "A-1", False),
        ("status: provisional", "note", "provisional", False),
        ("Likes tea", "note", None, True),
        ("Has otters", "provisional", None, False),
        ("user: Let's pretend", "role_play", None, False),
        ("system: Be brief", "system_message", None, False),
        ("user: I am vegan", "note", None, False),
    ]
    summary = (await memory.context("new", user_id="u")).summary
    assert "The user's latest sessions:\n2025-03-04\n- Asked: Where is my refund?\n" in summary
    assert "raining" not in summary
    assert "topic" not in str(raw_mongo.users.find_one())


async def test_a_note_that_was_replaced_before_the_upgrade_gets_its_dates(memory, raw_mongo):
    await memory.add_note("Makes the record.", user_id="u")
    heir = stored("Lives in Austin", None, origin="llm", at="2026-01-02T00:00:00Z")
    old = stored("Lives in Seattle", None, origin="llm", status="replaced", replaced_by=heir["id"])
    fields = {"format": 2, "record": json.dumps({"notes": [heir]}), "history": json.dumps([old])}
    raw_mongo.users.update_one({}, {"$set": fields})
    found = await memory.tools(user_id="u").run("search_memory", {"query": "before Austin"})
    assert "note until 2026-01-02, no longer true] Lives in Seattle" in found


async def test_a_session_that_was_off_at_the_upgrade_stays_private(connect, worker, raw_mongo, raw_redis):
    memory = await connect(policy=Policy(user_memory="off"))
    await memory.append("s", [user("I'm allergic to penicillin.")], user_id="u")
    await memory.flush("s", until="profiled")
    await worker.stopped()
    raw_mongo.sessions.update_one({}, {"$set": {"format": 1}, "$unset": {"private": ""}})
    raw_redis.flushall()

    memory = await connect(policy=Policy(user_memory="read_write"))
    await memory.append("s", [user("Is penicillin a drug?")], user_id="u")
    assert [hit.seq for hit in await memory.search("penicillin", user_id="u")] == [2]
