"""A vector for each o200k token, from a multilingual sentence model.

Words that mean the same have close vectors in all of the model's languages. That is how the scorer
comes to judge words that no training sentence has.
"""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from memory_store import tokens

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_BATCH = 256
_PUNCTUATION_AROUND = re.compile(r"^[\s!-@\[-`{-~，。、]+|[\s!-@\[-`{-~，。、]+$")


def token_vectors(cache: Path) -> np.ndarray:
    """One row for each token. It is zero for those that are no lower-case word or part of one."""
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, _computed())
    return np.load(cache).astype(np.float32)


def _tokens_by_word() -> dict[str, list[int]]:
    tokenizer = tokens.load("o200k_base")
    found = defaultdict(list)
    for token in range(tokenizer.n_vocab):
        word = _PUNCTUATION_AROUND.sub("", tokenizer.decode([token]))
        if word == word.lower() and "\ufffd" not in word and any(map(str.isalpha, word)):
            found[word].append(token)
    return found


@torch.inference_mode()
def _computed() -> np.ndarray:
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(MODEL).eval()
    # With 8-bit weights this takes half the time, and the scorer keeps less precision than that anyway.
    model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, inplace=True)
    by_word = _tokens_by_word()
    by_length = defaultdict(list)
    for word, pieces in zip(
        by_word, AutoTokenizer.from_pretrained(MODEL)(list(by_word)).input_ids, strict=True
    ):
        by_length[len(pieces)].append((word, pieces))
    vectors = np.zeros((tokens.load("o200k_base").n_vocab, model.config.hidden_size), np.float16)
    done = 0
    for group in by_length.values():
        for start in range(0, len(group), _BATCH):
            words, pieces = zip(*group[start : start + _BATCH], strict=True)
            means = model(torch.tensor(pieces)).last_hidden_state.mean(1).numpy()
            for word, mean in zip(words, means, strict=True):
                vectors[by_word[word]] = mean
            done += len(words)
            print(f"\rVectors for {done:,} of {len(by_word):,} words", end="", flush=True)
    print()
    return vectors
