"""Changing a user's notes costs the same however many of their sessions Redis holds, and reaches them all."""

import asyncio
from itertools import product

import pytest

from memory_store.errors import Unavailable
from memory_store.session import read
from memory_store.session.archive import drain
from memory_store.storage.redis import users
from tests.notes.helpers import say
from tests.support.chat import assistant, eventually, text, user
from tests.support.costs import metered
from tests.support.faults import key_of
from tests.support.stores import everything_stored

FEW, MANY = 3, 9


@pytest.fixture(autouse=True)
def two_are_recent(monkeypatch):
    monkeypatch.setattr(users, "_LISTED", 2)


@pytest.fixture
async def seed(memory, start_worker):
    """`await seed(3, 9)` makes users 3 and 9, with that many sessions that show a note from a further one.

    Sessions 0 and 1 are the last used.
    """

    async def seed(*sizes):
        worker = await start_worker()

        async def chat(name, size, archive=memory.flush):
            await memory.append(name, [user("Hello."), assistant("Hi.")], user_id=size)
            await archive(name)
            assert "peanuts" in text(await memory.context(name))

        for size in map(str, sizes):
            await memory.append(f"{size} fact", [user("I am allergic to peanuts.")], user_id=size)
            await memory.flush(f"{size} fact", until="profiled")
            await asyncio.gather(*(chat(f"{size} {number}", size) for number in range(int(size))))
        await worker.stopped()  # each time that it looks at a session, that one becomes the last used
        for size, number in product(map(str, sizes), range(2)):
            await chat(f"{size} {number}", size, lambda name: drain(memory._stores, key_of(name)))

    return seed


async def change(memory, call, size):
    fact, owner = f"{size} fact", {"user_id": str(size)}
    (entry,), (note, *_) = (await memory.history(fact)).items, await memory.notes(**owner)
    return {
        "delete": lambda: memory.delete(fact),
        "delete_messages": lambda: memory.delete_messages(fact, [entry.id]),
        "remove_note": lambda: memory.remove_note(note.id, **owner),
        "forget": lambda: memory.forget("peanuts", **owner),
        "add_note": lambda: memory.add_note("Prefers tea.", **owner),
    }[call]


@pytest.mark.system
@pytest.mark.parametrize("call", ["delete_messages", "remove_note", "forget", "add_note"])
async def test_each_change_is_flat_and_reaches_every_session(
    memory, connect, seed, raw_redis, raw_mongo, call
):
    await check_flat(memory, await connect(), seed, (raw_redis, raw_mongo), call)


async def test_a_deletion_is_flat_and_reaches_every_session(memory, connect, seed, raw_redis, raw_mongo):
    await check_flat(memory, await connect(), seed, (raw_redis, raw_mongo), "delete")


async def check_flat(memory, other, seed, stores, call):
    await seed(FEW, MANY)
    costs = []
    for size in (FEW, MANY):
        make = await change(memory, call, size)
        with metered(*stores) as cost:
            await make()
        costs.append(cost)
    # Less than one more for each further session: a script's first run, for one, takes extra commands.
    assert costs[1].mongo - costs[0].mongo < MANY - FEW
    if len(memory._stores.redis.shards) == 1:  # in a cluster, each shard with a session has stamps
        assert costs[1].redis - costs[0].redis < MANY - FEW
    if call not in ("remove_note", "forget"):  # these look for copies in each session
        assert costs[1].documents - costs[0].documents < MANY - FEW

    for number in range(MANY):
        shown = text(await other.context(f"{MANY} {number}"))
        assert ("Prefers tea" in shown, "peanuts" in shown) == (call == "add_note",) * 2
    with metered(*stores) as cost:
        await other.context(f"{MANY} 5")
        await memory.context(f"{MANY} 6", user_id=str(MANY))
    assert (cost.redis, cost.mongo) == (2, 0)


async def test_an_erased_note_stays_hidden_without_mongodb_and_a_worker_takes_it_out_of_redis(
    memory, seed, start_worker, raw_redis, raw_mongo, monkeypatch
):
    async def down(*_):
        raise Unavailable("MongoDB is down")

    await seed(4)
    await memory.delete("4 fact")
    assert b"peanuts" in everything_stored(raw_redis, raw_mongo), "the call has reached every session"
    monkeypatch.setattr(read, "rebuild_for", down)
    for is_stripped in (False, True):
        if is_stripped:
            await start_worker()
            await eventually(lambda: b"peanuts" not in everything_stored(raw_redis, raw_mongo))
        context = await memory.context("4 3")
        assert (context.messages, context.degraded) == (
            [user("Hello."), assistant("Hi.")],
            ["mongodb_unavailable"],
        )


@pytest.mark.system
@pytest.mark.parametrize("lost", [None, "*", "memory:*u:*[0-9a-f]", "memory:*u:*:sessions"])
async def test_erasures_at_once_each_hold_when_they_return(memory, connect, start_worker, raw_redis, lost):
    other, worker, facts = (
        await connect(),
        await start_worker(),
        {"peanuts", "shellfish", "penicillin", "latex"},
    )
    appended = {}
    for fact in facts:
        who = {"speaker_id" if fact == "penicillin" else "user_id": "u"}
        appended[fact] = await say(memory, [user(f"I am allergic to {fact}.")], fact, "profiled", **who)
    for session in "abc":
        await say(memory, [user("Hello."), assistant("Hi.")], session, "profiled", user_id="u")
    await worker.stopped()

    async def shown():
        queries = (None, f"Am I allergic to {' or '.join(facts)}?")
        calls = product(("a", "b", "c", "empty"), ("u", None), queries)
        texts = [text(await other.context(name, user_id=who, query=query)) for name, who, query in calls]
        return {fact for fact in facts if fact in str(texts)}

    async def erase(fact, call):
        await call
        assert fact not in await shown()

    assert await shown() == facts
    for node in getattr(raw_redis, "_nodes", [raw_redis]) if lost else ():
        for name in node.keys(lost):
            node.delete(name)
    await asyncio.gather(
        erase("peanuts", memory.delete("peanuts")),
        erase("shellfish", memory.delete_messages("shellfish", appended["shellfish"].ids)),
        erase("penicillin", memory.delete("penicillin")),
        erase("latex", memory.forget("latex", user_id="u")),
    )


async def test_lost_stamps_count_as_a_removal(memory, raw_redis):
    note = await memory.add_note("Prefers tea.", user_id="u")
    await memory.append("s", [user("Hello.")], user_id="u")
    assert "tea" in text(await memory.context("s"))
    shard = memory._stores.redis.shard(memory._caller("s", None, None).ref.key)
    assert await shard.call("DEL", [name.decode() for name in raw_redis.keys("memory:u:*")]) == 2
    await memory.remove_note(note.id, user_id="u")
    assert "tea" not in text(await memory.context("s"))
