"""A worker that takes over an erasure, and gets to it after the caller has finished."""

from dataclasses import replace

from memory_store.erasure.offboard import finish_user_erasure
from memory_store.names import session_ref, user_ref
from memory_store.storage.stores import Stores
from memory_worker.jobs.sweep import do_chores
from tests.support.chat import transcript, user
from tests.support.stores import mongo_commands


async def test_what_follows_delete_user_survives_a_late_worker(memory, urls):
    await memory.append("s", [user("before")], user_id="u")
    await memory.delete_user("u")
    assert await transcript(memory, "s") == []
    for name in ("s", "new"):
        await memory.append(name, [user("after")], user_id="u")
        await memory.context(name, user_id="u")
    await memory.add_note("Likes tea.", user_id="u")

    stores = Stores(*urls)
    try:
        read_meanwhile = replace(await stores.users.get(user_ref("default", "u").key), deleting=1)
        await finish_user_erasure(stores, read_meanwhile)
    finally:
        await stores.close()
    assert await transcript(memory, "s") == await transcript(memory, "new") == [user("after")]
    assert [note.text for note in await memory.notes(user_id="u")] == ["Likes tea."]


async def test_the_second_look_is_batched_and_spares_an_id_in_use_again(memory, raw_redis, raw_mongo):
    for number in range(50):
        await memory.append(f"s{number}", [user("before")], user_id="u")
    await memory.delete_user("u")
    for name in ("s0", "s1"):
        await memory.append(name, [user("after")])
    raw_redis.delete(*raw_redis.keys(f"*{session_ref('default', 's1').key}:state"))
    raw_mongo.sessions.update_many({}, {"$set": {"chore_at": 1}})
    sent = mongo_commands(raw_mongo)
    await do_chores(memory._stores)
    assert (mongo_commands(raw_mongo) - sent).total() < 25
    assert raw_mongo.sessions.count_documents({"chore_at": {"$exists": True}}) == 0
    assert [await transcript(memory, name) for name in ("s0", "s1", "s2")] == [[user("after")]] * 2 + [[]]
