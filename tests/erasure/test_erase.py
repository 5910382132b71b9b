"""Promise 8, as far as the transcript and the window go."""

import pytest

from memory_store import Conflict, Forbidden, InvalidInput, Policy, Unavailable
from tests.support.chat import (
    assert_sound,
    assistant,
    call,
    entries,
    eventually,
    result,
    rounds,
    system,
    transcript,
    user,
)
from tests.support.stores import everything_stored, mongo_work


@pytest.fixture(params=["archived", "unarchived"])
async def archiver(request, start_worker):
    """Erasing works the same whether or not a worker got there first."""
    return await start_worker() if request.param == "archived" else None


@pytest.fixture
def settle(memory, archiver):
    async def settle(session_id):
        if archiver:
            await memory.flush(session_id, until="summarized")

    return settle


async def test_rewind_erases_a_message_and_all_after_it(memory, settle, raw_redis, raw_mongo):
    await memory.append("s", rounds(1))
    appended = await memory.append("s", [user("kept"), assistant("zebracode"), user("zebracode too")])
    await settle("s")
    await memory.rewind("s", before=appended.ids[1])
    assert b"zebracode" not in everything_stored(raw_redis, raw_mongo)

    await memory.append("s", [assistant("again")])
    context = await memory.context("s")
    assert context.messages == await transcript(memory, "s") == [*rounds(1), user("kept"), assistant("again")]
    assert_sound(context, [1, 2, 3, 6])


async def test_a_repeated_rewind_leaves_newer_messages(memory, settle):
    appended = await memory.append("s", rounds(1))
    await settle("s")
    await memory.rewind("s", before=appended.ids[1])
    await memory.append("s", [assistant("again")])
    await memory.rewind("s", before=appended.ids[1])
    assert (await transcript(memory, "s"))[-1] == assistant("again")


async def test_a_rewind_can_start_at_a_deleted_message_and_be_repeated(memory, settle):
    appended = await memory.append("s", rounds(2))
    await settle("s")
    await memory.delete_messages("s", appended.ids[1:3])
    await memory.rewind("s", before=appended.ids[2])
    await memory.append("s", [assistant("again")])
    await memory.rewind("s", before=appended.ids[2])
    assert await transcript(memory, "s") == [rounds(2)[0], assistant("again")]
    await memory.rewind("s", before=appended.ids[1])
    assert await transcript(memory, "s") == rounds(2)[:1]


async def test_deleting_a_call_or_a_result_leaves_a_sendable_context(memory, settle):
    messages = [user("go"), call("a"), result("a", "one"), call("b"), result("b", "two"), assistant("done")]
    ids = (await memory.append("s", messages)).ids
    await settle("s")
    await memory.delete_messages("s", [ids[1], ids[4]])
    context = await memory.context("s")
    assert_sound(context, [1, 3, 4, 6])
    assert context.coverage.omitted == [(3, 3)]


async def test_deleting_the_opening_message_removes_the_stored_instructions(memory, settle):
    ids = (await memory.append("s", [system("zebracode"), *rounds(1)])).ids
    await settle("s")
    await memory.delete_messages("s", ids[:1])
    assert await memory.pins("s") == {}
    assert (await memory.context("s")).messages == rounds(1)


async def test_an_unknown_id_erases_nothing(memory):
    ids = (await memory.append("s", rounds(1))).ids
    with pytest.raises(InvalidInput, match="no message with id 'nope'"):
        await memory.delete_messages("s", [ids[0], "nope"])
    assert await transcript(memory, "s") == rounds(1)


async def test_a_late_writer_is_refused(memory, settle, raw_redis):
    ids = (await memory.append("s", rounds(2))).ids
    await settle("s")
    version = (await memory.context("s")).version
    await memory.append("s", [user("in time")], if_version=version)
    await memory.rewind("s", before=ids[2])
    raw_redis.flushall()
    with pytest.raises(Conflict):
        await memory.append("s", [assistant("late")], if_version=version)

    version = (await memory.context("s")).version
    await memory.append("s", [user("in time")], if_version=version)
    await memory.delete("s")
    with pytest.raises(Conflict):
        await memory.append("s", [assistant("late")], if_version=version)
    assert await transcript(memory, "s") == []


@pytest.mark.parametrize("how", ["rewind", "delete"])
async def test_a_retry_brings_back_no_deleted_message_until_its_key_is_freed(memory, settle, how):
    first = await memory.append("s", [user("hi")])
    secret = await memory.append("s", [user("my card")], idempotency_key="k")
    await settle("s")
    await memory.delete_messages("s", secret.ids)
    assert (await memory.append("s", [user("my card")], idempotency_key="k")).duplicate
    assert await transcript(memory, "s") == [user("hi")]
    await (memory.rewind("s", before=first.ids[0]) if how == "rewind" else memory.delete("s"))
    assert not (await memory.append("s", [user("other")], idempotency_key="k")).duplicate


@pytest.mark.parametrize("restored_first", [False, True])
async def test_a_retry_brings_back_no_deleted_message_after_redis_forgets_the_key(
    memory, worker, raw_redis, raw_mongo, restored_first
):
    sent = [user("zebracode"), assistant("ok")]
    appended = await memory.append("s", sent, idempotency_key="k")
    await memory.delete_messages("s", appended.ids[:1])
    raw_redis.flushdb()
    if restored_first:
        await memory.context("s")
    await memory.append("s", sent, idempotency_key="k")
    await memory.flush("s", until="summarized")
    assert await transcript(memory, "s") == (await memory.context("s")).messages == sent[1:]
    assert b"zebracode" not in everything_stored(raw_redis, raw_mongo)


async def test_a_rewind_past_a_deleted_message_lets_it_be_sent_again(memory, worker):
    appended = await memory.append("s", rounds(1), idempotency_key="k")
    await memory.delete_messages("s", appended.ids[1:])
    await memory.rewind("s", before=appended.ids[0])
    await memory.append("s", rounds(1), idempotency_key="k")
    await memory.flush("s")
    assert await transcript(memory, "s") == rounds(1)


@pytest.mark.parametrize("how", ["rewind", "delete"])
async def test_erasing_frees_the_idempotency_key(memory, settle, start_worker, how):
    first = await memory.append("s", rounds(1), idempotency_key="k")
    await settle("s")
    await (memory.rewind("s", before=first.ids[0]) if how == "rewind" else memory.delete("s"))
    assert not (await memory.append("s", rounds(1), idempotency_key="k")).duplicate
    await start_worker()
    await memory.flush("s")
    assert await transcript(memory, "s") == (await memory.context("s")).messages == rounds(1)


async def test_a_deleted_session_leaves_nothing_and_its_id_starts_anew(memory, settle, raw_redis, raw_mongo):
    await memory.append("zebra-session", [user("zebracode")], user_id="zebra-user", idempotency_key="k")
    await memory.pin("zebra-session", "zebra pin")
    await memory.add_note("zebra note", session_id="zebra-session")
    await settle("zebra-session")
    with pytest.raises(Forbidden):
        await memory.delete("zebra-session", user_id="other")
    await memory.delete("zebra-session")
    assert b"zebra" not in everything_stored(raw_redis, raw_mongo)
    assert raw_redis.keys("memory:s:*") == []
    assert (await memory.sessions()).items == []

    await memory.append("zebra-session", [user("new")], user_id="other")
    assert [(e.seq, e.message) for e in await entries(memory, "zebra-session")] == [(1, user("new"))]
    assert [info.user_id for info in (await memory.sessions()).items] == ["other"]


async def test_delete_user_erases_their_sessions_and_notes_only(
    memory, archiver, settle, raw_redis, raw_mongo
):
    await memory.add_note("zebra note", user_id="zebra-user")
    await memory.append("a", [user("zebracode")], user_id="zebra-user")
    await settle("a")
    if archiver:  # or it might store "b" just after the erasure, and take it out only a moment later
        await archiver.stopped()
    await memory.append("b", [user("zebracode")], user_id="zebra-user")
    assert "zebra note" in (await memory.context("only read", user_id="zebra-user")).summary
    await memory.append("c", [user("kept")], user_id="other")
    await memory.delete_user("zebra-user")
    assert b"zebra" not in everything_stored(raw_redis, raw_mongo)
    assert [info.session_id for info in (await memory.sessions()).items] == ["c"]


async def test_retention_deletes_an_idle_session(connect, worker, raw_mongo):
    memory = await connect(policy=Policy(retention=0.5))
    await memory.configure("kept", Policy(retention=3600))
    for name in ("gone", "kept"):
        await memory.append(name, rounds(1))
        await memory.flush(name)
    await eventually(lambda: raw_mongo.messages.count_documents({}) == 2)
    assert await transcript(memory, "gone") == []
    assert await transcript(memory, "kept") == rounds(1)


async def test_repeating_delete_user_finishes_a_session_that_it_left_halfway(
    memory, start_worker, monkeypatch, raw_redis, raw_mongo
):
    worker = await start_worker()
    await memory.append("s", [user("my secret")], user_id="u")
    await memory.flush("s")
    await worker.stopped()

    async def redis_is_away(stores, key):
        raise Unavailable("Redis is unavailable")

    with monkeypatch.context() as patch:
        patch.setattr("memory_store.erasure.offboard.discard_deleted", redis_is_away)
        with pytest.raises(Unavailable):
            await memory.delete_user("u")
    await memory.delete_user("u")
    assert b"my secret" not in everything_stored(raw_redis, raw_mongo)


@pytest.mark.parametrize("deleted", [1, 2], ids=["a part of the append", "all of it"])
@pytest.mark.parametrize(
    "retried", ["first", "after a read", "during a rebuild", "after Redis lost its list"]
)
async def test_a_retry_whose_key_is_forgotten_shows_no_deleted_text(
    memory, raw_redis, monkeypatch, deleted, retried
):
    messages = [user("zebracode"), assistant("noted")]
    await memory.append("s", rounds(1))
    ids = (await memory.append("s", messages, idempotency_key="k")).ids
    await memory.delete_messages("s", ids[:deleted])
    raw_redis.flushall()

    async def retry():
        assert (await memory.append("s", messages, idempotency_key="k")).ids == ids

    async def rebuild_after_the_retry(*arguments):
        monkeypatch.undo()
        await retry()
        return await memory._stores.live.rebuild(*arguments)

    if retried == "during a rebuild":
        monkeypatch.setattr(memory._stores.live, "rebuild", rebuild_after_the_retry)
    if retried != "first":
        await memory.context("s")
    if retried == "after Redis lost its list":  # of deleted ids, as an eviction does
        raw_redis.delete(*raw_redis.keys("*:recent"))
    if retried != "during a rebuild":
        await retry()
    if retried != "after Redis lost its list":
        assert user("zebracode") not in (await memory.context("s")).messages
    assert await memory.search("zebracode", session_id="s") == []
    assert await transcript(memory, "s") == [*rounds(1), *messages[deleted:]]


async def test_a_rewind_past_a_deleted_message_lets_its_retry_in_again(memory):
    first = await memory.append("s", rounds(1))
    appended = await memory.append("s", [user("again")], idempotency_key="k")
    await memory.delete_messages("s", appended.ids)
    await memory.rewind("s", before=first.ids[1])
    assert not (await memory.append("s", [user("again")], idempotency_key="k")).duplicate
    assert await transcript(memory, "s") == [rounds(1)[0], user("again")]


@pytest.mark.system
async def test_deleting_scattered_messages_takes_no_operation_for_each(memory, raw_redis, raw_mongo):
    ids = []
    for start in range(0, 6000, 1000):
        messages = [user(f"{'kept' if n % 2 else 'zebracode'} {n}") for n in range(start, start + 1000)]
        ids += (await memory.append("s", messages, idempotency_key=str(start))).ids
    await memory.sessions()  # which archives them
    before = mongo_work(raw_mongo)
    await memory.delete_messages("s", ids[::2])
    work = mongo_work(raw_mongo) - before
    assert work["operations"] < 60
    assert work["documents"] < 9 * 3000
    assert b"zebracode" not in everything_stored(raw_redis, raw_mongo)
    assert_sound(await memory.context("s"), range(2, 6001, 2))
    assert (await memory.stats("s")).messages == 3000
