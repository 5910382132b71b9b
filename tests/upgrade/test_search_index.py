"""Both releases share one search index, while current workers write segments and renew the released ones."""

import json

import pytest

from memory_store import OpenAIEmbedder, Policy
from memory_store.language.terms import terms_of
from memory_store.storage.mongo.segments import ANALYSIS
from tests.search.helpers import bury, found
from tests.search.test_wording import SPELLINGS
from tests.support import llm
from tests.support.chat import eventually, text, user
from tests.support.stores import everything_stored

WINDOW = Policy(strategy="window", max_tokens=600)
SAID = {
    "painted fence": "She was painting the fences.",
    "KX-40217": "My order is KX-40217",
    "簽證": "我的簽證下個月過期",
    "Łódź": "Biuro jest w mieście Łódź",
    "кошку": "Мы отвезли кошку к врачу",
}
"""By a query with which the release finds it."""
_TERMS = """
import json, sys
from memory_store.language.terms import terms_of
print(json.dumps([terms_of(text) for text in json.loads(sys.argv[1])]))
"""


async def assert_finds_all(client):
    for query, said in SAID.items():
        assert (await found(client, query))[0] == said
        context = await client.context("s", query=query, recall_tokens=100)
        assert (said in text(context), context.degraded) == (True, [])


async def test_every_term_of_the_release_is_still_a_term(release):
    texts = [*SAID.values(), *(each for pair in SPELLINGS for each in pair), r'{"a": "\u4e0b\nＱＸ７"}']
    released = json.loads(await release.python((), "-c", _TERMS, json.dumps(texts)))
    assert [set(terms) - set(terms_of(each)) for each, terms in zip(texts, released, strict=True)] == [
        set()
    ] * len(texts)


@pytest.mark.parametrize("indexer", ["released", "current"])
async def test_both_clients_search_before_and_after_a_renewal_and_the_released_one_erases(
    released, connect, start_worker, raw_redis, raw_mongo, indexer
):
    old, new = await released.connect(policy=WINDOW), await connect(policy=WINDOW)
    ids = await bury(old, [user(said) for said in SAID.values()])
    if indexer == "released":
        await released.start_worker()
        await old.flush("s", until="summarized")
        await released.stop_worker()
        assert raw_mongo.segments.count_documents({"analysis": None}) > 0
        await assert_finds_all(old)
        await assert_finds_all(new)
        assert await found(new, "кошка") == []
        raw_redis.flushall()  # so that only the sweep can find the session

    worker = await start_worker()
    if indexer == "current":
        await old.flush("s", until="summarized")
    await eventually(
        lambda: [(s.get("analysis"), s.get("size")) for s in raw_mongo.segments.find()] == [(ANALYSIS, 85)]
    )
    await worker.stopped()
    for client in (old, await released.connect(), new):
        await assert_finds_all(client)
    assert await found(await connect(), "кошка") == [SAID["кошку"]]

    await old.delete_messages("s", ids[1:2])
    assert b"KX-40217" not in everything_stored(raw_redis, raw_mongo)
    assert await found(old, "KX-40217") == await found(new, "KX40217") == []


async def test_a_renewal_embeds_only_the_passages_that_changed(released, connect, start_worker, raw_mongo):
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

        assert [r.body["input"] for r in endpoint.requests[paid:]] == [
            ["user: [file: lease.pdf]\nhave a look"]
        ]
        assert unchanged < {s["vectors"] for s in raw_mongo.segments.find()}
        embedder = OpenAIEmbedder("one", base_url=endpoint.url)
        context = await (await connect(embedder=embedder)).context("s", query="lease", recall_tokens=100)
        await embedder.close()
        assert ("lease.pdf" in text(context), context.degraded) == (True, [])
        assert "have a look" in (await found(old, "look"))[0]
