"""How the stores and the work are doing, for `status`, the metrics and a starting worker."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from memory_store.errors import BacklogFull, MemoryStoreError, Unavailable
from memory_store.storage.redis.connection import ask_each
from memory_store.storage.stores import Stores
from memory_worker.runtime.capacity import check_room, primaries, server_info
from memory_worker.runtime.fleet import Fleet, QueueStats

_PATIENCE = 5.0
"""Seconds. Prometheus gives up on a scrape after 10."""
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Health:
    errors: dict[str, str | None]
    """For "redis" and "mongodb": why it is down, if it is."""
    queue_stats: QueueStats | None
    """None while Redis is down."""

    def problems(self, max_wait: float) -> list[str]:
        """Why work isn't moving. Work may wait, or go on failing, for `max_wait` seconds."""
        found = [error for error in self.errors.values() if error]
        if self.queue_stats is None:
            return found
        if not self.queue_stats.workers:
            found.append("No worker is running: start one with `memory-store worker`.")
        for queue, load in self.queue_stats.queues.items():
            if load.oldest_due > max_wait:
                found.append(f"Work in the {queue} queue has waited {load.oldest_due:,.0f} s for a worker.")
            if (failure := load.longest_failure) and (seconds := time.time() - failure.since) > max_wait:
                found.append(
                    f"Work in the {queue} queue has been failing for {seconds:,.0f} s: {failure.cause}"
                )
        return found


async def check(stores: Stores) -> Health:
    # A read, because MongoDB answers a ping without a login.
    (queue_stats, redis), (_, mongo) = await asyncio.gather(
        _attempt("Redis", Fleet(stores.redis).queue_stats()), _attempt("MongoDB", stores.sessions.get(""))
    )
    return Health({"redis": redis, "mongodb": mongo}, queue_stats)


async def _attempt(store: str, call: Awaitable[_T]) -> tuple[_T | None, str | None]:
    try:
        async with asyncio.timeout(_PATIENCE):
            return await call, None
    except MemoryStoreError as error:
        return None, str(error)
    except TimeoutError:
        return None, f"{store} is unavailable: no answer in {_PATIENCE:g} s"


async def redis_problems(stores: Stores) -> list[str]:
    """Why a Redis that is up refuses appends, or can lose them while nothing has crashed."""
    problems = []
    with suppress(Unavailable):  # `check` and `redis_risks` report that
        try:
            await check_room(stores.redis)
        except BacklogFull as error:
            problems.append(str(error))
        policies = _eviction_policies(await _server_infos(stores))
        problems += [_eviction_advice(policy) for policy in policies if policy.startswith("allkeys")]
    return problems


async def redis_risks(stores: Stores) -> dict[str, str]:
    """Settings under which Redis can lose unarchived messages: what to do about each, by name."""
    try:
        infos = await _server_infos(stores)
    except MemoryStoreError as error:
        return {"unknown": f"Redis's eviction and persistence settings could not be checked. {error}"}
    risks = {}
    if policies := _eviction_policies(infos):
        risks["eviction"] = _eviction_advice(min(policies))  # "allkeys" is the worse, and sorts first
    if any(info.get("aof_enabled") == "0" for info in infos):
        risks["persistence"] = (
            "Redis keeps no append-only file, so a crash loses unarchived messages: set appendonly to yes."
        )
    return risks


async def _server_infos(stores: Stores) -> list[dict[str, str]]:
    return [*(await ask_each(await primaries(stores.redis), server_info)).values()]


def _eviction_policies(infos: list[dict[str, str]]) -> set[str]:
    return {info.get("maxmemory_policy", "noeviction") for info in infos} - {"noeviction"}


def _eviction_advice(policy: str) -> str:
    lost = "unarchived messages" if policy.startswith("allkeys") else "idempotency keys"
    return f"Redis may evict keys ({policy}), and with them {lost}: set maxmemory-policy to noeviction."
