"""A count of the whole service's fallbacks, which `status` reads in one step."""

import time
from typing import NamedTuple

from memory_store.storage.redis.keys import PREFIX
from memory_store.storage.stores import Stores

_KEY = f"{PREFIX}fallbacks"
"""Hash: the fields of `Fallbacks`."""
_KEPT = 7 * 86_400
"""Seconds without a fallback after which the count starts again."""


class Fallbacks(NamedTuple):
    batches: int
    last_at: float
    last_cause: str

    @property
    def warning(self) -> str:
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(self.last_at))
        return (
            f"Fallbacks to the extractive summarizer: {self.batches:,}, the last at {when}: {self.last_cause}"
        )


async def record_fallback(stores: Stores, cause: str) -> None:
    home = stores.redis.home
    await home.call("HSET", [_KEY], "last_at", int(time.time()), "last_cause", cause)
    await home.call("HINCRBY", [_KEY], "batches", 1)
    await home.call("EXPIRE", [_KEY], _KEPT)


async def recent_fallbacks(stores: Stores) -> Fallbacks | None:
    batches, at, cause = await stores.redis.home.call("HMGET", [_KEY], *Fallbacks._fields)
    return Fallbacks(int(batches), float(at), cause.decode()) if batches and at else None
