"""A program of an older release that meets a newer record refuses it, and damages nothing."""

import pytest

from memory_store import Policy
from tests.support.chat import rounds, transcript, user
from tests.system.upgrade.release import CURRENT
from tests.system.upgrade.released_data import POLICY


def calls(old, ids):
    return {
        "history": lambda: old.history("s"),
        "pin": lambda: old.pin("s", "Gold plan."),
        "configure": lambda: old.configure("s", Policy(max_tokens=900)),
        "rewind": lambda: old.rewind("s", before=ids[1]),
        "delete_messages": lambda: old.delete_messages("s", ids[:1]),
        "delete": lambda: old.delete("s"),
        "notes": lambda: old.notes(user_id="ana"),
        "add_note": lambda: old.add_note("Likes tea.", user_id="ana"),
    }


def documents(raw_mongo):
    return [list(raw_mongo[name].find()) for name in ("sessions", "users", "messages", "segments")]


def session_keys(raw_redis):
    return {key: raw_redis.dump(key) for key in raw_redis.keys("memory:s:*")}


async def assert_refused(call):
    with pytest.raises(Exception, match="upgrade memory-store"):
        await call()


async def test_a_backend_refuses_each_call(released, connect, start_worker, raw_redis, raw_mongo):
    new, old = await connect(policy=POLICY), await released.connect(policy=POLICY)
    ids = (await new.append("s", [user("I live in Paris."), *rounds(2)], user_id="ana")).ids
    await new.add_note("Prefers email.", user_id="ana")
    worker = await start_worker()
    await new.flush("s", until="profiled")
    await worker.stopped()
    await new.append("s", rounds(1, start=2))

    before = session_keys(raw_redis), documents(raw_mongo)
    for call in (lambda: old.append("s", rounds(1)), lambda: old.context("s"), *calls(old, ids).values()):
        await assert_refused(call)
    assert (session_keys(raw_redis), documents(raw_mongo)) == before

    await new.sessions()  # archives without a worker
    raw_redis.flushall()  # now only MongoDB can tell it
    before = documents(raw_mongo)
    for call in calls(old, ids).values():
        await assert_refused(call)
    assert documents(raw_mongo) == before
    assert await transcript(new, "s") == [user("I live in Paris."), *rounds(3)]


async def test_a_worker_leaves_new_appends_for_a_current_one(released, memory, start_worker, raw_mongo):
    await memory.append("s", rounds(2))
    old = await released.connect()
    await released.start_worker()
    await old.append("its own", rounds(1))
    await old.flush("its own")  # it was due later, so the worker has tried the other session too
    await released.stop_worker()
    assert raw_mongo.messages.count_documents({}) == 2

    await start_worker()
    await memory.flush("s")
    assert await transcript(memory, "s") == rounds(2)


async def test_an_append_that_an_old_backend_makes_to_an_expired_session_is_kept(
    released, memory, worker, raw_redis
):
    """Redis holds nothing by which the old backend could know that the session is newer."""
    await memory.append("s", rounds(1))
    await memory.flush("s")
    await worker.stopped()
    raw_redis.flushall()
    await (await released.connect()).append("s", rounds(1, start=1))
    assert (await memory.context("s")).messages == await transcript(memory, "s") == rounds(2)


async def test_a_new_export_is_refused(release, memory, urls, tmp_path):
    await memory.append("s", rounds(1))
    (tmp_path / "new.jsonl").write_text(await CURRENT.command(urls, "export"), encoding="utf-8")
    with pytest.raises(AssertionError, match="export format 3"):
        await release.command(urls, "import", tmp_path / "new.jsonl", "--namespace", "copy")
