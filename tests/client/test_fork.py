"""A fork is an independent copy, and costs nothing twice."""

import pytest

from memory_store import Conflict, Forbidden, InvalidInput, Policy
from tests.support.chat import eventually, rounds, text, transcript, user
from tests.support.stores import everything_stored

LEEDS, TESCO = user("I live in Leeds."), user("I work at Tesco.")


@pytest.fixture
async def small(connect):
    return await connect(policy=Policy(max_tokens=1000))


@pytest.mark.system
async def test_it_has_the_same_context_and_is_neither_summarized_nor_read_again(small, memory, worker):
    ids = (await small.append("s", [LEEDS, *rounds(60), TESCO], user_id="u", agent_id="a")).ids
    await small.pin("s", "Be brief.")
    await small.delete_messages("s", [ids[5]])
    await small.flush("s", until="profiled")
    notes = await small.notes(user_id="u", agent_id="a")

    await memory.fork("s", "copy")
    source, copy = await memory.context("s"), await memory.context("copy")
    assert source.summary
    assert (copy.messages, copy.coverage, copy.budget) == (source.messages, source.coverage, 1000)
    assert await memory.history("copy", limit=500) == await memory.history("s", limit=500)
    await memory.flush("copy", until="profiled")
    stats = await memory.stats("copy")
    assert (stats.user_id, stats.agent_id, stats.summarizer_input_tokens) == ("u", "a", 0)
    assert await small.notes(user_id="u", agent_id="a") == notes


@pytest.mark.system
async def test_before_a_folded_message_it_knows_nothing_of_what_followed(small, worker):
    ids = (await small.append("s", [LEEDS, *rounds(30), TESCO, *rounds(60)], user_id="u")).ids
    await small.flush("s", until="profiled")
    await small.fork("s", "copy", before=ids[61])
    for _ in range(2):
        shown = text(await small.context("copy"))
        assert ("Leeds" in shown, "Tesco" in shown) == (True, False)
        await small.flush("copy", until="summarized")
    assert not (await small.context("copy")).coverage.omitted
    assert await transcript(small, "copy") == [LEEDS, *rounds(30)]


async def test_each_goes_its_own_way_with_no_worker(memory, raw_redis, raw_mongo):
    ids = (await memory.append("s", [LEEDS, TESCO], user_id="u")).ids
    for _ in range(2):  # a retry is no conflict
        await memory.fork("s", "copy", before=ids[1])
    await memory.append("copy", [user("edited")])
    await memory.delete_messages("s", [ids[0]])
    assert (await memory.context("s")).messages == [TESCO]
    assert (await memory.context("copy")).messages == [LEEDS, user("edited")]
    await memory.delete_user("u")
    assert b"Leeds" not in everything_stored(raw_redis, raw_mongo)


async def test_a_search_shows_a_shared_message_once(memory):
    ids = (await memory.append("s", [LEEDS, *rounds(2), TESCO], user_id="u")).ids
    await memory.fork("s", "a")
    await memory.fork("a", "b", before=ids[-1])
    await memory.append("b", [user("I work at Tesco in York.")])

    async def found(query):
        return sorted(hit.session_id for hit in await memory.search(query, user_id="u"))

    assert (await found("Leeds"), await found("Tesco")) == (["s"], ["b", "s"])
    assert (
        text(await memory.context("b", query="Do I live in Leeds?", recall_from="user")).count("Leeds") == 1
    )
    await memory.delete_messages("s", [ids[0]])
    assert await found("Leeds") == ["a"]
    await memory.delete("s")
    assert (await found("Leeds"), await found("Tesco")) == (["a"], ["a", "b"])


async def test_the_owners_notes_outlast_the_source(memory, worker):
    await memory.append("s", [LEEDS], user_id="u")
    await memory.flush("s", until="profiled")
    await memory.fork("s", "copy")
    await memory.delete("s")
    await memory.flush("copy", until="profiled")
    assert [note.sources[0].session_id for note in await memory.notes(user_id="u")] == ["copy"]


async def test_refusals_copy_nothing(memory):
    await memory.append("s", [LEEDS], user_id="u")
    await memory.append("taken", [TESCO])
    for error, arguments, options in [
        (Conflict, ("s", "taken"), {}),
        (Forbidden, ("s", "copy"), {"user_id": "v"}),
        (InvalidInput, ("s", "copy"), {"before": "unknown"}),
        (InvalidInput, ("unknown", "copy"), {}),
        (InvalidInput, ("s", "s"), {}),
    ]:
        with pytest.raises(error):
            await memory.fork(*arguments, **options)
    assert (await transcript(memory, "copy"), await transcript(memory, "taken")) == ([], [TESCO])


async def test_a_worker_finishes_for_a_caller_that_died(memory, start_worker, raw_mongo, monkeypatch):
    async def die(*_):
        raise ConnectionError

    await memory.append("s", rounds(2))
    with monkeypatch.context() as patch:
        patch.setattr("memory_store.fork.finish_fork", die)
        with pytest.raises(ConnectionError):
            await memory.fork("s", "copy")
    await memory.append("copy", [LEEDS])
    raw_mongo.sessions.update_many({"copying": True}, {"$set": {"chore_at": 1}})
    await start_worker()

    async def whole():
        return (await memory.context("copy")).messages == [*rounds(2), LEEDS]

    await eventually(whole)
