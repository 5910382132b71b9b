"""A worker that takes over an erasure, and gets to it after the caller has finished."""

from dataclasses import replace

from memory_store.names import user_ref
from memory_store.session.offboard import finish_user_erasure
from memory_store.storage.stores import Stores
from tests.support.chat import transcript, user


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
