"""Reaching the stores. This is slow to import, so commands import it when they run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from memory_settings import Settings
from memory_store.checks import check_id
from memory_store.service import ServiceMemory
from memory_worker.cli.errors import CommandError
from memory_worker.local.servers import find_dev
from memory_worker.runtime.fleet import Fleet


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        causes = []
        for problem in error.errors():
            name = str(problem["loc"][0]) if problem["loc"] else ""
            name = f"MEMORY_{name.upper()}" if name.islower() else name
            causes.append(f"{name}: " * bool(name) + problem["msg"].removeprefix("Value error, "))
        raise CommandError(f"bad setting: {'; '.join(causes)}") from None
    except SettingsError as error:
        raise CommandError(f"bad setting: {error}") from None
    except UnicodeDecodeError:
        raise CommandError(".env is not UTF-8 text") from None


def find_urls(settings: Settings) -> tuple[str, str]:
    """The Redis and MongoDB URLs of the settings, or else of a running `dev`."""
    if settings.redis_url and settings.mongo_url:
        return settings.redis_url, settings.mongo_url
    if settings.redis_url or settings.mongo_url:
        # One store of `dev` beside another deployment's would mix their sessions up.
        missing = "MONGO" if settings.redis_url else "REDIS"
        raise CommandError(f"MEMORY_{missing}_URL is not set. Set both URLs, or neither to use `dev`.")
    if urls := find_dev():
        return urls
    raise CommandError("no stores: start `memory-store dev`, or set MEMORY_REDIS_URL and MEMORY_MONGO_URL.")


@asynccontextmanager
async def open_memory(namespace: str | None, **options: Any) -> AsyncIterator[ServiceMemory]:
    """A client for this namespace, or for that of the settings. `options` are those of `Memory`."""
    settings = load_settings()
    name = check_id(settings.namespace if namespace is None else namespace, "namespace")
    # Not `async with`, which loads a tokenizer that most commands don't need.
    memory = ServiceMemory(*find_urls(settings), namespace=name, redact=settings.redact_function(), **options)
    try:
        yield memory
    finally:
        await memory.close()


async def has_worker(memory: ServiceMemory) -> bool:
    return bool((await Fleet(memory.stores.redis).queue_stats()).workers)
