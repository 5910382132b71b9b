"""Calling an embedder, and checking what it returns."""

from collections.abc import Sequence

import numpy as np

from memory_store.errors import Unavailable
from memory_store.language.secrets import redact_secrets
from memory_store.search.embedders.protocol import Embedder
from memory_store.search.segment import Floats


async def embed(embedder: Embedder, texts: Sequence[str], *, query: bool = False) -> Floats:
    """A vector of length 1 for each text. The embedder is sent no secret."""
    found = await embedder.embed(list(map(redact_secrets, texts)), query=query)
    try:
        vectors = np.array(found, np.float32)
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
        raise Unavailable("the embedder did not return one vector of numbers for each text")
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit
