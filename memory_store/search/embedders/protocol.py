"""What search needs of an embedding model."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable


@runtime_checkable
class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Stored with the vectors. A query is compared only with vectors of the same name."""

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Sequence[Sequence[float]]:
        """A vector for each text. `query` tells questions from what is searched."""
