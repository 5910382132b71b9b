"""`Policy(encoding="hf:NAME")`, in the client and the workers."""

import json
import random

import pytest

from memory_store import InvalidInput, Memory, Policy
from memory_store.tokens import count, head, tail
from tests.support.chat import assistant, user
from tests.support.providers_count import KINDS, text_of_kind


@pytest.fixture(scope="module")
def by_bytes(tmp_path_factory):
    """The encoding of a tokenizer that makes a token of every byte."""
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": True}
    decoder = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]}
    folder = tmp_path_factory.mktemp("tokenizer")
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": model, "decoder": decoder}))
    return f"hf:{folder}"


def test_text_is_cut_at_whole_characters(by_bytes):
    text = "好的 ok 再见"
    assert [head(text, limit, by_bytes) for limit in (0, 2, 4, 8, 99)] == ["", "", "好", "好的 o", text]
    assert [tail(text, limit, by_bytes) for limit in (0, 2, 4, 8, 99)] == ["", "", "见", "k 再见", text]
    assert count("a\ud800", by_bytes) == 2


@pytest.mark.system
async def test_contexts_and_summaries_fit_by_the_models_own_count(connect, worker, by_bytes):
    memory, rng = await connect(policy=Policy(max_tokens=3000, encoding=by_bytes)), random.Random(0)
    for kind in KINDS:
        said = [user("My name is Asha, and my order is A-1042.")]
        said += [make(text_of_kind(rng, kind, words)) for words in (20, 700) for make in (assistant, user)]
        await memory.append("s", said, user_id="u")
        await memory.flush("s", until="summarized")
        context = await memory.context("s", query="What is my order?")
        true = 3 + sum(4 + len(message["content"].encode()) for message in context.messages)
        assert 0.95 * context.tokens <= true <= context.tokens <= 3000
    assert "A-1042" in context.summary


@pytest.mark.parametrize("content", [None, "not JSON"])
async def test_a_tokenizer_that_cannot_be_loaded_is_named_and_nothing_is_stored(
    connect, urls, tmp_path, raw_redis, raw_mongo, content
):
    if content:
        (tmp_path / "tokenizer.json").write_text(content)
    policy = Policy(encoding=f"hf:{tmp_path}")
    memory, other = Memory(*urls, policy=policy), await connect()
    for call in (
        lambda: memory.append("s", [user("Hello")]),
        lambda: memory.context("s"),
        lambda: memory.pin("s", "Be brief."),
        lambda: other.configure("s", policy),
    ):
        with pytest.raises(InvalidInput, match=f"{tmp_path.name}' could not be loaded"):
            await call()
    await memory.close()
    assert (raw_redis.dbsize(), raw_mongo.sessions.count_documents({})) == (0, 0)


@pytest.mark.system
async def test_a_name_on_the_hub_counts_as_that_model_does(connect):
    memory = await connect(policy=Policy(encoding="hf:HuggingFaceTB/SmolLM2-135M-Instruct"))
    await memory.append("s", [user("1234567890")])
    assert (await memory.context("s")).tokens == 10 + 4 + 3
