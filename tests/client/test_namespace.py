"""The calls on a whole namespace: `users`, `usage` and `delete_namespace`."""

import asyncio
from datetime import UTC, date, datetime, timedelta

import pytest

from memory_store import InvalidInput, Policy, SyncMemory, Unavailable
from memory_store.names import session_ref, user_ref
from memory_store.storage.mongo.messages import Messages
from memory_store.storage.mongo.sessions import Sessions
from memory_store.storage.redis.sessions import Sessions as LiveSessions
from tests.support.chat import rounds, transcript, user
from tests.support.stores import everything_stored, mongo_commands, mongo_work

LOOKALIKES = ["shop", "shop2", "Shop", 'shop"', "sho", "shop:*", "{shop}", "$ne", "\ud800"]


async def used(memory):
    return sum(day.messages for day in await memory.usage())


async def listed(memory, limit=100):
    found, cursor = [], None
    while True:
        page = await memory.users(cursor=cursor, limit=limit)
        found += page.items
        assert len(page.items) == limit or page.next is None
        if (cursor := page.next) is None:
            return found


async def test_users_are_those_with_a_session_or_a_note_of_any_agent(memory):
    await memory.append("a", rounds(1), user_id="both")
    await memory.append("b", rounds(1), user_id="both", agent_id="coach")
    await memory.add_note("Shared.", user_id="both")
    await memory.add_note("The coach's.", user_id="both", agent_id="coach")
    await memory.add_note("Only a note.", user_id="noted")
    await memory.add_note("Only an agent's note.", user_id="private", agent_id="coach")
    await memory.append("c", rounds(1), user_id="talker")
    await memory.append("no owner", rounds(1))
    await memory.context("empty", user_id="only looked")
    note = await memory.add_note("Soon gone.", user_id="emptied")
    await memory.remove_note(note.id, user_id="emptied")
    await memory.append("d", rounds(1), user_id="erased")
    await memory.delete_user("erased")
    await memory.with_namespace("other").add_note("Elsewhere.", user_id="stranger")

    found = await listed(memory)
    assert [(each.user_id, each.sessions, each.notes, bool(each.active_at)) for each in found] == [
        ("both", 2, 2, True),
        ("noted", 0, 1, False),
        ("private", 0, 1, False),
        ("talker", 1, 0, True),
    ]
    for limit in (1, 2, 3, 4):
        assert await listed(memory, limit) == found


async def test_pages_hold_each_user_once_whatever_the_id(memory, monkeypatch):
    monkeypatch.setattr("memory_store.storage.mongo.versioned._INDEX_PAGE", 2)
    names = [*LOOKALIKES, "é", "银行", "\uffff", "😀", "a\0b", " "]
    for index, name in enumerate(names):
        for copy in range(index % 4):
            await memory.append(f"{index}.{copy}", [user("hi")], user_id=name)
        if index % 2 == 0:
            await memory.add_note("A note.", user_id=name)
    for limit in (1, 4):
        assert sorted(each.user_id for each in await listed(memory, limit)) == sorted(names)


async def test_bad_arguments_are_named(memory):
    for cursor in ("nonsense", "", "ff", "61", 7):
        with pytest.raises(InvalidInput, match="cursor"):
            await memory.users(cursor=cursor)
    with pytest.raises(InvalidInput, match="limit"):
        await memory.users(limit=0)
    for day in ("2026-01-01", datetime.now(UTC)):
        with pytest.raises(InvalidInput, match="since must be a date"):
            await memory.usage(since=day)
    with pytest.raises(InvalidInput, match="after until"):
        await memory.usage(since=date(2026, 2, 1), until=date(2026, 1, 1))


async def test_usage_is_by_namespace_and_day_of_the_append(memory, raw_redis):
    started = datetime.now(UTC).date()
    await memory.append("s", rounds(1), at=datetime(2020, 1, 1, tzinfo=UTC))
    await memory.append("s", [user("more")])
    await memory.with_namespace("other").append("s", rounds(5))
    (pending,) = raw_redis.keys(f"*{session_ref('default', 's').key}:pending")
    first, second = raw_redis.lrange(pending, 0, -1)
    received = int(second[:16])  # the days count from this, since midnight may pass meanwhile
    raw_redis.execute_command("LSET", pending, 0, b"%016d" % (received - 86_400 * 10**6) + first[16:])
    today = datetime.fromtimestamp(received // 10**6, UTC).date()
    assert started <= today <= datetime.now(UTC).date()

    yesterday, days = today - timedelta(1), await memory.usage()
    assert [(each.day, each.messages, each.llm_calls) for each in days] == [(yesterday, 2, 0), (today, 1, 0)]
    assert await memory.usage(since=today) == days[1:]
    assert await memory.usage(since=yesterday, until=yesterday) == days[:1]
    assert await memory.with_namespace("unused").usage() == []


async def test_no_erasure_lowers_usage_and_no_copy_raises_it(memory):
    ids = (await memory.append("s", rounds(3), user_id="u")).ids
    await memory.fork("s", "copy")
    await memory.delete_messages("s", ids[:1])
    await memory.rewind("s", before=ids[4])
    await memory.append("never archived", rounds(1))
    await memory.delete("never archived")
    await memory.append("nor this", rounds(1), user_id="u")
    await memory.delete_user("u")
    assert await used(memory) == 10


async def test_a_retry_is_counted_once_even_after_redis_is_wiped(memory, raw_redis):
    for _ in range(3):
        for _ in range(2):
            await memory.append("s", rounds(2), idempotency_key="k")
        assert await used(memory) == 4
        raw_redis.flushall()
    await memory.context("s")
    assert await used(memory) == 4


@pytest.mark.parametrize(("store", "step"), [(Sessions, "advance"), (LiveSessions, "acknowledge")])
async def test_archiving_that_failed_halfway_counts_once(memory, monkeypatch, store, step):
    async def fail(*_):
        raise Unavailable("cut off")

    for expected in (4, 8):
        await memory.append("s", rounds(2))
        with monkeypatch.context() as patch:
            patch.setattr(store, step, fail)
            with pytest.raises(Unavailable, match="cut off"):
                await memory.usage()
        assert await used(memory) == expected


@pytest.mark.system
async def test_racing_archivers_and_deletions_count_each_message_once(memory, start_worker):
    workers = [await start_worker(), await start_worker()]

    async def talk(number):
        for turn in range(6):
            await memory.append(f"s{number}", rounds(1))
            await (memory.delete(f"s{number}") if turn % 3 == 2 else memory.sessions())

    await asyncio.gather(*map(talk, range(6)))
    for worker in workers:
        worker.stop()
    await asyncio.gather(*(worker.stopped() for worker in workers))
    assert await used(memory) == 72


async def fill(memory, word):
    """Every kind of thing that a namespace can hold, each with the word in its ids and its text."""
    said = [user(f"My name is {word}. I live in {word}."), *rounds(15)]
    await memory.append(f"{word}-long", said, user_id=f"{word}-u", idempotency_key="k")
    await memory.append(f"{word}-agent", said[:1], user_id=f"{word}-u", agent_id=f"{word}-a")
    for name in ("long", "agent"):
        await memory.flush(f"{word}-{name}", until="profiled")
    await memory.fork(f"{word}-long", f"{word}-fork")
    await memory.pin(f"{word}-pinned", word)
    await memory.context(f"{word}-empty", user_id=f"{word}-u")
    await memory.add_note(word, user_id=f"{word}-noted")
    await memory.add_note(word, user_id=f"{word}-private", agent_id=f"{word}-a")
    assert await memory.search(word, user_id=f"{word}-u")


@pytest.mark.system
@pytest.mark.parametrize("damage", [{}, {"record": "Zanzibar"}], ids=["sound", "a damaged user"])
async def test_a_namespace_goes_whole(connect, start_worker, raw_redis, raw_mongo, damage):
    memory, worker = await connect(namespace="Zanzibar", policy=Policy(max_tokens=600)), await start_worker()
    await fill(memory, "Zanzibar")
    await worker.stopped()
    assert raw_mongo.segments.count_documents({})
    raw_redis.delete(*raw_redis.keys(f"*{session_ref('Zanzibar', 'Zanzibar-agent').key}:*"))
    await memory.append("Zanzibar-agent", [user("Zanzibar, refused")], user_id="Zanzibar-intruder")
    await memory.append("Zanzibar-new", [user("Zanzibar")], idempotency_key="k")
    await memory.append("Zanzibar-damaged", [user("Zanzibar")])
    (state,) = raw_redis.keys(f"*{session_ref('Zanzibar', 'Zanzibar-damaged').key}:state")
    raw_redis.set(state, "Zanzibar")
    raw_mongo.users.update_one({"_id": user_ref("Zanzibar", "Zanzibar-u").key}, {"$set": damage})

    await memory.delete_namespace()
    assert b"Zanzibar" not in everything_stored(raw_redis, raw_mongo)
    upkeep = (b"swept", b"listed", b"closed")
    assert [key for key in raw_redis.keys() if not key.endswith(upkeep) and b":turn:" not in key] == []  # noqa: SIM118
    assert [raw_mongo[name].count_documents({}) for name in ("messages", "segments", "refused", "usage")] == [
        0
    ] * 4
    assert not memory._searcher.cache.bytes
    assert (await listed(memory), (await memory.sessions()).items, await memory.usage()) == ([], [], [])
    assert await memory.search("Zanzibar", user_id="Zanzibar-u") == []
    await memory.append("Zanzibar-long", [user("anew")], user_id="someone else", idempotency_key="k")
    assert (await memory.context("Zanzibar-long")).messages == [user("anew")]


@pytest.mark.system
async def test_no_other_namespace_loses_anything_whatever_its_name(memory):
    tenants = [memory.with_namespace(name) for name in LOOKALIKES]
    for tenant in tenants:
        await tenant.append("archived", rounds(1), user_id="u")
        await tenant.add_note("A note.", user_id="noted")
        await tenant.sessions()
        await tenant.append("waiting", rounds(1), user_id="u")
    for tenant in tenants:
        assert [await transcript(tenant, name) for name in ("archived", "waiting")] == [rounds(1)] * 2
        assert ([each.user_id for each in await listed(tenant)], await used(tenant)) == (["noted", "u"], 4)
        await tenant.delete_namespace()
        assert (await listed(tenant), await transcript(tenant, "waiting")) == ([], [])


async def test_a_second_call_finishes_one_that_failed(connect, monkeypatch, raw_redis, raw_mongo):
    memory = await connect(namespace="Zanzibar")
    monkeypatch.setattr("memory_store.erasure.offboard._BATCH", 2)
    for number in range(5):
        await memory.append(f"s{number}", [user("Zanzibar")], user_id=f"u{number}" if number % 2 else None)
        await memory.add_note("Zanzibar", user_id=f"u{number}")

    async def fail(*_):
        raise Unavailable("cut off")

    with monkeypatch.context() as patch:
        patch.setattr(Messages, "remove", fail)
        with pytest.raises(Unavailable):
            await memory.delete_namespace()
    await memory.delete_namespace()
    assert b"Zanzibar" not in everything_stored(raw_redis, raw_mongo)


async def test_an_append_during_a_users_deletion_starts_the_session_anew(memory, monkeypatch):
    for name in "ab":
        await memory.append(name, rounds(1), user_id="u")
    save_all, pinned = Sessions.save_all, []

    async def racing(self, changed):
        if not pinned:
            pinned.append(await memory.pin("b", "It costs the deletion its first try."))
            await memory.append("a", [user("later")], user_id="u")
        await save_all(self, changed)

    monkeypatch.setattr(Sessions, "save_all", racing)
    await memory.delete_user("u")
    context = await memory.context("a")
    assert (context.messages, await memory.pins("b"), await transcript(memory, "b")) == (
        [user("later")],
        {},
        [],
    )
    await memory.append("a", [user("next")], if_version=context.version)


@pytest.mark.system
async def test_hundreds_of_sessions_go_in_batches_and_no_call_reads_another_namespace(memory, raw_mongo):
    for number in range(400):
        await memory.append(f"s{number}", [user("Zanzibar")], user_id="u", idempotency_key="k")
    assert (await listed(memory))[0].sessions == 400

    small = memory.with_namespace("small")
    await small.append("s", rounds(1), user_id="u")
    before = mongo_work(raw_mongo)
    await small.users(), await small.usage(), await small.delete_namespace()
    assert (mongo_work(raw_mongo) - before)["documents"] < 50

    before, sent = mongo_work(raw_mongo), mongo_commands(raw_mongo)
    await memory.delete_user("u")
    assert (mongo_commands(raw_mongo) - sent).total() < 60
    assert (mongo_work(raw_mongo) - before)["operations"] < 450  # each statement of a bulk write counts
    assert (raw_mongo.messages.count_documents({}), (await memory.context("s399")).messages) == (0, [])


def test_the_blocking_client_has_them_too(urls):
    with SyncMemory(*urls) as memory:
        memory.append("s", rounds(1), user_id="u")
        assert (memory.users().items[0].user_id, memory.usage()[0].messages) == ("u", 2)
        memory.delete_namespace()
        assert memory.users().items == []
