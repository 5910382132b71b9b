"""Archiving again what a worker stored just before it died."""

from memory_store.names import session_ref
from memory_store.session.archive import archive, drain
from memory_store.storage.stores import Stores
from tests.support.chat import rounds, transcript


async def test_a_batch_that_is_already_stored_is_sent_again_in_linear_size(memory, urls, raw_mongo):
    names, messages = [str(number) for number in range(30)], rounds(20, size=200)
    keys = [session_ref("default", name).key for name in names]
    for name in names:
        await memory.append(name, messages)

    async def bytes_to_archive():
        before = raw_mongo.command("serverStatus")["network"]["bytesIn"]
        await archive(stores, keys, 60)
        return raw_mongo.command("serverStatus")["network"]["bytesIn"] - before

    async def dies(advances):
        return set(keys)

    stores = Stores(*urls)
    try:
        stores.sessions.advance = dies
        first = await bytes_to_archive()
        del stores.sessions.advance
        assert await bytes_to_archive() < 3 * first
        for name, key in zip(names, keys, strict=True):
            await drain(stores, key)
            assert await transcript(memory, name) == messages
    finally:
        await stores.close()
