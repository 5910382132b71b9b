"""Shrink the pretrained token vectors to the table that recall compares meanings with."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from memory_store.language import word_vectors
from memory_store.language.word_vectors import LEVELS, WIDTH
from training.token_vectors import token_vectors

_RARE = 24_000
"""The tokenizer numbers its tokens by frequency. Those below this number weigh less."""


def table(vectors: np.ndarray) -> dict[str, np.ndarray]:
    """For each token, the leading principal components in two bits each, and a weight."""
    lengths = np.linalg.norm(vectors, axis=1)
    known = lengths > 0
    directions = vectors[known] / lengths[known, None]
    directions -= directions.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(directions[::4].T))
    # A rotation gives all components the same spread, so that one set of levels suits them.
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0]
    reduced = directions @ (axes[:, -WIDTH:] / variances[-WIDTH:] ** 0.25 @ rotation).astype(np.float32)
    reduced /= reduced.std(axis=1, keepdims=True)
    levels = np.digitize(reduced, (LEVELS[1:] + LEVELS[:-1]) / 2)
    codes = np.zeros((len(vectors), WIDTH // 4), np.uint8)
    codes[known] = levels.reshape(len(levels), -1, 4) @ [64, 16, 4, 1]
    # The model gives longer vectors to words that say more.
    rarity = np.minimum(np.log(np.arange(len(vectors)) + 2) / np.log(_RARE), 1)
    weights = rarity**4 * lengths**2
    return {"codes": codes, "weights": np.round(weights * 255 / weights.max()).astype(np.uint8)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.word_vectors", description=__doc__)
    cache = Path(tempfile.gettempdir(), "memory-store-training", "token_vectors.npy")
    parser.add_argument("--cache", type=Path, default=cache, help="where the token vectors are kept")
    target = Path(word_vectors.__file__).with_suffix(".npz")
    np.savez_compressed(target, **table(token_vectors(parser.parse_args().cache)))
    print(f"{target} has {target.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
