"""Which shards a worker asks for work next, and how long it waits between."""

import random
import time
from collections import deque

from memory_store.storage.redis.connection import Shard
from memory_store.storage.redis.servers import Server
from memory_worker.runtime.intervals import Intervals

_SHARDS_A_POLL = 4
_QUICKEST = 0.002
_SLOWEST_ROUND = 6
"""An idle worker asks every shard of a cluster within the time of this many of its slowest polls."""


class Polling:
    def __init__(self, shards: list[Shard], intervals: Intervals) -> None:
        self._shards = deque(shards)
        self._shards.rotate(random.randrange(len(shards)))
        self._at_once = min(len(shards), _SHARDS_A_POLL)
        self._slowest = intervals.slowest_poll * min(1, _SLOWEST_ROUND * self._at_once / len(shards))
        self._rest = intervals.after_outage
        self._resting: dict[Server | None, float] = {}
        self._quiet = 0
        self.pause = _QUICKEST

    def next_shards(self) -> list[Shard]:
        self._shards.rotate(self._at_once)
        self._resting = {server: end for server, end in self._resting.items() if end > time.monotonic()}
        return [self._shards[index] for index in range(self._at_once)]

    async def may_ask(self, shard: Shard) -> bool:
        """Not on a server that failed just now, which would hold up the others. None is a cluster unseen."""
        return not self._resting or (None not in self._resting and await shard.server() not in self._resting)

    async def failed(self, shard: Shard, seconds: float) -> None:
        """Leave the shard's server alone for a while, and for the `seconds` that the failure took."""
        server = await shard.server()
        self._resting[server] = time.monotonic() + self._rest + seconds

    def ended(self, *, wants_more: bool, idle: bool) -> None:
        """Poll quickly after finding work, since more tends to follow, and slowly when there is none."""
        self.pause = _QUICKEST if wants_more else min(self.pause * 1.25, self._slowest)
        self._quiet = self._quiet + self._at_once if idle and not self._resting else 0

    @property
    def nothing_due(self) -> bool:
        """Whether every shard has been asked in vain since the worker's last job."""
        return self._quiet >= len(self._shards)
