"""Reaching the stores. This is slow to import, so commands import it when they run."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_settings import SettingsError

from memory_settings import Settings
from memory_store import Memory, Page
from memory_store.checks import check_id
from memory_store.names import session_ref
from memory_store.session.open import open_transcript
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.storage.stores import Stores
from memory_worker.cli.errors import CommandError
from memory_worker.jobs.fleet import Fleet
from memory_worker.local import find_dev

_Item = TypeVar("_Item")
_PAGE = 1000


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


@dataclass(frozen=True, slots=True)
class Tenant:
    """One namespace in the stores. Commands go past the client only for what it has no call for."""

    stores: Stores
    namespace: str

    def client(self, **options: Any) -> Memory:
        """A client on these connections, which needs no closing."""
        redis, mongo = self.stores.redis.client, self.stores.mongo.client
        return Memory(redis, mongo, namespace=self.namespace, **options)

    def key(self, session_id: str) -> str:
        return session_ref(self.namespace, check_id(session_id, "session_id")).key

    async def transcript(self, session_id: str) -> Transcript:
        """Unlike `history`, this leaves an expired session out of Redis, which a bulk read would fill."""
        key = self.key(session_id)
        if await self.stores.live.state(key):
            return await open_transcript(self.stores, Caller(session_ref(self.namespace, session_id)))
        doc = await self.stores.sessions.get(key)
        return Transcript(self.stores, doc, await self.stores.messages.last_seq(doc) if doc.stored else 0)

    async def why_missing(self, session_id: str) -> str | None:
        """That there is no such session, in words; or None if there is."""
        transcript = await self.transcript(session_id)
        if transcript.last or transcript.doc.id:
            return None
        return f"there is no session {session_id!r} in the namespace {self.namespace!r}"

    async def has_worker(self) -> bool:
        return bool((await Fleet(self.stores.redis).queue_stats()).workers)


@asynccontextmanager
async def open_tenant(namespace: str | None) -> AsyncIterator[Tenant]:
    settings = load_settings()
    name = check_id(settings.namespace if namespace is None else namespace, "namespace")
    stores = Stores(*find_urls(settings))
    try:
        yield Tenant(stores, name)
    finally:
        await stores.close()


async def every(
    call: Callable[..., Awaitable[Page[_Item]]], limit: int | None = None
) -> AsyncIterator[_Item]:
    """The items of a paged call, up to `limit`."""
    cursor = None
    while limit != 0:
        page = await call(cursor=cursor, limit=min(limit or _PAGE, _PAGE))
        for item in page.items:
            yield item
        limit = None if limit is None else limit - len(page.items)
        if (cursor := page.next) is None:
            return
