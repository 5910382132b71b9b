"""Search with vectors: from an endpoint, from a local model, and when either fails."""

import asyncio
import time

import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from memory_store import FlushTimeout, InvalidInput, OnnxEmbedder, OpenAIEmbedder, Policy, Unavailable
from memory_store.search import cache
from memory_store.search import query as search
from tests.search.helpers import bury, found, recalled
from tests.support import llm
from tests.support.chat import eventually, user

WINDOW = Policy(strategy="window", max_tokens=600)
SAID = [user("My puppy chewed the sofa."), user("The invoice is overdue.")]


def meanings(body):
    return [llm.embed(text.replace("dog", "puppy")) for text in body["input"]]


def texts(endpoint):
    return [text for request in endpoint.requests for text in request.body["input"]]


@pytest.fixture
def endpoint():
    with llm.ScriptedLLM(embeddings=meanings) as server:
        yield server


@pytest.fixture
async def embedder(endpoint):
    embedder = OpenAIEmbedder("one", base_url=endpoint.url)
    yield embedder
    await embedder.close()


@pytest.fixture
def embedding_worker(start_worker, endpoint):
    return lambda model="one": start_worker(
        embedder="openai", embedding_model=model, embedding_base_url=endpoint.url
    )


@pytest.fixture
async def memory(connect, embedder):
    memory = await connect(policy=WINDOW, embedder=embedder)
    await bury(memory, SAID)
    return memory


async def test_workers_embed_each_message_once_and_a_reader_only_its_query(
    memory, connect, endpoint, embedding_worker
):
    await embedding_worker()
    assert await found(await connect(), "dog") == []
    await memory.flush("s", until="summarized")
    await memory.append("s", [user("One more.")])
    await memory.flush("s", until="summarized")

    assert (await found(memory, "dog"))[0] == "My puppy chewed the sofa."
    assert len(texts(endpoint)) == len(set(texts(endpoint))) == 83 + 1
    assert max(len(request.body["input"]) for request in endpoint.requests) == 32


@pytest.mark.parametrize(
    "fault",
    [
        llm.server_error(),
        llm.unauthorized(),
        llm.html(),
        llm.dropped(),
        llm.hang(),
        [],
        [[float("nan")] * 64],
    ],
    ids=["500", "401", "html", "dropped", "hang", "none", "nan"],
)
async def test_keywords_answer_while_the_embedder_fails(
    memory, endpoint, embedding_worker, monkeypatch, caplog, fault
):
    await embedding_worker()
    await memory.flush("s", until="summarized")
    endpoint.embeddings = fault
    with monkeypatch.context() as patch:
        patch.setattr(search, "_PATIENCE", 0.5)
        patch.setattr(cache, "_PAUSE", 0)
        context = await memory.context("s", query="invoice")
        assert ("overdue" in recalled(context), context.degraded) == (True, ["embedder_unavailable"])
        assert await found(memory, "invoice") == ["The invoice is overdue."]
    assert "keywords only" in caplog.text
    assert "invoice" not in caplog.text

    endpoint.embeddings = meanings
    context = await memory.context("s", query="dog")
    assert ("puppy" in recalled(context), context.degraded) == (True, [])


async def test_a_failed_embedder_is_not_asked_by_every_query(memory, endpoint, embedding_worker, monkeypatch):
    monkeypatch.setattr(cache, "_PAUSE", 1000)
    await embedding_worker()
    await memory.flush("s", until="summarized")
    endpoint.embeddings = llm.server_error()
    for _ in range(3):
        assert (await memory.context("s", query="invoice")).degraded == ["embedder_unavailable"]
    assert texts(endpoint).count("invoice") == 1


async def test_a_workers_failing_embedder_delays_only_the_vectors(
    memory, endpoint, embedding_worker, raw_mongo
):
    endpoint.embeddings = llm.unauthorized()
    await embedding_worker()

    async def reported():
        with pytest.raises(FlushTimeout) as caught:
            await memory.flush("s", until="summarized", timeout=0.2)
        return "HTTP 401" in str(caught.value)

    await eventually(reported)
    assert raw_mongo.segments.count_documents({"size": 82, "model": ""}) == 1
    context = await memory.context("s", query="invoice")
    assert ("overdue" in recalled(context), context.degraded) == (True, ["vectors_missing"])

    endpoint.embeddings = meanings
    await memory.flush("s", until="summarized")
    context = await memory.context("s", query="dog")
    assert ("puppy" in recalled(context), context.degraded) == (True, [])


async def test_a_change_of_model_embeds_idle_sessions_again(memory, embedding_worker, raw_mongo, raw_redis):
    worker = await embedding_worker("earlier")
    await memory.flush("s", until="summarized")
    await worker.stopped()
    assert await found(memory, "dog") == []
    raw_redis.flushall()

    await embedding_worker()
    await eventually(lambda: raw_mongo.segments.distinct("model") == ["one"])
    assert (await found(memory, "dog"))[0] == "My puppy chewed the sofa."


def test_an_embedder_serves_one_event_loop_after_another(endpoint):
    embedder = OpenAIEmbedder("one", base_url=endpoint.url)
    assert asyncio.run(embedder.embed(["a"])) == asyncio.run(embedder.embed(["a"]))


async def test_a_bad_model_or_embedder_is_named(connect, tmp_path):
    with pytest.raises(Unavailable, match=r"tokenizer\.json"):
        await OnnxEmbedder(tmp_path).embed(["a"])
    with pytest.raises(InvalidInput, match="embedder"):
        await connect(embedder="all-MiniLM-L6-v2")


@pytest.mark.system
async def test_a_rate_limit_costs_only_its_batch_and_its_pause_is_kept(memory, endpoint, embedding_worker):
    times, failed = [], []

    def limited(body):
        times.append(time.monotonic())
        if len(times) != 2:
            return meanings(body)
        failed.append(len(body["input"]))
        return llm.rate_limited(retry_after=1)

    endpoint.embeddings = limited
    await embedding_worker()
    await memory.flush("s", until="summarized")

    assert times[2] - times[1] >= 1
    assert len(texts(endpoint)) - sum(failed) == len(set(texts(endpoint))) == 82
    assert (await found(memory, "dog"))[0] == "My puppy chewed the sofa."


async def test_a_pause_holds_for_every_caller_of_the_embedder(endpoint, embedder):
    endpoint.embeddings = llm.rate_limited(retry_after=60)
    for _ in range(2):
        with pytest.raises(Unavailable) as caught:
            await embedder.embed(["a"])
        assert 50 < caught.value.retry_after <= 60
    assert len(endpoint.requests) == 1


async def test_a_refused_batch_is_split_and_a_refused_text_skipped(memory, endpoint, embedding_worker):
    accepted = []

    def picky(body):
        if len(body["input"]) > 10 or any("invoice" in text for text in body["input"]):
            return llm.error(400, "Refused.")
        accepted.extend(text for text in body["input"] if ": " in text)
        return meanings(body)

    endpoint.embeddings = picky
    await embedding_worker()
    await memory.flush("s", until="summarized")

    assert len(accepted) == len(set(accepted)) == 81
    assert await found(memory, "invoice") == ["The invoice is overdue."]
    context = await memory.context("s", query="dog")
    assert ("puppy" in recalled(context), context.degraded) == (True, [])


async def test_an_account_that_refuses_everything_has_no_text_skipped(
    memory, endpoint, embedding_worker, raw_mongo
):
    endpoint.embeddings = llm.error(400, "Access denied.", code="Arrearage")
    await embedding_worker()

    async def was_tried_twice():
        with pytest.raises(FlushTimeout):  # only a flush that outlasts the archiving makes the indexing due
            await memory.flush("s", until="summarized", timeout=0.2)
        return texts(endpoint).count("hello") >= 2

    await eventually(was_tried_twice)
    assert raw_mongo.segments.distinct("model") == raw_mongo.segments.distinct("draft_model") == [""]

    endpoint.embeddings = meanings
    await memory.flush("s", until="summarized")
    assert (await found(memory, "dog"))[0] == "My puppy chewed the sofa."


async def test_weights_beside_the_graph_are_fetched_and_a_network_fault_is_named(tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_bytes(b"\x08location\x12\x0fmodel.onnx_data")
    asked = []

    def download(model, name):
        asked.append(name)
        if name == "onnx/model.onnx":
            return tmp_path / "model.onnx"
        raise LocalEntryNotFoundError("no connection")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(Unavailable, match="can't be reached"):
        await OnnxEmbedder("someone/large").embed(["a"])
    assert asked == ["onnx/model.onnx", "onnx/model.onnx_data"]
    with pytest.raises(Unavailable, match=r"model\.onnx_data, which is missing"):
        await OnnxEmbedder(tmp_path).embed(["a"])


@pytest.mark.parametrize("is_in_environment", [False, True])
async def test_a_base_url_may_have_azures_query(endpoint, monkeypatch, is_in_environment):
    url = f"{endpoint.url}?api-version=preview"
    if is_in_environment:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
    embedder = OpenAIEmbedder("one", base_url=None if is_in_environment else url)
    assert await embedder.embed(["puppy"]) == [pytest.approx(llm.embed("puppy"))]
    await embedder.close()
    assert [request.query for request in endpoint.requests] == ["api-version=preview"]
