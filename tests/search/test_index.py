"""What workers store, what a reader does with it, and that erased text leaves both."""

import asyncio
import subprocess
import sys

import pytest

from memory_store import Policy, Unavailable
from memory_store.erasure import erase
from memory_store.names import session_ref
from memory_store.search import cache
from memory_store.search.segment import Segment
from memory_store.session.archive import drain
from memory_store.storage.mongo.segments import Segments
from memory_store.storage.mongo.sessions import Sessions
from memory_store.storage.stores import Stores
from memory_worker.jobs.index import index
from tests.search.helpers import bury, chatter, found, recalled
from tests.support.chat import eventually, user
from tests.support.stores import everything_stored

WINDOW = Policy(strategy="window", max_tokens=600)
KEY = session_ref("default", "s").key
ERASURES = {
    "delete_messages": lambda memory, ids: memory.delete_messages("s", ids[1:]),
    "rewind": lambda memory, ids: memory.rewind("s", before=ids[1]),
    "delete": lambda memory, ids: memory.delete("s"),
    "delete_user": lambda memory, ids: memory.delete_user("u"),
}
SAID = [user("The parcel is blue."), user("The parcel's code is SECRET.")]


class Lengths:
    name = "lengths"

    async def embed(self, texts, *, query=False):
        return [[1, len(text)] for text in texts]


@pytest.fixture
async def stores(urls):
    stores = Stores(*urls)
    yield stores
    await stores.close()


@pytest.fixture
def tokenized(monkeypatch):
    """The seqs that have been tokenized."""
    seqs, build = [], Segment.build

    def counting(doc, span, rows, *rest):
        seqs.extend(row.seq for row in rows)
        return build(doc, span, rows, *rest)

    monkeypatch.setattr(Segment, "build", counting)
    return seqs


async def settle(stores, embedder=None):
    await drain(stores, KEY)
    while await index(stores, KEY, embedder):
        pass


@pytest.mark.system
async def test_each_message_is_tokenized_once_and_segments_stay_few(connect, stores, tokenized, raw_mongo):
    memory = await connect(policy=WINDOW)
    for turn in range(40):
        await memory.append("s", chatter(1, turn))
        await settle(stores, Lengths())

    assert (await (await connect()).search("17x0u", session_id="s"))[0].seq == 35
    assert tokenized == list(range(1, 81))
    assert (
        raw_mongo.segments.count_documents({})
        == raw_mongo.segments.count_documents({"model": "lengths"})
        <= 8
    )


async def test_without_workers_a_reader_tokenizes_only_what_is_new(connect, tokenized):
    memory = await connect(policy=WINDOW)
    await bury(memory, SAID)
    await asyncio.gather(*(found(memory, "parcel") for _ in range(5)))
    await memory.append("s", [user("a third parcel")])
    assert len(await found(memory, "parcel")) == 3
    assert tokenized == list(range(1, 84))


async def test_a_warm_query_needs_no_mongodb_and_a_cold_one_says_that_it_did(connect, stores, monkeypatch):
    warm, cold = await connect(policy=WINDOW), await connect()
    await bury(warm, SAID)
    await settle(stores)
    await warm.context("s", query="rain")
    await warm.append("s", [user("And now?")])

    async def down(*_, **__):
        raise Unavailable("MongoDB is unavailable")

    monkeypatch.setattr(Sessions, "get", down)
    context = await warm.context("s", query="blue")
    assert ("is blue" in recalled(context), context.degraded) == (True, [])
    context = await cold.context("s", query="blue")
    assert context.degraded == ["mongodb_unavailable"]
    assert context.messages == (await cold.context("s")).messages
    with pytest.raises(Unavailable):
        await found(cold, "blue")


@pytest.mark.system
async def test_the_cache_keeps_to_its_size_and_empties_when_idle(connect, monkeypatch):
    memory = await connect(policy=WINDOW, search_cache_bytes=100_000)
    kept = memory._searcher.cache
    for session in "abcdefgh":
        await bury(memory, SAID, session)
        assert await found(memory, "blue", session)
        assert 0 < kept.bytes <= 100_000
    await memory.append("large", [*SAID, *chatter(400)])
    assert await found(memory, "blue", "large")
    assert kept.bytes <= 100_000

    kept.clear()
    monkeypatch.setattr(cache, "KEPT", 0.01)
    await found(memory, "blue", "a")
    await eventually(lambda: kept.bytes == 0)


async def test_a_search_has_a_session_indexed_whose_work_redis_lost(
    connect, stores, start_worker, raw_redis, raw_mongo
):
    memory = await connect(policy=WINDOW)
    await bury(memory, SAID)
    await drain(stores, KEY)
    raw_redis.flushall()
    await found(memory, "blue")
    await start_worker()
    await eventually(lambda: raw_mongo.segments.count_documents({"size": 82}), 20)


@pytest.mark.parametrize("erasure", ERASURES)
async def test_erased_text_leaves_the_index_and_every_reader(connect, stores, raw_redis, raw_mongo, erasure):
    memory, reader = await connect(policy=WINDOW), await connect(embedder=Lengths())
    ids = await bury(memory, SAID, user_id="u")
    await settle(stores, Lengths())

    async def seen():
        contexts = [
            await reader.context("s", query="parcel SECRET", recall_tokens=300),
            await reader.context("t", user_id="u", query="parcel SECRET", recall_from="user"),
        ]
        hits = await reader.search("SECRET", user_id="u")
        answer = await reader.tools("s").run("search_memory", {"query": "SECRET"})
        return ["SECRET" in text for text in (*map(recalled, contexts), str(hits), answer)]

    assert all(await seen())
    await found(memory, "SECRET")
    await ERASURES[erasure](memory, ids)

    assert b"SECRET" not in everything_stored(raw_redis, raw_mongo)
    assert raw_mongo.segments.count_documents({}) == memory._searcher.cache.bytes == 0
    assert not any(await seen())
    await bury(memory, [user("The parcel is back.")], user_id="u")
    await settle(stores, Lengths())
    assert not any(await seen())
    assert ("The parcel is blue." in await found(memory, "parcel")) == (
        erasure in ("delete_messages", "rewind")
    )


@pytest.mark.parametrize("erasure", ["delete_messages", "delete"])
@pytest.mark.parametrize(
    ("step", "merging"), [("reserve", 0), ("fill", 0), ("set_vectors", 0), ("reserve", 1), ("fill", 1)]
)
async def test_a_job_in_flight_cannot_bring_erased_text_back(
    connect, stores, monkeypatch, raw_redis, raw_mongo, erasure, step, merging
):
    memory = await connect(policy=WINDOW)
    ids = (await memory.append("s", SAID)).ids
    for turn in range(3 * merging):
        await settle(stores)
        await memory.append("s", chatter(1, turn))
    await drain(stores, KEY)
    write, calls = getattr(Segments, step), []

    async def erase_first(*arguments):
        calls.append(step)
        if len(calls) == 1 + merging:
            await ERASURES[erasure](memory, ids)
        return await write(*arguments)

    monkeypatch.setattr(Segments, step, erase_first)
    await index(stores, KEY, Lengths())

    assert len(calls) == 1 + merging
    assert b"SECRET" not in everything_stored(raw_redis, raw_mongo)
    assert raw_mongo.segments.count_documents({"first": 1}) == 0


@pytest.mark.parametrize("erasure", ["delete_messages", "delete"])
async def test_a_worker_finishes_the_purge_of_a_caller_that_died(
    connect, stores, start_worker, monkeypatch, raw_redis, raw_mongo, erasure
):
    memory = await connect(policy=WINDOW)
    ids = await bury(memory, SAID)
    await settle(stores)
    assert await found(memory, "SECRET")

    async def die(*_):
        raise Unavailable("gone")

    with monkeypatch.context() as patch:
        patch.setattr(erase, "finish_erasure", die)
        with pytest.raises(Unavailable):
            await ERASURES[erasure](memory, ids)

    assert await found(memory, "SECRET") == await found(await connect(), "SECRET") == []
    assert b"SECRET" in raw_mongo.segments.find_one()["lines"]
    raw_mongo.sessions.update_many({"chore_at": {"$gt": 0}}, {"$inc": {"chore_at": -erase.TAKEOVER}})
    await start_worker(tick=0.05)
    await eventually(lambda: b"SECRET" not in everything_stored(raw_redis, raw_mongo))


@pytest.mark.system
def test_a_plain_context_loads_no_search_library(urls):
    program = """
import asyncio, sys, memory_store
asyncio.run(memory_store.Memory(*sys.argv[1:]).context("s"))
print({"numpy", "Stemmer", "openai", "onnxruntime"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program, *urls], text=True) == "set()\n"


async def test_after_a_rewind_only_what_changed_is_fetched(connect, stores, monkeypatch):
    memory = await connect(policy=WINDOW)
    await memory.append("s", [SAID[0], *chatter(300)])
    ids = await bury(memory, SAID[1:])
    await settle(stores)
    assert await found(memory, "SECRET")
    fetch, fetched = Segments.fetch, []

    async def counting(self, infos, **options):
        fetched.extend(info.first for info in infos)
        return await fetch(self, infos, **options)

    await memory.rewind("s", before=ids[0])
    await settle(stores)
    await eventually(lambda: memory._searcher.cache.get(KEY))
    assert [s.info.first for s in memory._searcher.cache.get(KEY).indexes[KEY].archived] == [1]
    monkeypatch.setattr(Segments, "fetch", counting)
    assert await found(memory, "parcel") == ["The parcel is blue."]
    assert fetched == [513]


@pytest.mark.parametrize("step", ["reserve", "fill", "remove"])
async def test_a_renewal_in_flight_cannot_bring_erased_text_back(
    connect, stores, monkeypatch, raw_redis, raw_mongo, step
):
    memory = await connect(policy=WINDOW)
    ids = (await memory.append("s", SAID)).ids
    await settle(stores, Lengths())
    raw_mongo.segments.update_many({}, {"$unset": {"analysis": "", "traits": ""}})
    write, erased = getattr(Segments, step), []

    async def erase_first(self, target, *rest):
        if target and not erased:
            erased.append(step)
            await memory.delete_messages("s", ids[1:])
        return await write(self, target, *rest)

    monkeypatch.setattr(Segments, step, erase_first)
    await index(stores, KEY, Lengths())
    assert erased
    assert b"SECRET" not in everything_stored(raw_redis, raw_mongo)
