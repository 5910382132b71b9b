"""Embeddings from any OpenAI-compatible endpoint."""

import asyncio
import os
from collections.abc import Sequence
from functools import partial

from memory_store.checks import check_id, check_number
from memory_store.errors import InvalidInput, Unavailable

_TIMEOUT = 60.0


class OpenAIEmbedder:
    """Needs the `openai` extra. `base_url` and `api_key` default to OPENAI_BASE_URL and OPENAI_API_KEY.

    `batch_size` is the most texts in one request.
    """

    def __init__(
        self,
        model: str = "text-embedding-3-small",
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        batch_size: int = 32,
    ) -> None:
        try:
            from openai import AsyncOpenAI
        except ImportError:
            raise InvalidInput("OpenAIEmbedder needs memory-store's `openai` extra") from None
        self.name = check_id(model, "model")
        self._batch_size = check_number(batch_size, "batch_size", 1)
        # Local servers need no key, but the SDK does. Workers retry with a backoff of their own.
        key = api_key or os.environ.get("OPENAI_API_KEY") or "none"
        self._connect = partial(AsyncOpenAI, base_url=base_url, api_key=key, timeout=_TIMEOUT, max_retries=0)
        self._clients: dict[asyncio.AbstractEventLoop, AsyncOpenAI] = {}

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> list[list[float]]:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:  # connections belong to one loop
            client = await asyncio.to_thread(self._connect)  # it reads certificates
            self._clients = {other: c for other, c in self._clients.items() if not other.is_closed()}
            self._clients.setdefault(loop, client)
        embeddings = self._clients[loop].embeddings
        vectors: list[list[float]] = []
        for start in range(0, len(texts), self._batch_size):
            batch = list(texts[start : start + self._batch_size])
            try:
                reply = await embeddings.create(model=self.name, input=batch)
                vectors += [item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)]
            except Exception as error:
                # The endpoint's own words may quote the text or the key.
                status = f" (HTTP {code})" if (code := getattr(error, "status_code", None)) else ""
                raise Unavailable(f"the embedding endpoint failed: {type(error).__name__}{status}") from None
        return vectors

    async def close(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.close()
