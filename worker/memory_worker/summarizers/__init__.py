"""Summarizers propose changes to a record: an LLM if one is set, or else the built-in extractive one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl

from memory_settings import Settings
from memory_worker.summarizers.base import Summarizer
from memory_worker.summarizers.extractive import Extractive

__all__ = ["Summarizer", "open_summarizer"]


@asynccontextmanager
async def open_summarizer(settings: Settings) -> AsyncIterator[Summarizer]:
    if not settings.llm_model:
        yield Extractive()
        return
    # Importing openai takes most of a second.
    from openai import AsyncOpenAI

    from memory_worker.summarizers.llm import LLM

    # Local servers need no key, but the client wants one. Retries are the job's, which backs off.
    key = settings.llm_api_key.get_secret_value().strip() if settings.llm_api_key else "none"
    # The client would append its path to a query, such as Azure's `?api-version=`.
    url, _, query = (settings.llm_base_url or "").partition("?")
    async with AsyncOpenAI(
        base_url=url or None,
        default_query=dict(parse_qsl(query)),
        api_key=key,
        timeout=settings.llm_timeout,
        max_retries=0,
    ) as client:
        yield LLM(client, settings.llm_model, settings)
