"""One worker process. Any number run side by side, and share nothing but the stores."""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from memory_store.storage.redis.keys import Queue
from memory_worker.health import redis_risks
from memory_worker.jobs.base import Services, log
from memory_worker.jobs.fleet import Fleet
from memory_worker.jobs.index import wake_unembedded
from memory_worker.jobs.leased import run_leased
from memory_worker.jobs.leases import Leases
from memory_worker.jobs.registry import SESSION_JOBS, slots_of
from memory_worker.jobs.runner import Runner
from memory_worker.jobs.sweep import catch_up, do_chores
from memory_worker.logs import cause_of

_ARCHIVE_BATCH = 250
_QUICKEST_POLL, _SLOWEST_POLL = 0.002, 0.1
_TICK = 2.0
_LAST_STEP = 2.0
"""Seconds for handing work back, and again for signing off. If Redis is away, the leases run out instead."""


class Worker:
    """Make it inside a running event loop."""

    def __init__(self, services: Services, redis_url: str) -> None:
        self.name = f"{socket.gethostname()}-{os.getpid()}-{os.urandom(3).hex()}"
        self._services = services
        self._runner = Runner(redis_url, self.name, self._job)
        self._running: set[asyncio.Task[None]] = set()
        self._busy: Counter[Queue] = Counter()
        self._nudge = asyncio.Event()
        self._stopping = False
        self._inspected = False
        self._hand_back: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def stop(self) -> None:
        """Claim no more, and let jobs finish for a while. Called again, hand them back at once."""
        if self._stopping and not self._hand_back.done():
            self._hand_back.set_result(None)
        self._stopping = True
        self._nudge.set()

    async def run(self) -> None:
        """Work until `stop`, through any outage of the stores."""
        log.info("worker_started", worker=self.name)
        timers = [asyncio.create_task(_every_tick(step)) for step in (self._beat, self._sweep, self._chores)]
        try:
            await self._dispatch()
        finally:
            for timer in timers:
                timer.cancel()
            await asyncio.gather(*timers, return_exceptions=True)
            await self._wind_down()
            log.info("worker_stopped", worker=self.name)

    async def _dispatch(self) -> None:
        pause = _QUICKEST_POLL
        while not self._stopping:
            self._nudge.clear()
            try:
                found = await self._claim()
            except Exception as error:
                log.warning("claim_failed", cause=cause_of(error))
                pause = 1.0
            else:
                # Work comes in bursts: look again soon after some, and seldom when idle.
                pause = _QUICKEST_POLL if found else min(pause * 1.25, _SLOWEST_POLL)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._nudge.wait()

    async def _claim(self) -> bool:
        settings = self._services.settings
        wanted = {queue: slots_of(queue, settings) - self._busy[queue] for queue in SESSION_JOBS}
        wanted["archive"] = _ARCHIVE_BATCH * (self._busy["archive"] < slots_of("archive", settings))
        token = os.urandom(8).hex()
        claimed = await Leases(self._services.stores.redis).claim(wanted, token, settings.lease)
        for queue, keys in claimed.items():
            for batch in [keys] if queue == "archive" else [[key] for key in keys]:
                self._busy[queue] += 1
                task = asyncio.create_task(self._start(queue, batch, token))
                self._running.add(task)
                task.add_done_callback(self._running.discard)
        return bool(claimed)

    async def _start(self, queue: Queue, keys: list[str], token: str) -> None:
        try:
            await self._runner.run(queue, keys, token)
        except Exception as error:
            log.warning("job_abandoned", job=queue, session=keys[0], cause=cause_of(error))
        finally:
            self._busy[queue] -= 1
            self._nudge.set()

    async def _job(self, queue: Queue, keys: list[str], token: str) -> None:
        await run_leased(self._services, queue, keys, token, self._hand_back)

    async def _beat(self) -> None:
        fleet = Fleet(self._services.stores.redis)
        for dead in await fleet.heartbeat(self.name):
            await self._runner.clear(dead)
            await fleet.leave(dead)
        await self._runner.clear(self.name)
        if not self._inspected:
            self._inspected = True
            for risk, advice in (await redis_risks(self._services.stores)).items():
                log.warning("redis_unsafe", risk=risk, advice=advice)

    async def _sweep(self) -> None:
        stores = self._services.stores
        await stores.mongo.prepare()
        if await Fleet(stores.redis).periodic_lock("sweep", self.name, _TICK * 0.9):
            await catch_up(stores)

    async def _chores(self) -> None:
        if await Fleet(self._services.stores.redis).periodic_lock("chores", self.name, _TICK * 0.9):
            await do_chores(self._services.stores)
            await wake_unembedded(self._services)

    async def _wind_down(self) -> None:
        log.info("worker_stopping", worker=self.name, jobs=len(self._running))
        if self._running:
            await asyncio.wait(self._running, timeout=self._services.settings.shutdown_grace)
        if not self._hand_back.done():
            self._hand_back.set_result(None)
        if self._running:
            await asyncio.wait(self._running, timeout=_LAST_STEP)
        for task in self._running:
            task.cancel()
        with suppress(Exception):  # if Redis is away, the next worker clears up
            async with asyncio.timeout(_LAST_STEP):
                await self._runner.clear(self.name)
                await Fleet(self._services.stores.redis).leave(self.name)
        await self._runner.close()


async def _every_tick(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await step()
        except Exception as error:
            log.warning("upkeep_failed", step=step.__name__.strip("_"), cause=cause_of(error))
        await asyncio.sleep(_TICK)
