"""A deletion holds against a reply that was on its way, and goes on past a record of a newer release."""

import json

import pytest

from memory_store import Conflict, Forbidden, Unavailable
from memory_store.names import session_ref, user_ref
from memory_store.storage.redis import keys
from tests.support.chat import assistant, result, rounds, transcript, user
from tests.support.stores import everything_stored

DELETIONS = {
    "user": lambda memory: memory.delete_user("u"),
    "namespace": lambda memory: memory.delete_namespace(),
    "session": lambda memory: memory.delete("s"),
}


@pytest.mark.parametrize("deletion", DELETIONS)
@pytest.mark.parametrize("reply", [assistant("zebracode"), result("1", "zebracode")], ids=["text", "tool"])
async def test_a_late_reply_is_not_stored(memory, connect, raw_redis, raw_mongo, deletion, reply):
    await memory.append("s", [user("What is my code?")], user_id="u")
    await DELETIONS[deletion](await connect())
    assert (await memory.context("s")).messages == []
    with pytest.raises(Conflict, match="was deleted"):
        await memory.append("s", [reply])
    assert b"zebracode" not in everything_stored(raw_redis, raw_mongo)


async def test_after_a_user_is_erased_neither_is_a_late_round(memory):
    await memory.append("s", rounds(1), user_id="u")
    await memory.delete_user("u")
    with pytest.raises(Conflict):
        await memory.append("s", rounds(1, start=1))
    assert await transcript(memory, "s") == []


@pytest.mark.parametrize("deletion", DELETIONS)
@pytest.mark.parametrize("start", ["user_id", "question", "context"])
async def test_a_deleted_id_can_be_used_again(memory, deletion, start):
    await memory.append("s", rounds(1), user_id="u")
    await DELETIONS[deletion](memory)
    opening = {"user_id": [assistant("Hello")], "question": [user("Hello")], "context": []}[start]
    if opening:
        await memory.append("s", opening, user_id="v" if start == "user_id" else None)
    else:
        await memory.context("s", user_id="v")
    await memory.append("s", [assistant("Welcome")])
    assert await transcript(memory, "s") == [*opening, assistant("Welcome")]


async def test_a_session_that_had_no_owner_or_was_not_deleted_takes_any_append(memory):
    await memory.append("s", rounds(1))
    await memory.delete("s")
    await memory.append("s", [assistant("Hello")], user_id=None)
    await memory.context("s", user_id="u")
    with pytest.raises(Forbidden):
        await memory.delete("s", user_id="v")
    await memory.append("s", [assistant("Still here")])
    assert await transcript(memory, "s") == [assistant("Hello"), assistant("Still here")]


@pytest.mark.parametrize("deletion", ["user", "namespace"])
@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize("newer", ["state", "document", "notes"])
async def test_a_newer_record_is_named_and_the_rest_is_erased(
    memory, raw_redis, raw_mongo, deletion, archived, newer
):
    await memory.add_note("Keeps a quokka.", user_id="u")
    for name, words in (("a", "zebracode"), ("new", "walnut"), ("z", "zebracode")):
        await memory.append(name, [user(words)], user_id="u")
        await memory.context(name)
    await memory.sessions()  # which archives
    if not archived:
        await memory.append("new", [user("more")])
    key = session_ref("default", "new").key
    if newer == "state":
        state = keys.session(key).state
        raw_redis.set(state, json.dumps(json.loads(raw_redis.get(state)) | {"format": 99}))
    elif newer == "document":
        raw_mongo.sessions.update_one({"_id": key}, {"$set": {"format": 99}})
    else:
        raw_mongo.users.update_one({"_id": user_ref("default", "u").key}, {"$set": {"format": 99}})

    named = 'the notes on user "u"' if newer == "notes" else 'session "new"'
    for _ in range(2):
        with pytest.raises(Unavailable, match=f"wrote: {named}. .*upgrade"):
            await DELETIONS[deletion](memory)
    stored = everything_stored(raw_redis, raw_mongo)
    assert b"zebracode" not in stored
    assert (b"walnut" in stored) == (newer != "notes")
    assert ("quokka" in str(list(raw_mongo.users.find()))) == (newer == "notes")
