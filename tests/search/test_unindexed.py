"""A query on more than it may index itself: it searches the newest messages, and says so."""

import pytest

from memory_store import Policy
from memory_store.names import session_ref
from memory_store.search import build
from memory_store.search.segment import Segment
from memory_store.session.archive import drain_all
from memory_store.storage.stores import Stores
from memory_worker.jobs.index import index
from tests.search.helpers import chatter, recalled
from tests.support.chat import user

WINDOW = Policy(strategy="window", max_tokens=600)
OLD, NEW = user("The old parcel is blue."), user("The new parcel is red.")


@pytest.fixture
async def stores(urls):
    stores = Stores(*urls)
    yield stores
    await stores.close()


@pytest.fixture(autouse=True)
def tokenized(monkeypatch):
    """The messages that have been tokenized, under an allowance of two segments of 30."""
    monkeypatch.setattr(build, "FULL", 30)
    monkeypatch.setattr(build, "ALLOWANCE", 3000)
    monkeypatch.setattr(build, "_SEGMENT_TOKENS", 1000)
    rows, original = [], Segment.build

    def counting(doc, span, some, *rest):
        rows.extend(some)
        return original(doc, span, some, *rest)

    monkeypatch.setattr(Segment, "build", counting)
    return rows


def keys(*sessions):
    return [session_ref("default", session).key for session in sessions]


async def work(stores, *sessions):
    await drain_all(stores, keys(*sessions))
    for key in keys(*sessions):
        while await index(stores, key, None):
            pass


@pytest.mark.parametrize("archived", [False, True])
async def test_a_first_query_indexes_as_much_of_a_long_session_as_of_a_shorter_one(
    connect, stores, tokenized, archived
):
    memory, counts = await connect(policy=WINDOW), []
    for session, rounds in (("short", 20), ("long", 200)):
        await memory.append(session, [OLD, *chatter(rounds), NEW, *chatter(20)])
        await drain_all(stores, keys(session) * archived)
        tokenized.clear()
        context = await memory.context(session, query="parcel", recall_tokens=200)
        assert context.degraded == ["index_incomplete"]
        assert ("is red" in recalled(context), "is blue" in recalled(context)) == (True, False)
        counts.append(len(tokenized))
    assert counts == [60, 60]


async def test_later_queries_index_only_new_messages_and_are_whole_once_a_worker_has_run(
    connect, stores, tokenized
):
    memory = await connect(policy=WINDOW)
    await memory.append("s", [OLD, *chatter(60)])
    tools = memory.tools("s", max_tokens=200)
    assert "still being indexed" in await tools.run("search_memory", {"query": "parcel"})

    tokenized.clear()
    await memory.append("s", [NEW])
    hits = await memory.search("parcel", session_id="s")
    assert ([hit.message for hit in hits], hits.degraded, len(tokenized)) == ([NEW], ["index_incomplete"], 1)

    await work(stores, "s")
    hits = await memory.search("parcel", session_id="s")
    assert (len(hits), hits.degraded) == (2, [])
    answer = await tools.run("search_memory", {"query": "parcel"})
    assert ("is blue" in answer, "still being indexed" in answer) == (True, False)
    context = await memory.context("s", query="parcel", recall_tokens=200)
    assert ("is blue" in recalled(context), context.degraded) == (True, [])


async def test_a_users_sessions_share_one_allowance_and_the_latest_come_first(connect, stores, tokenized):
    memory, sessions = await connect(policy=WINDOW), [f"s{number}" for number in range(8)]
    for session, message in zip(sessions, [OLD, *chatter(3), NEW], strict=True):
        await memory.append(session, [message], user_id="u")
    await drain_all(stores, keys(*sessions))
    await memory.append("now", [user("Where is my parcel?")], user_id="u")

    for _ in range(2):
        context = await memory.context("now", query="Where is my parcel?", recall_tokens=200)
        assert ("is red" in recalled(context), "is blue" in recalled(context)) == (True, False)
        assert (context.degraded, len(tokenized)) == (["index_incomplete"], 3)

    await work(stores, *sessions)
    context = await memory.context("now", query="Where is my parcel?", recall_tokens=200)
    assert ("is blue" in recalled(context), context.degraded) == (True, [])


async def test_one_message_over_the_allowance_hides_neither_itself_nor_those_before_it(memory, monkeypatch):
    monkeypatch.setattr(build, "_CHARACTERS", 1000)
    await memory.append("s", [OLD, user("The new parcel is red. " + "Rain fell on the hill. " * 1000)])
    hits = await memory.search("parcel", session_id="s")
    assert ({hit.seq for hit in hits}, hits.degraded) == ({1, 2}, [])
