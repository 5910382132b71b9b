"""Embeddings from a sentence-transformers model in ONNX format, on this machine's CPU."""

import asyncio
import json
import mmap
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from memory_store.checks import check_id
from memory_store.errors import InvalidInput, Unavailable
from memory_store.hub import cause_of, model_file

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LONGEST = 256
"""Tokens. Few passages are longer."""
_BATCH = 16
_EXTERNAL_DATA = re.compile(rb"model\.onnx([_.]data(?:_\d+)?)")


class OnnxEmbedder:
    """Needs the `onnx` extra. `model` is a name on the Hugging Face Hub, or a folder.

    Either has `tokenizer.json`, and `onnx/model.onnx` or `model.onnx`. The model is downloaded and loaded
    at first use.
    """

    def __init__(self, model: str | Path = DEFAULT_MODEL) -> None:
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise InvalidInput("OnnxEmbedder needs memory-store's `onnx` extra")
        self.name = check_id(str(model) if isinstance(model, Path) else model, "model")
        self._process = 0

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> list[list[float]]:
        if self._process != os.getpid():  # a forked process has none of its parent's threads
            self._model: _Model | None = None
            # A thread of its own, so that a slow download can't block the loop's default executor.
            self._thread = ThreadPoolExecutor(1, "memory-store-onnx")
            self._process = os.getpid()
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))  # for little padding
        vectors: dict[int, list[float]] = {}
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            running = self._thread.submit(self._run, [texts[index] for index in batch])
            vectors.update(zip(batch, await asyncio.wrap_future(running), strict=True))
        return [vectors[index] for index in range(len(texts))]

    def _run(self, texts: list[str]) -> list[list[float]]:
        if self._model is None:
            try:
                self._model = _Model(self.name)
            except Exception as error:
                cause = cause_of(error)
                raise Unavailable(f"the ONNX model {self.name!r} could not be loaded: {cause}") from None
        return self._model.run(texts)


class _Model:
    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        weights = _weights(name, "onnx/model.onnx") or _weights(name, "model.onnx")
        tokenizer = weights and model_file(name, "tokenizer.json")
        if not weights or not tokenizer:
            raise FileNotFoundError("found no folder or hub model with tokenizer.json and onnx/model.onnx")
        editable = Tokenizer.from_file(str(tokenizer))
        editable.padding, editable.truncation = Padding(), Truncation(_LONGEST)
        self._tokenizer = editable.compile()
        self._first_token = _pools_by_first_token(name)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the CPU is shared
        self._session = onnxruntime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )

    def run(self, texts: list[str]) -> list[list[float]]:
        import numpy as np

        encoded = self._tokenizer.encode_batch(texts)
        ids = np.array([each.ids for each in encoded], np.int64)
        mask = np.array([each.attention_mask for each in encoded], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {i.name: inputs[i.name] for i in self._session.get_inputs()})[0]
        pooled = (
            states[:, 0] if self._first_token else (states * mask[..., None]).sum(1) / mask.sum(1)[:, None]
        )
        vectors: list[list[float]] = pooled.tolist()
        return vectors


def _pools_by_first_token(model: str) -> bool:
    path = model_file(model, "1_Pooling/config.json")
    config = json.loads(path.read_bytes()) if path else {}
    return config.get("pooling_mode") in ("cls", ["cls"]) or bool(config.get("pooling_mode_cls_token"))


def _weights(model: str, name: str) -> Path | None:
    """The graph's file. A large model keeps its weights in files beside it, which are fetched too."""
    if path := model_file(model, name):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph:
            suffixes = {suffix.decode() for suffix in _EXTERNAL_DATA.findall(graph)}
        for suffix in sorted(suffixes):
            if not model_file(model, name + suffix):
                raise FileNotFoundError(f"its weights are in {name}{suffix}, which is missing")
    return path
