"""One worker process. Any number run side by side, and share nothing but the stores."""

import asyncio
import os
import socket
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import structlog

from memory_settings import Settings
from memory_store.errors import BacklogFull, MemoryStoreError, Unavailable
from memory_store.storage.redis.keys import QUEUES, Queue, short_hash
from memory_store.storage.stores import Stores
from memory_worker.runtime import metrics
from memory_worker.runtime.arq_bridge import ARQ_QUEUES, Runner
from memory_worker.runtime.capacity import check_room
from memory_worker.runtime.fleet import Fleet
from memory_worker.runtime.health import redis_risks
from memory_worker.runtime.intervals import Intervals
from memory_worker.runtime.leases import Leases, Outcome, Slots
from memory_worker.runtime.logs import cause_of
from memory_worker.runtime.polling import Polling

log = structlog.get_logger()

_ARCHIVE_BATCH = 500
_FIXED_SLOTS: dict[Queue, int] = {"archive": 2, "index": 2}
"""Jobs at a time. The other queues have `worker_slots` each. No slot is shared, so no queue starves."""
_TICKS_TO_MAKE_ROOM = 3
_LAST_STEP = 2.0
"""Seconds for each step of a shutdown. If Redis doesn't answer in time, the leases run out instead."""


@dataclass(frozen=True, slots=True)
class Jobs:
    """The work that a worker is given."""

    run: Callable[[Queue, list[str]], Awaitable[dict[str, Outcome]]]
    """Works on the claimed sessions of a queue: a batch for archiving, and otherwise one."""
    delay: Callable[[Queue], float]
    """Seconds from new messages to a queue's job."""
    periodic: tuple[str, ...]
    """The names of the jobs that one of the workers runs at each tick."""
    run_periodic: Callable[[str], Awaitable[None]]
    making_room: tuple[str, ...]
    """The periodic jobs that must also run while Redis is full."""
    own_models: tuple[str, ...]
    """The namespaces that don't use the general model, as JSON text."""


class Worker:
    """Claims due sessions, and holds their leases while the jobs run. Make it in a running event loop."""

    def __init__(
        self, jobs: Jobs, stores: Stores, redis_url: str, settings: Settings, intervals: Intervals
    ) -> None:
        self.name = f"{socket.gethostname()}-{os.getpid()}-{os.urandom(3).hex()}"
        self._jobs, self._stores, self._settings, self._intervals = jobs, stores, settings, intervals
        self._leases, self._fleet = Leases(stores.redis), Fleet(stores.redis)
        self._runner = Runner(
            redis_url, self.name, intervals, run_leased=self._run_leased, run_periodic=self._run_periodic
        )
        self._periodic = {name: asyncio.Lock() for name in jobs.periodic}
        self._running: set[asyncio.Task[None]] = set()
        own_models = tuple(map(short_hash, jobs.own_models))
        self._slots = {queue: Slots(settings.worker_slots, own_models) for queue in QUEUES}
        self._slots |= {queue: Slots(count) for queue, count in _FIXED_SLOTS.items()}
        self._wake = asyncio.Event()
        self._stopping = False
        self._full_since: float | None = None
        self._hand_back: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def stop(self) -> None:
        """Claim no more, and let jobs finish for a while. Called again, hand them back at once."""
        if self._stopping and not self._hand_back.done():
            self._hand_back.set_result(None)
        self._stopping = True
        self._wake.set()

    async def run(self, *, burst: bool = False) -> None:
        """Work until `stop`, through any outage of the stores. With `burst`, only until nothing is due."""
        log.info("worker_started", worker=self.name)
        # The heartbeat precedes arq's first write, so that others know to clean up if this worker dies.
        arq_loop = self._runner.run_loop(self._periodic, on_startup=lambda _: self._heartbeat())
        loops = (arq_loop, self._send_heartbeats(), self._erase_while_full(), self._count_usage())
        background = [asyncio.create_task(loop) for loop in loops]
        try:
            await self._dispatch(burst)
        finally:
            await self._shut_down(background)
            log.info("worker_stopped", worker=self.name)

    async def _dispatch(self, burst: bool) -> None:
        polling = Polling(self._stores.redis.shards, self._intervals)
        while not self._stopping:
            self._wake.clear()
            await self._poll(polling)
            if burst and await self._burst_is_over(polling):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(polling.pause):
                    await self._wake.wait()

    async def _burst_is_over(self, polling: Polling) -> bool:
        """Whether nothing is due. Raises `BacklogFull` if Redis stays full, since arq then runs no job."""
        now = time.monotonic()
        if self._slots["archive"].running:  # which may still make room
            self._full_since = None
        elif polling.nothing_due or not self._runner.ready:
            try:
                with suppress(Unavailable):
                    await check_room(self._stores.redis)
                self._full_since = None
            except BacklogFull:
                self._full_since = self._full_since or now
                if now - self._full_since > _TICKS_TO_MAKE_ROOM * self._intervals.tick:
                    raise
                return False
        return polling.nothing_due

    async def _poll(self, polling: Polling) -> None:
        """Claim from the next few shards, and start the jobs."""
        settings, token = self._settings, os.urandom(8).hex()
        idle, wants_more = self._runner.idle and not self._running, False
        room = _ARCHIVE_BATCH * self._slots["archive"].has_room
        slots = {queue: self._slots[queue] for queue in ARQ_QUEUES if self._runner.ready}
        batch: list[str] = []
        for shard in polling.next_shards():
            started = time.monotonic()
            try:
                if not await polling.may_ask(shard):
                    continue
                claimed = await self._leases.claim(shard, room - len(batch), slots, token, settings.lease)
            except Exception as error:
                log.warning("claim_failed", cause=cause_of(error))
                await polling.failed(shard, time.monotonic() - started)
                continue
            batch += claimed.archive
            for queue, namespace, key in claimed.jobs:
                self._launch(queue, namespace, [key], token)
            # With a queue's slots full, the end of a job brings the next poll.
            has_room = any(self._slots[queue].has_room for queue, _, _ in claimed.jobs)
            wants_more = wants_more or has_room or bool(claimed.archive) or claimed.more
            idle = idle and not any(claimed)
        if batch:
            self._launch("archive", "", batch, token)
        polling.ended(wants_more=wants_more, idle=idle)

    def _launch(self, queue: Queue, namespace: str, keys: list[str], token: str) -> None:
        slots = self._slots[queue]
        slots.start(namespace)

        def ended(task: asyncio.Task[None]) -> None:
            self._running.discard(task)
            slots.running -= Counter([namespace])
            self._wake.set()

        task = asyncio.create_task(self._start(queue, keys, token))
        self._running.add(task)
        task.add_done_callback(ended)

    async def _start(self, queue: Queue, keys: list[str], token: str) -> None:
        try:
            if queue in ARQ_QUEUES:
                await self._runner.run(queue, keys[0], token)
            else:
                await self._run_leased(queue, keys, token)
        except Exception as error:
            log.warning("job_abandoned", job=queue, session=keys[0], cause=cause_of(error))
            later = Outcome(again_in=self._intervals.after_outage)
            with suppress(MemoryStoreError):  # if Redis is down, the lease runs out instead
                await self._leases.release(queue, dict.fromkeys(keys, later), token, 0)

    async def _run_leased(self, queue: Queue, keys: list[str], token: str) -> None:
        """Do the work, renewing the lease meanwhile, and release the sessions. Shutdown cuts it short."""
        leases, lease = self._leases, self._settings.lease
        started, ended_well = time.monotonic(), False
        task = asyncio.ensure_future(self._jobs.run(queue, keys))
        either: list[asyncio.Future[Any]] = [task, self._hand_back]
        try:
            while not task.done() and not self._hand_back.done():
                done, _ = await asyncio.wait(either, timeout=lease / 3, return_when=asyncio.FIRST_COMPLETED)
                with suppress(MemoryStoreError):
                    # Archiving must finish even without its lease: if the session was deleted meanwhile,
                    # it removes the messages that it has just stored.
                    if not done and not await leases.renew(queue, keys, token, lease) and queue != "archive":
                        log.warning("lease_lost", job=queue, session=keys[0])
                        return
            outcomes = task.result() if task.done() else dict.fromkeys(keys, Outcome(again_in=0))
            task.cancel()
            await leases.release(queue, outcomes, token, self._jobs.delay(queue))
            ended_well = not any(outcome.failure for outcome in outcomes.values())
        except Exception as error:  # Redis is down: the lease runs out, and the work is claimed again
            log.warning("job_abandoned", job=queue, session=keys[0], cause=cause_of(error))
        finally:
            task.cancel()
            seconds = time.monotonic() - started
            metrics.record_job(queue, seconds, failed=not ended_well)
            log.debug("job_ended", job=queue, sessions=len(keys), seconds=round(seconds, 4))

    async def _run_periodic(self, name: str) -> None:
        """Every worker schedules it, and the first to take the lock runs it."""
        if not self._periodic[name].locked():  # else the last run isn't over
            async with self._periodic[name]:
                with _upkeep(name):
                    if await self._fleet.periodic_lock(name, self.name, self._intervals.tick * 0.75):
                        await self._jobs.run_periodic(name)

    async def _heartbeat(self) -> None:
        self._runner.follow_clock()
        for dead in await self._fleet.heartbeat(self.name):
            await self._runner.clear(dead)
            await self._fleet.leave(dead)
        await self._runner.clear_lost()

    async def _send_heartbeats(self) -> None:
        """Not a cron job, since a worker must count as alive in a full Redis."""
        inspected = False
        while True:
            with _upkeep("heartbeat"):
                await self._heartbeat()
                if not inspected:
                    inspected = True
                    for risk, advice in (await redis_risks(self._stores)).items():
                        log.warning("redis_unsafe", risk=risk, advice=advice)
            await asyncio.sleep(self._intervals.tick)

    async def _erase_while_full(self) -> None:
        """A full Redis refuses cron jobs too, but erasures and retention must go on: they make room."""
        while True:
            with _upkeep("indexes"):  # only the first success asks MongoDB, and a wrong login shows here
                await self._stores.mongo.prepare()
            await asyncio.sleep(self._intervals.tick)
            if not self._runner.ready:
                for name in self._jobs.making_room:
                    await self._run_periodic(name)

    async def _count_usage(self) -> None:
        """Not a cron job, which runs on one worker: each has its own bills to send."""
        while True:
            await asyncio.sleep(self._intervals.tick)
            with _upkeep("usage"):
                await self._stores.usage.keep_up()

    async def _shut_down(self, background: list[asyncio.Task[None]]) -> None:
        log.info("worker_stopping", worker=self.name, jobs=len(self._running))
        if self._running:
            await asyncio.wait(self._running, timeout=self._settings.shutdown_grace)
        if not self._hand_back.done():
            self._hand_back.set_result(None)
        if self._running:
            await asyncio.wait(self._running, timeout=_LAST_STEP)
        for task in (*self._running, *background):
            task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_STEP):
                await asyncio.gather(*background, return_exceptions=True)
                await self._runner.cancel_jobs()
                with _upkeep("usage"):
                    await self._stores.usage.send_unsent()
        with suppress(Exception):  # if Redis is down, the next worker cleans up
            async with asyncio.timeout(_LAST_STEP):
                await self._runner.clear(self.name)
                await self._fleet.leave(self.name)
        await self._runner.close()


@contextmanager
def _upkeep(step: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("upkeep_failed", step=step, cause=cause_of(error))
