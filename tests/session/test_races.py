"""Many calls on one session at once, and calls that are cancelled midway."""

import asyncio

import pytest

from memory_store.session.archive import archive, drain_all, repair
from memory_store.storage.mongo.sessions import Sessions as StoredSessions
from memory_store.storage.redis.batch import rows_of
from memory_store.storage.redis.sessions import Sessions as LiveSessions
from tests.support.chat import rounds, text, transcript, user
from tests.support.faults import key_of

FACTS = [f"Fact {index:03d}." for index in range(100)]


@pytest.fixture
async def clients(connect):
    clients = [await connect(), await connect()]
    await clients[0].append("s", rounds(1), user_id="u")
    return clients * 50


@pytest.mark.system
async def test_100_pins_at_once_all_succeed_and_show(clients):
    async def pin(memory, fact):
        await memory.pin("s", fact)
        assert fact in text(await memory.context("s"))

    await asyncio.gather(*map(pin, clients, FACTS))
    assert sorted((await clients[0].pins("s")).values()) == FACTS


@pytest.mark.system
@pytest.mark.parametrize("record", [{"session_id": "s"}, {"user_id": "u"}], ids=["session", "user"])
async def test_100_notes_at_once_are_stored_once_each(clients, record):
    memory = clients[0]
    await memory.context("s")
    notes = await asyncio.gather(
        *(each.add_note(fact, **record) for each, fact in zip(clients, FACTS, strict=True))
    )
    assert await memory.add_note(FACTS[7], **record) == notes[7]
    assert sorted(note.text for note in await memory.notes(**record)) == FACTS
    assert text(await memory.context("s")).count("Fact ") == 100


async def test_the_same_erasure_many_times_at_once_leaves_appends_accepted(memory):
    ids = (await memory.append("s", rounds(10))).ids
    await asyncio.gather(*(memory.delete_messages("s", [name]) for name in ids[:10] * 3))
    context = await memory.context("s")
    assert context.messages == rounds(5, start=5)
    await memory.append("s", [user("next")], if_version=context.version)


async def test_a_backend_that_archives_after_a_worker_keeps_its_time_to_expire(memory, raw_redis):
    await memory.append("s", rounds(1))
    await archive(memory._stores, [key_of("s")], ttl=600)
    await drain_all(memory._stores, [key_of("s")])
    (state,) = raw_redis.keys(f"*{key_of('s')}:state")
    assert 0 < raw_redis.ttl(state) <= 600


async def test_a_repair_beside_an_insert_keeps_the_order(memory, monkeypatch):
    """MongoDB may pass over an id before its message is stored, and then find a later message."""
    ids = (await memory.append("s", rounds(3))).ids
    stores, key = memory._stores, key_of("s")
    await memory.context("s", user_id="u")
    rows = rows_of((await stores.live.pending(key)).batches, 0)
    doc = await stores.sessions.get(key)
    await stores.messages.insert([(doc, rows[:1])])
    places = stores.messages.places

    async def beside_an_insert(doc, names):
        monkeypatch.undo()
        early = await places(doc, names[:3])
        await stores.messages.insert([(doc, rows[1:])])
        return early | await places(doc, names[3:])

    monkeypatch.setattr(stores.messages, "places", beside_an_insert)
    await repair(stores, key)
    assert (await stores.live.state(key)).last == len(ids)
    assert (await memory.context("s")).messages == rounds(3)


@pytest.mark.parametrize("erasure", ["rewind", "delete"])
@pytest.mark.parametrize(
    ("store", "step", "hangs"),
    [
        (LiveSessions, "begin_erasure", False),
        (StoredSessions, "save", False),
        (StoredSessions, "save", True),
    ],
    ids=["fenced", "journaled", "mongodb hangs"],
)
async def test_a_cancelled_erasure_leaves_a_fresh_version_good(
    memory, monkeypatch, erasure, store, step, hangs
):
    ids = (await memory.append("s", rounds(2))).ids
    await memory.context("s")
    original = getattr(store, step)

    async def cancelling(*arguments):
        result = None if hangs else await original(*arguments)
        call.cancel()
        await asyncio.sleep(0)  # the call begins its first wait, and only that one is meant to run out
        patch.setattr("memory_store.erasure.fence._GRACE", 30)
        await asyncio.sleep(600 if hangs else 0)
        return result

    with monkeypatch.context() as patch:
        patch.setattr(store, step, cancelling)
        patch.setattr("memory_store.erasure.fence._GRACE", 0.5 if hangs else 30)
        call = asyncio.create_task(
            memory.rewind("s", before=ids[2]) if erasure == "rewind" else memory.delete("s")
        )
        with pytest.raises(asyncio.CancelledError):
            await call
    await memory.append("s", [user("next")], if_version=(await memory.context("s")).version)
    kept = rounds(2 if hangs else 1 if erasure == "rewind" else 0)
    assert await transcript(memory, "s") == [*kept, user("next")]
