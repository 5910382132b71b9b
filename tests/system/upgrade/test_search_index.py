"""Search is right on an index that a release wrote, and workers renew it without paying for it twice."""

from memory_store import OpenAIEmbedder, Policy
from memory_store.storage.mongo.segments import ANALYSIS
from tests.search.helpers import bury, found
from tests.support import llm
from tests.support.chat import eventually, text, user
from tests.support.stores import everything_stored
from tests.system.upgrade.release import FIRST

WINDOW = Policy(strategy="window", max_tokens=600)
SAID = {
    "painted fence": "She was painting the fences.",
    "KX-40217": "My order is KX-40217",
    "簽證": "我的簽證下個月過期",
    "Łódź": "Biuro jest w mieście Łódź",
    "кошку": "Мы отвезли кошку к врачу",
}
"""By a query with which the release finds it."""


async def assert_finds_all(client):
    for query, said in SAID.items():
        assert (await found(client, query))[0] == said
        context = await client.context("s", query=query, recall_tokens=100)
        assert (said in text(context), context.degraded) == (True, [])


async def test_search_is_right_before_and_after_a_renewal(
    released, connect, start_worker, raw_redis, raw_mongo
):
    old, new = await released.connect(policy=WINDOW), await connect(policy=WINDOW)
    ids = await bury(old, [user(said) for said in SAID.values()])
    await released.start_worker()
    await old.flush("s", until="summarized")
    await released.stop_worker()
    assert raw_mongo.segments.count_documents({"analysis": {"$ne": ANALYSIS}}) > 0
    await assert_finds_all(new)
    raw_redis.flushall()  # so that only the sweep can find the session

    worker = await start_worker()
    await eventually(
        lambda: [(s.get("analysis"), s.get("size")) for s in raw_mongo.segments.find()] == [(ANALYSIS, 85)]
    )
    await worker.stopped()
    await assert_finds_all(new)
    assert await found(await connect(), "кошка") == [SAID["кошку"]]

    await new.delete_messages("s", ids[1:2])
    assert b"KX-40217" not in everything_stored(raw_redis, raw_mongo)
    assert await found(new, "KX40217") == []


async def test_a_renewal_embeds_only_the_passages_that_changed(
    release, released, connect, start_worker, raw_mongo
):
    file = {
        "type": "file",
        "file": {"filename": "lease.pdf", "file_data": "data:application/pdf;base64,AAAA"},
    }
    old = await released.connect(policy=WINDOW)
    with llm.ScriptedLLM() as endpoint:
        settings = {"embedder": "openai", "embedding_model": "one", "embedding_base_url": endpoint.url}
        await released.start_worker(**settings)
        await bury(old, [user([file, {"type": "text", "text": "have a look"}])])
        await bury(old, [user("Nothing new here.")], "t")
        for session in "st":
            await old.flush(session, until="summarized")
        await released.stop_worker()
        paid = len(endpoint.requests)
        unchanged = {s["vectors"] for s in raw_mongo.segments.find() if b"Nothing new" in s["lines"]}

        await start_worker(**settings)
        renewed = {"analysis": ANALYSIS, "model": "one"}
        await eventually(
            lambda: raw_mongo.segments.count_documents(renewed) == raw_mongo.segments.count_documents({}) == 2
        )

        # The first release left a file's name out of its passage.
        changed = [["user: [file: lease.pdf]\nhave a look"]] if release.commit == FIRST else []
        assert [r.body["input"] for r in endpoint.requests[paid:]] == changed
        assert unchanged < {s["vectors"] for s in raw_mongo.segments.find()}
        embedder = OpenAIEmbedder("one", base_url=endpoint.url)
        context = await (await connect(embedder=embedder)).context("s", query="lease", recall_tokens=100)
        await embedder.close()
        assert ("lease.pdf" in text(context), context.degraded) == (True, [])
        assert "have a look" in (await found(await connect(), "look"))[0]
