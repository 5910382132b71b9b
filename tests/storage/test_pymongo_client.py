"""PyMongo's async client, in the place of motor's."""

from pymongo import AsyncMongoClient

from memory_store import Memory
from tests.support.chat import assistant, transcript, user


async def test_it_serves_every_kind_of_call_and_is_left_open(urls, worker, raw_redis):
    talk = [user("My locker code is zebra."), assistant("Noted.")]
    async with AsyncMongoClient(urls[1]) as mongo:
        async with Memory(urls[0], mongo) as memory:
            await memory.append("s", talk, user_id="u")
            await memory.flush("s", until="profiled")
            await worker.stopped()
            raw_redis.flushall()
            assert (await memory.context("s")).messages[-2:] == talk
            await memory.fork("s", "copy")
            await memory.add_note("Likes tea.", user_id="u")
            assert "Likes tea." in [note.text for note in await memory.notes(user_id="u")]
            assert (await memory.stats("s")).rounds == 1
            assert [each.sessions for each in (await memory.users()).items] == [2]
            assert await memory.search("zebra", user_id="u")
            assert await memory.usage()
            await memory.rewind("copy", before=(await memory.history("copy")).items[1].id)
            assert await transcript(memory, "copy") == talk[:1]
            await memory.delete_user("u")
            assert not (await memory.sessions()).items
            await memory.delete_namespace()
        assert await mongo.admin.command("ping")
