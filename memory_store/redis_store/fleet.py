"""What the workers share: their heartbeats, and how far Redis has been checked against MongoDB."""

from collections.abc import AsyncIterator
from datetime import datetime

from memory_store.redis_store import keys
from memory_store.redis_store.connection import Connection

SILENCE = 20.0
"""Seconds without a heartbeat after which a worker counts as dead."""


class Fleet:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    async def beat(self, worker: str) -> list[str]:
        """Returns the dead workers."""
        return [
            name.decode()
            for name in await self._redis.run("beat", [keys.WORKERS], worker, int(SILENCE * 1000))
        ]

    async def leave(self, worker: str) -> None:
        await self._redis.call("ZREM", keys.WORKERS, worker)

    async def take_turn(self, duty: str, worker: str, seconds: float) -> bool:
        """True for one worker in each period."""
        return bool(await self._redis.call("SET", keys.turn(duty), worker, "NX", "PX", int(seconds * 1000)))

    async def swept(self) -> datetime | None:
        raw = await self._redis.call("GET", keys.SWEPT)
        return datetime.fromisoformat(raw.decode()) if raw else None

    async def set_swept(self, moment: datetime) -> None:
        await self._redis.call("SET", keys.SWEPT, moment.isoformat())

    async def live_sessions(self) -> AsyncIterator[list[str]]:
        """Keys of all the sessions that Redis holds, a page at a time."""
        cursor = 0
        while True:
            cursor, found = await self._redis.call("SCAN", cursor, "MATCH", keys.ALL_STATES, "COUNT", 1000)
            yield [keys.session_of(name.decode()) for name in found]
            if not cursor:
                return
