"""What the searches of one client share. Importing this loads no search library."""

import asyncio
import importlib
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass

from memory_store.codec import printable
from memory_store.errors import InvalidInput
from memory_store.messages.stored import Entry
from memory_store.search.cache import Breaker, Cache
from memory_store.search.embedders.protocol import Embedder
from memory_store.storage.stores import Stores


@dataclass(frozen=True, slots=True)
class Hit(Entry):
    session_id: str
    score: float
    """Higher is better. Scores compare only within one search."""
    excerpt: str
    """The message's text, or the passage of a long one that matched."""


class Hits(list[Hit]):
    """The messages that match. `degraded` says why there may be others, and is usually empty."""

    def __init__(self, hits: Iterable[Hit] = (), degraded: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.degraded = list(degraded)


_LONGEST_QUERY = 2000


_importing = threading.Lock()

if hasattr(os, "register_at_fork"):  # a child forked during the import would deadlock on it
    os.register_at_fork(
        before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
    )


class Searcher:
    def __init__(self, stores: Stores, embedder: Embedder | None, cache_bytes: int) -> None:
        if embedder is not None and not (isinstance(embedder, Embedder) and embedder.name):
            raise InvalidInput("embedder must have a `name` and an `embed` method, as OnnxEmbedder does")
        self.stores = stores
        self.embedder = embedder
        self.model = embedder.name if embedder else ""
        self.cache = Cache(cache_bytes, stores.segments.infos)
        self.mongo_breaker, self.embedder_breaker = Breaker(), Breaker()
        self._ready = False

    async def ready(self) -> None:
        """Load numpy, the scorer and the rest without holding up the event loop."""
        if not self._ready:
            await asyncio.to_thread(_import)
            self._ready = True


def _import() -> None:
    with _importing:
        importlib.import_module("memory_store.search.recall")
        importlib.import_module("memory_store.language.scorer").load()


def check_query(query: object) -> str:
    """Backends pass whatever the user wrote, so a long query is cut to its start and end, not refused."""
    if not isinstance(query, str):
        raise InvalidInput(f"query must be a string, not {type(query).__name__}")
    if len(query) > _LONGEST_QUERY:
        query = f"{query[: _LONGEST_QUERY // 2]} {query[-_LONGEST_QUERY // 2 :]}"
    return printable(query).strip()


def check_scope(recall_from: object) -> bool:
    """Whether all of the user's sessions are searched."""
    if recall_from not in ("session", "user"):
        raise InvalidInput('recall_from must be "session" or "user"')
    return recall_from == "user"
