"""A Redis that comes back older than MongoDB, as after a failover or a restore."""

import shutil

import pytest

from memory_store import Policy
from memory_store.storage.redis import keys
from memory_store.storage.stores import Stores
from memory_worker.jobs.sweep import catch_up
from tests.support.chat import assert_sound, entries, eventually, rounds, text, transcript, user
from tests.support.stores import everything_stored

pytestmark = pytest.mark.own_redis


@pytest.fixture
def backup(redis_server, tmp_path):
    """`backup()` copies Redis's files, and returns a function that restarts Redis from the copy."""
    files, copy = redis_server.data_dir / "appendonlydir", tmp_path / "backup"

    def restore():
        redis_server.kill()
        shutil.rmtree(files)
        shutil.copytree(copy, files)
        redis_server.start()

    def backup():
        shutil.copytree(files, copy)
        return restore

    return backup


@pytest.fixture
def work(memory, start_worker, raw_redis):
    """Run a worker until these sessions are done, and it has checked Redis against MongoDB."""

    async def work(*session_ids):
        before = raw_redis.get(keys.SWEPT)
        raw_redis.delete(keys.periodic_lock("sweep"))
        worker = await start_worker()
        for name in session_ids:
            await memory.flush(name, until="summarized")
        await eventually(lambda: raw_redis.get(keys.SWEPT) != before)
        await worker.stopped()

    return work


@pytest.mark.system
@pytest.mark.parametrize("unarchived_in_the_copy", [False, True])
async def test_all_that_was_archived_returns_and_new_appends_follow_it(
    memory, start_worker, work, backup, unarchived_in_the_copy
):
    await memory.append("s", rounds(1))
    await work("s")
    await memory.context("s")
    if unarchived_in_the_copy:
        await memory.append("s", rounds(1, start=1), idempotency_key="k")
    restore = backup()
    await memory.append("s", rounds(1, start=1), idempotency_key="k")
    await memory.append("s", rounds(1, start=2))
    await memory.append("later", rounds(1))
    await work("s", "later")
    archived = await entries(memory, "s")
    restore()

    await memory.append("s", rounds(1, start=1), idempotency_key="k")
    await memory.append("s", rounds(1, start=3))
    await start_worker()
    await memory.flush("s")
    context = await memory.context("s")
    assert context.messages == await transcript(memory, "s") == rounds(4)
    assert_sound(context, range(1, 9))
    assert (await entries(memory, "s"))[:6] == archived
    assert (await memory.context("later")).messages == rounds(1)


@pytest.mark.system
@pytest.mark.parametrize("archived_in_the_copy", [True, False])
async def test_erasures_are_applied_again_with_no_call_from_anyone(
    memory, start_worker, work, backup, raw_redis, raw_mongo, archived_in_the_copy
):
    await work()
    note = await memory.add_note("zebracode", user_id="keeper")
    names = ("rewound", "pruned", "deleted", "of a user")
    ids = {}
    for name in names:
        owner = "leaver" if name == "of a user" else None
        ids[name] = (await memory.append(name, [user("kept"), user("zebracode")], user_id=owner)).ids
    await memory.append("noted", [user("kept")], user_id="keeper")
    if archived_in_the_copy:
        await work(*names, "noted")
    assert "zebracode" in text(await memory.context("noted"))
    restore = backup()

    await memory.rewind("rewound", before=ids["rewound"][1])
    await memory.delete_messages("pruned", ids["pruned"][1:])
    await memory.delete("deleted")
    await memory.delete_user("leaver")
    await memory.remove_note(note.id, user_id="keeper")
    assert b"zebracode" not in everything_stored(raw_redis, raw_mongo)
    restore()
    assert b"zebracode" in everything_stored(raw_redis, raw_mongo)

    await start_worker()
    await eventually(lambda: b"zebracode" not in everything_stored(raw_redis, raw_mongo))
    for name in (*names, "noted"):
        expected = [] if name in ("deleted", "of a user") else [user("kept")]
        assert (await memory.context(name)).messages == await transcript(memory, name) == expected


async def test_any_read_that_asks_mongodb_applies_an_erasure_without_a_worker(memory, work, backup):
    ids = (await memory.append("s", [user("kept"), user("zebracode")])).ids
    await work("s")
    await memory.context("s")
    restore = backup()
    await memory.rewind("s", before=ids[1])
    restore()
    assert await transcript(memory, "s") == (await memory.context("s")).messages == [user("kept")]


async def test_a_redis_replaced_during_a_sweep_keeps_its_older_mark(urls, backup, raw_redis, monkeypatch):
    stores = Stores(*urls)
    await catch_up(stores)
    older, restore = raw_redis.get(keys.SWEPT), backup()
    await eventually(lambda: _swept_past(stores, raw_redis, older))
    changed_since = stores.sessions.changed_since

    def interrupted(*arguments):
        restore()
        return changed_since(*arguments)

    monkeypatch.setattr(stores.sessions, "changed_since", interrupted)
    await catch_up(stores)
    await stores.close()
    assert raw_redis.get(keys.SWEPT) == older


async def _swept_past(stores, raw_redis, mark):
    await catch_up(stores)
    return raw_redis.get(keys.SWEPT) != mark


async def test_a_deleted_and_reused_id_shows_only_its_new_life(connect, start_worker, work, backup):
    memory = await connect(policy=Policy(strategy="window"))
    await memory.append("s", [user("first life")])
    await work("s")
    await memory.context("s")
    restore = backup()
    await memory.delete("s")
    await memory.append("s", [user("second life")])
    await work("s")
    restore()

    await memory.append("s", [user("after the restore")])
    await start_worker()
    await memory.flush("s")
    expected = [user("second life"), user("after the restore")]
    assert (await memory.context("s")).messages == await transcript(memory, "s") == expected


@pytest.mark.parametrize("was_swept", [False, True])
async def test_the_sweep_repeats_the_removal_of_a_users_note(memory, backup, raw_redis, raw_mongo, was_swept):
    note = await memory.add_note("Keeps a zebracode.", user_id="u")
    assert "zebracode" in text(await memory.context("s", user_id="u"))
    if was_swept:
        await catch_up(memory._stores)
    restore = backup()
    await memory.remove_note(note.id, user_id="u")
    restore()
    assert "zebracode" in text(await memory.context("s"))
    await catch_up(memory._stores)
    assert b"zebracode" not in everything_stored(raw_redis, raw_mongo)
    assert "zebracode" not in text(await memory.context("s"))
