"""How much of its `maxmemory` each Redis server has used."""

from contextlib import suppress
from typing import NamedTuple

from memory_store.checks import MAX_APPEND_BYTES
from memory_store.errors import BacklogFull, Unavailable
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection, Shard, ask_each

_PROBE = "#!lua\nreturn 1"
"""Redis refuses to start a script with this header while it is over `maxmemory`."""
_LEAST_FREE = 0.05


class MemoryUse(NamedTuple):
    used: int
    limit: int
    """With `used`, in bytes. It is 0 if the server has no limit, or refuses INFO."""
    is_full: bool

    def is_over(self, share: float) -> bool:
        return self.is_full or 0 < self.limit * share < self.used


async def primaries(redis: Connection) -> list[Shard]:
    """One shard of each server."""
    await redis.home.call("PING", ())  # a cluster that can't be reached fails here, once
    return [*{await shard.server(): shard for shard in redis.shards}.values()]


async def server_info(shard: Shard, *sections: str) -> dict[str, str]:
    """The server's INFO, which managed servers allow where they refuse CONFIG."""
    text = await shard.call("INFO", (), *sections)
    return dict(line.split(":", 1) for line in text.decode().splitlines() if ":" in line)


async def memory_use(shard: Shard) -> MemoryUse:
    try:
        await shard.send(("EVAL", _PROBE, 1, *shard.named([keys.BACKLOG])))
        refuses = False
    except BacklogFull:
        refuses = True
    info: dict[str, str] = {}
    with suppress(Unavailable):  # some servers refuse INFO, and then the probe alone decides
        info = await server_info(shard, "memory")
    used = int(info.get("used_memory", 0)) - int(info.get("mem_not_counted_for_evict", 0))
    limit = int(info.get("maxmemory", 0))
    # An append counts against the limit as it arrives, so appends already fail a little below it.
    lacks_room = limit > 0 and limit - used < min(limit * _LEAST_FREE, MAX_APPEND_BYTES)
    return MemoryUse(used, limit, refuses or (lacks_room and info.get("maxmemory_policy") == "noeviction"))


async def check_room(redis: Connection) -> None:
    """Raise `BacklogFull` if a server has no room for appends."""
    for use in (await ask_each(await primaries(redis), memory_use)).values():
        if use.is_full:
            figures = f" ({use.used:,} of {use.limit:,} bytes used)" if use.limit else ""
            raise BacklogFull(
                f"Redis is out of memory{figures}, so appends fail and only archiving and erasures go on: "
                "raise its maxmemory."
            )
