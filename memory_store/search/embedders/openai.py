"""Embeddings from any OpenAI-compatible endpoint."""

import asyncio
import os
import re
import time
from collections.abc import Sequence
from functools import partial
from urllib.parse import parse_qsl

from memory_store.checks import check_id, check_number
from memory_store.errors import InvalidInput, Unavailable
from memory_store.retry_after import seconds_to_wait
from memory_store.search.embedders.errors import Busy, Refused

_TIMEOUT = 60.0
_LONGEST_PAUSE = 3600.0
_REFUSALS = {400: "", 413: "", 422: "", 403: "moderation|flagged", 429: "too large"}
"""Statuses that are about the request itself, if the endpoint's message has these words."""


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
        self.batch_size = check_number(batch_size, "batch_size", 1)
        # Local servers need no key, but the SDK does. Workers retry with a backoff of their own.
        key = api_key or os.environ.get("OPENAI_API_KEY") or "none"
        # The SDK would append its path to a query, such as Azure's `?api-version=`.
        url, _, query = (base_url or os.environ.get("OPENAI_BASE_URL", "")).partition("?")
        self._connect = partial(
            AsyncOpenAI,
            base_url=url or None,
            default_query=dict(parse_qsl(query)),
            api_key=key,
            timeout=_TIMEOUT,
            max_retries=0,
        )
        self._resume_at = 0.0
        self._clients: dict[asyncio.AbstractEventLoop, AsyncOpenAI] = {}

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> list[list[float]]:
        if (
            pause := self._resume_at - time.monotonic()
        ) > 0:  # for every session, not only the one that heard
            raise Busy("the embedding endpoint has asked for a pause (Retry-After)", pause)
        loop = asyncio.get_running_loop()
        if loop not in self._clients:  # connections belong to one loop
            client = await asyncio.to_thread(self._connect)  # it reads certificates
            self._clients = {other: c for other, c in self._clients.items() if not other.is_closed()}
            self._clients.setdefault(loop, client)
        embeddings = self._clients[loop].embeddings
        vectors: list[list[float]] = []
        for start in range(0, len(texts), self.batch_size):
            batch = list(texts[start : start + self.batch_size])
            try:
                reply = await embeddings.create(model=self.name, input=batch)
                vectors += [item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)]
            except Exception as error:
                raise self._failure(error) from None
        return vectors

    def _failure(self, error: Exception) -> Unavailable:
        from openai import APIStatusError

        # The endpoint's own words may quote the text or the key, so they are not passed on.
        cause = f"the embedding endpoint failed: {type(error).__name__}"
        if not isinstance(error, APIStatusError):
            return Unavailable(cause)
        status = error.status_code
        cause += f" (HTTP {status})"
        if status in _REFUSALS and re.search(_REFUSALS[status], error.response.text, re.IGNORECASE):
            return Refused(cause)
        if (pause := min(seconds_to_wait(error.response.headers) or 0, _LONGEST_PAUSE)) > 0:
            self._resume_at = time.monotonic() + pause
            return Busy(cause, pause)
        return Unavailable(cause)

    async def close(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.close()
