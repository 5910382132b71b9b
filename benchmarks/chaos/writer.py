"""A writer process: a backend that talks in several sessions at once, and logs what it was told."""

import asyncio
import json

from benchmarks.chaos.gateway_lane import GatewayLane
from benchmarks.chaos.group_lane import POLICY, GroupLane
from benchmarks.chaos.lane import Lane
from benchmarks.chaos.plan import SESSION_TTL, sessions_of
from memory_store import Memory, Policy

_MESSAGES_AN_APPEND = 2.1
_GATEWAY_PACE = 1.0
_GROUP_PACE = 2.0


class Writer:
    def __init__(self, plan, number, folder):
        self._plan = plan
        self._number = number
        self._folder = folder
        self._sessions = sessions_of(plan)
        self._acknowledged = 0
        self._failed = False

    async def run(self, redis_url, mongo_url):
        mine = [session for session in self._sessions if self._number in session.writers]
        appends = self._plan.messages / self._plan.writers / len(mine) / _MESSAGES_AN_APPEND
        clients = {}
        with (self._folder / f"writer-{self._number}.jsonl").open("w") as self._file:
            async with asyncio.TaskGroup() as lanes:
                lanes.create_task(self._use_gateway(redis_url, mongo_url))
                lanes.create_task(self._talk_in_groups(redis_url, mongo_url))
                for session in mine:
                    policy = Policy(**session.policy)
                    if policy not in clients:
                        clients[policy] = await Memory(redis_url, mongo_url, policy=policy).__aenter__()
                    lanes.create_task(self._converse(clients[policy], session, self._plan.seconds / appends))
        for client in clients.values():
            await client.close()

    def _has_enough(self):
        return self._acknowledged * self._plan.writers >= self._plan.messages

    def _is_done(self):
        return self._failed or (self._has_enough() and (self._folder / "all-struck").exists())

    def _write(self, event):
        print(json.dumps(event), file=self._file)

    async def _converse(self, memory, session, pace):
        lane = Lane(self._plan, memory, session, self._number, self._write)
        try:
            while not self._is_done():
                acknowledged = await lane.step()
                self._acknowledged += acknowledged
                await self._rest(pace, lane.rng)
        except Exception as error:
            lane.log("error", error=repr(error))
            self._failed = True

    async def _use_gateway(self, redis_url, mongo_url):
        async with Memory(redis_url, mongo_url) as memory:
            lane = GatewayLane(self._plan, memory, self._number, self._write)
            try:
                async with lane.serving(redis_url, mongo_url):
                    while not self._is_done():
                        await lane.step()
                        await self._rest(_GATEWAY_PACE, lane.rng)
                    await lane.check()
            except Exception as error:
                lane.log("error", error=repr(error))
                self._failed = True

    async def _talk_in_groups(self, redis_url, mongo_url):
        async with Memory(redis_url, mongo_url, policy=Policy(**POLICY)) as memory:
            lane = GroupLane(self._plan, memory, self._number, self._write)
            try:
                while not self._is_done():
                    await lane.step()
                    await self._rest(_GROUP_PACE, lane.rng)
            except Exception as error:
                lane.log("error", error=repr(error))
                self._failed = True

    async def _rest(self, pace, rng):
        """Bursts, and silences in which the session can expire. There are more of those in extra time."""
        if rng.random() >= (0.2 if self._has_enough() else pace / 10):
            await asyncio.sleep(rng.expovariate(4 / pace))
            return
        for _ in range(int(SESSION_TTL * rng.uniform(9, 40))):
            await asyncio.sleep(0 if self._is_done() else 0.1)
