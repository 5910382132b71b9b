"""What a text is about, as the weighted sum of a small vector for each of its tokens.

That is much rougher than an embedding model, and takes microseconds. It is enough to bring "surfing" near
"outdoor activities". `python -m training.word_vectors` writes the table. The search index stores these
vectors, so raise `ANALYSIS` after the table has changed.
"""

from functools import cache
from importlib.resources import files
from itertools import product

import numpy as np
from numpy.typing import NDArray

from memory_store import tokens
from memory_store.text import comparable

WIDTH = 64
LEVELS = np.array([-1.51, -0.453, 0.453, 1.51], np.float32)
"""The table has two bits for each number. These four values lose least of a normal distribution."""
_BYTES = np.array(list(product(LEVELS, repeat=4)))
"""The four numbers that each byte stands for."""


def meaning_of(text: str) -> NDArray[np.float32]:
    """A unit vector in which rare words count most, or zeros if the text has no word."""
    weights, vectors = _vectors(text)
    return unit(weights @ vectors)


def wording_of(text: str) -> NDArray[np.float32]:
    """The same with all words alike, so that pronouns and question words show."""
    weights, vectors = _vectors(text)
    return unit(np.sign(weights) @ vectors)


def unit(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    scaled: NDArray[np.float32] = vector / (float(vector @ vector) ** 0.5 or 1)
    return scaled


def _vectors(text: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The weight and the vector of each token."""
    codes, weights = _table()
    ids = tokens.load("o200k_base").encode_ordinary(" " + " ".join(comparable(text).split()))
    return weights.take(ids), _BYTES.take(codes.take(ids, axis=0), axis=0).reshape(-1, WIDTH)


@cache
def _table() -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    with files(__package__).joinpath("word_vectors.npz").open("rb") as file, np.load(file) as arrays:
        return arrays["codes"], arrays["weights"].astype(np.float32)
