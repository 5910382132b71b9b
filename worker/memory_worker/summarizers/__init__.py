"""Summarizers propose changes to a record: an LLM if one is set, or else the built-in extractive one."""

import os
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl

from memory_settings import Settings
from memory_settings.namespaces import read_namespaces
from memory_store.codec import dumps
from memory_worker.summarizers.base import Summarizer
from memory_worker.summarizers.extractive import Extractive

__all__ = ["Summarizer", "Summarizers", "open_summarizer"]


class Summarizers:
    """The summarizer of each namespace, which is given as JSON text.

    One in `MEMORY_NAMESPACES` has its own, with its own connections, from its first job on.
    """

    def __init__(self, settings: Settings) -> None:
        self._general = settings
        self._changes = {dumps(name): each for name, each in read_namespaces(settings.namespaces).items()}
        self._opened: dict[str, Summarizer] = {}
        self._stack = AsyncExitStack()
        if settings.llm_model or any(each.get("llm_model") for each in self._changes.values()):
            import_module("memory_worker.summarizers.llm")  # now, or the first job would stall all others

    def settings_of(self, namespace: str) -> Settings:
        changes = self._changes.get(namespace)
        return self._general.model_copy(update=changes) if changes else self._general

    def with_own_model(self) -> tuple[str, ...]:
        """The namespaces that have another model, endpoint or account than the general one, or no LLM."""

        def model_of(settings: Settings) -> tuple[object, ...]:
            return (
                (settings.llm_model, settings.llm_base_url, settings.llm_api_key)
                if settings.llm_model
                else ()
            )

        general = model_of(self._general)
        return tuple(name for name in self._changes if model_of(self.settings_of(name)) != general)

    async def of(self, namespace: str) -> Summarizer:
        name = namespace if namespace in self._changes else ""
        if name not in self._opened:
            opening = open_summarizer(self.settings_of(name), self._changes.get(name, ()))
            self._opened[name] = await self._stack.enter_async_context(opening)
        return self._opened[name]

    async def aclose(self) -> None:
        await self._stack.aclose()


@asynccontextmanager
async def open_summarizer(settings: Settings, own: Collection[str] = ()) -> AsyncIterator[Summarizer]:
    """`own` names the settings that come from `MEMORY_NAMESPACES`."""
    if not settings.llm_model:
        yield Extractive()
        return
    # Importing openai takes most of a second.
    from openai import AsyncOpenAI

    from memory_worker.summarizers.llm import LLM

    # Local servers need no key, but the client wants one. Retries are the job's, which backs off.
    key = (settings.llm_api_key.get_secret_value().strip() if settings.llm_api_key else "") or "none"
    # The client would append its path to a query, such as Azure's `?api-version=`.
    url, _, query = (settings.llm_base_url or os.environ.get("OPENAI_BASE_URL", "")).partition("?")
    async with AsyncOpenAI(
        base_url=url or None,
        default_query=dict(parse_qsl(query)),
        default_headers=_only_this_key(key) if "llm_api_key" in own else None,
        api_key=key,
        timeout=settings.llm_timeout,
        max_retries=0,
    ) as client:
        yield LLM(client, settings.llm_model, settings, is_tenants=bool(own))


def _only_this_key(key: str) -> dict[str, Any]:
    """Headers that undo those which the client takes from the environment: they are the general account's."""
    from openai import Omit

    custom = [
        line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    ]
    names = ["OpenAI-Organization", "OpenAI-Project", *custom]
    omitted = {name: Omit() for name in names if name.lower() not in ("", "authorization")}
    return {**omitted, "Authorization": f"Bearer {key}"}
