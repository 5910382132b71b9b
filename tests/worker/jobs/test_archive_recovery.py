"""Archiving by a worker that died or was held up between two writes."""

import asyncio
from datetime import UTC, timedelta

import pytest

from memory_store.names import session_ref
from memory_store.session.archive import archive, drain
from memory_store.storage.mongo import sessions
from memory_store.storage.stores import Stores
from tests.support.chat import rounds, transcript


@pytest.mark.system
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


@pytest.mark.parametrize("is_slow", [False, True])
async def test_a_new_session_is_dated_so_that_no_sweep_passes_it(
    memory, urls, raw_mongo, monkeypatch, is_slow
):
    await memory.append("s", rounds(1))
    stores, readings = Stores(*urls), []
    clock = stores.mongo.clock

    async def held_up():
        readings.append(await clock())
        await asyncio.sleep(0.02)
        return readings[-1]

    monkeypatch.setattr(stores.mongo, "clock", held_up)
    monkeypatch.setattr(sessions, "DATE_LAG", timedelta(seconds=0.03 if is_slow else 3000))
    try:
        await drain(stores, session_ref("default", "s").key)
    finally:
        await stores.close()
    changed = raw_mongo.sessions.find_one()["changed"].replace(tzinfo=UTC)
    assert changed > readings[0] if is_slow else changed == readings[0]
