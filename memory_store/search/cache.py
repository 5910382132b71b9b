"""What a backend process keeps between queries."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

from memory_store.errors import MemoryStoreError, Unavailable, Unreadable
from memory_store.storage.mongo.segments import SegmentInfo

if TYPE_CHECKING:  # it needs numpy, which a client loads only at its first search
    from memory_store.search.loaded import LoadedIndex

KEPT = 300.0
"""Seconds until an index is dropped, so that text erased by another process does not stay in this one."""
_PAUSE = 5.0
"""Seconds between tries of a service that has failed."""


class _Salvage(NamedTuple):
    """An index that an erasure has taken out of the cache."""

    key: str
    loaded: "LoadedIndex"
    expires: float
    """By the event loop's clock."""
    erased: frozenset[str] = frozenset()
    """Keys of the sessions and users that were erased from."""


class Cache:
    """Indexes by the key of their session or user, up to a size. The least recently used is evicted."""

    def __init__(self, limit: int, stored: Callable[[Sequence[str]], Awaitable[list[SegmentInfo]]]) -> None:
        """`stored` lists the segments that MongoDB has for some sessions."""
        self._limit, self._stored = limit, stored
        self._salvaging: dict[asyncio.Task[None], _Salvage] = {}
        self.bytes = 0
        self._entries: OrderedDict[str, tuple[LoadedIndex, int, asyncio.TimerHandle]] = OrderedDict()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def get(self, key: str) -> "LoadedIndex | None":
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: str, loaded: "LoadedIndex", expires: float | None = None) -> None:
        self._drop(key)
        if (size := loaded.nbytes) <= self._limit:
            loop = asyncio.get_running_loop()
            self._entries[key] = loaded, size, loop.call_at(expires or loop.time() + KEPT, self._drop, key)
            self.bytes += size
            while self.bytes > self._limit:
                self._drop(next(iter(self._entries)))

    def lock(self, key: str) -> asyncio.Lock:
        """Held while loading, so that concurrent first queries load once."""
        return self._locks.setdefault(key, asyncio.Lock())

    def forget(self, *keys: str) -> None:
        """After an erasure, drop all that comes from these sessions or users.

        The erasure has removed the segments that it touched from MongoDB. The others come back into the
        cache once MongoDB has said which they are, so that a rewind doesn't cost the whole index.
        """
        held = [_Salvage(name, loaded, timer.when()) for name, (loaded, _, timer) in self._entries.items()]
        for task, each in list(self._salvaging.items()):
            # Its list may be from before this erasure.
            if not each.loaded.sources.isdisjoint(keys) and task.cancel():
                del self._salvaging[task]
                held.append(each)
        for each in held:
            if erased := each.loaded.sources.intersection(keys):
                self._drop(each.key)
                salvage = each._replace(erased=each.erased | erased)
                task = asyncio.create_task(self._salvage(salvage))
                self._salvaging[task] = salvage
                task.add_done_callback(lambda done: self._salvaging.pop(done, None))

    async def _salvage(self, salvage: _Salvage) -> None:
        key, loaded, expires, erased = salvage
        names_the_user = any(each not in loaded.indexes for each in erased)
        touched = set(loaded.indexes if names_the_user else erased)
        async with self.lock(key):
            with suppress(MemoryStoreError):
                stored = await self._stored(list(touched))
                if key not in self._entries and (rest := loaded.reduced_to(touched, stored)):
                    self.put(key, rest, expires)

    def clear(self) -> None:
        for task in self._salvaging:
            task.cancel()
        for name in list(self._entries):
            self._drop(name)

    def _drop(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self.bytes -= entry[1]
            entry[2].cancel()


@dataclass(slots=True)
class Breaker:
    """A circuit breaker: after a failure, one query every few seconds tries the service. Others skip it."""

    _retry_at: float = field(default=0.0, init=False)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        if self._retry_at:
            if time.monotonic() < self._retry_at:
                raise Unavailable("it failed a moment ago")
            self._retry_at = time.monotonic() + _PAUSE
        try:
            yield
        except Unreadable:  # damage to one session does not mean that the service is down
            raise
        except Unavailable:
            self._retry_at = time.monotonic() + _PAUSE
            raise
        self._retry_at = 0.0
