"""Search with a local model, which is downloaded once."""

import json
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from memory_store import OnnxEmbedder, Policy
from tests.search.helpers import bury, found
from tests.support.chat import user

WINDOW = Policy(strategy="window", max_tokens=600)
MODEL = "Xenova/all-MiniLM-L6-v2"
SAID = [user("My puppy chewed the sofa."), user("The invoice is overdue.")]


@pytest.mark.timeout(600)
async def test_a_local_model_finds_by_meaning(connect, start_worker):
    memory = await connect(policy=WINDOW, embedder=OnnxEmbedder(MODEL))
    await bury(memory, SAID)
    await start_worker(embedder="onnx", embedding_model=MODEL)
    await memory.flush("s", until="summarized", timeout=500)
    await memory._searcher.embedder.embed(["load it"])

    assert (await found(memory, "dog ruined furniture"))[0] == "My puppy chewed the sofa."
    assert (await found(memory, "unpaid bill"))[0] == "The invoice is overdue."


@pytest.mark.timeout(600)
async def test_a_model_loads_from_a_folder_and_a_vector_does_not_depend_on_its_batch():
    hf_hub_download(MODEL, "onnx/model.onnx")
    embedder = OnnxEmbedder(Path(hf_hub_download(MODEL, "tokenizer.json")).parent)
    batch = await embedder.embed(["long " * 2000, "short", "中文"])
    assert batch[1] == pytest.approx((await embedder.embed(["short"]))[0], abs=1e-4)


@pytest.mark.timeout(600)
async def test_either_way_to_ask_for_the_first_token_is_followed(tmp_path):
    for name in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / Path(name).name).symlink_to(hf_hub_download(MODEL, name))
    (tmp_path / "1_Pooling").mkdir()
    vectors = []
    for config in ({"pooling_mode": "cls"}, {"pooling_mode_cls_token": True}, {"pooling_mode": "mean"}):
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps(config))
        vectors.append(await OnnxEmbedder(tmp_path).embed(["a short text"]))
    assert vectors[0] == vectors[1] != vectors[2]
