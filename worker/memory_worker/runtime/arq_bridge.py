"""One worker's arq queue, and the arq loop that runs its jobs. No other module imports arq.

Each worker has a queue of its own, because workers that share one all race for its head. A job holds only
a session's key and its lease token. Leases decide who works on what, so arq never retries or keeps a result.

arq knows nothing of Redis Cluster. There, the queue's name and its jobs' ids carry one shard's hash tag, and
arq is connected to the node that has the shard.
"""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import orjson
import structlog
from arq import ArqRedis, Worker, constants, cron, func
from arq.cron import CronJob
from redis.asyncio import ConnectionPool
from redis.asyncio.client import Pipeline

from memory_store.codec import hash_id
from memory_store.storage.redis import keys
from memory_store.storage.redis.connection import Connection, Shard
from memory_store.storage.redis.keys import Queue
from memory_worker.runtime.intervals import Intervals
from memory_worker.runtime.logs import cause_of

log = structlog.get_logger()
# arq logs the text of a job's exception, which can quote a message. Jobs report their own failures.
# A filter, unlike a level, outlasts the logging set-up of the `arq` command.
logging.getLogger("arq.worker").addFilter(lambda record: False)

ARQ_QUEUES: tuple[Queue, ...] = tuple(queue for queue in keys.QUEUES if queue != "archive")
"""Archiving doesn't go through arq: a full Redis stores no job, and archiving is what makes room."""
_LONGEST_JOB = 1800
_LONGEST_START = 5.0
"""Seconds after which a job that arq hasn't started counts as lost."""
_CLOCK_JUMP = 10.0
"""Seconds. A cron job whose next run is further than this from now was scheduled by another clock."""
_KEY_PREFIXES = (constants.job_key_prefix, constants.in_progress_key_prefix, constants.retry_key_prefix)


async def _session_job(queue: Queue, ctx: dict[Any, Any], key: str, token: str) -> None:
    if (started := ctx["waiting"].get(ctx["job_id"])) and not started.done():  # else it was given up as lost
        started.set_result(asyncio.current_task())
        await ctx["run_leased"](queue, [key], token)


async def _periodic_job(name: str, ctx: dict[Any, Any]) -> None:
    await ctx["run_periodic"](name)


class _EveryTick(CronJob):
    """A cron job with a period in the place of arq's calendar, which has no step below a second."""

    def __init__(self, job: CronJob, seconds: float) -> None:
        super().__init__(**vars(job))
        self._period = timedelta(seconds=seconds)

    def calculate_next(self, prev_run: datetime) -> None:
        """Periods count from the epoch, so that all workers try at the same moment, and one gets the lock."""
        self.next_run = prev_run + self._period - (prev_run - datetime.fromtimestamp(0, UTC)) % self._period


def _arq_jobs(periodic: Iterable[str], tick: float) -> dict[str, Any]:
    """arq's `functions` and `cron_jobs`. A cron job holds its next run time, so each loop needs its own."""
    bind: Callable[..., Any] = partial  # arq's types ask for a `__qualname__`, which a named job doesn't need
    return {
        "functions": [func(bind(_session_job, queue), name=queue) for queue in ARQ_QUEUES],
        "cron_jobs": [
            _EveryTick(cron(bind(_periodic_job, name), name=name, run_at_startup=True, unique=False), tick)
            for name in periodic
        ],
    }


def _end_if_cancelled() -> None:
    """redis-py sends with `asyncio.wait_for`, which on Python 3.11 can swallow a cancellation.

    A loop that missed its cancellation would keep the worker from ever stopping.
    """
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


class _Unsent(Pipeline):
    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        return [{} for _ in self.command_stack]


class _InOneSlot(Pipeline):
    def zrem(self, name: Any, *values: Any) -> Any:
        """arq's set of aborted jobs is in another slot. No job is aborted here, so it is left alone."""
        return self if name == constants.abort_jobs_ss else super().zrem(name, *values)


class _Pool(ArqRedis):
    """The client that arq is given. Its poll waits for a job, so jobs start at once and idling is cheap."""

    def __init__(self, *args: Any, hash_tag: str = "", idle_poll: float = 0, **options: Any) -> None:
        super().__init__(*args, **options)
        self._hash_tag, self._idle_poll = hash_tag, idle_poll
        self.enqueued = asyncio.Event()
        self.running: dict[str, asyncio.Task[Any]] = {}

    def new_job_id(self) -> str:
        return self._hash_tag + os.urandom(12).hex()

    async def enqueue_job(self, *args: Any, **options: Any) -> Any:
        options["_job_id"] = options.get("_job_id") or self.new_job_id()
        job = await super().enqueue_job(*args, **options)
        self.enqueued.set()
        return job

    async def zrangebyscore(self, *args: Any, **options: Any) -> list[bytes]:
        """arq's poll. Running jobs are left out: arq would spend four round trips to skip each."""
        _end_if_cancelled()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._idle_poll):
                await self.enqueued.wait()
        self.enqueued.clear()
        options["max"] = round(time.time() * 1000)  # arq read the clock before the wait
        due = await super().zrangebyscore(*args, **options)
        return [job_id for job_id in due if job_id.decode() not in self.running]

    def pipeline(self, transaction: bool = True, shard_hint: str | None = None) -> Pipeline:
        """arq's one plain pipeline reads INFO for a log line. Some servers refuse that, so it isn't sent."""
        kind = _InOneSlot if transaction else _Unsent
        return kind(self.connection_pool, self.response_callbacks, transaction, shard_hint)

    async def close(self, close_connection_pool: bool | None = None) -> None:
        """The connections stay open when arq closes, for `Runner.clear`."""


class _Unconnected(_Pool):
    """Without a pool of ours, arq's command would connect to a Redis on localhost."""

    async def execute_command(self, *args: Any, **options: Any) -> None:
        pass


def command_settings(periodic: Iterable[str], on_startup: Callable[..., Awaitable[None]]) -> type:
    """A `WorkerSettings` with which the `arq` command connects to nothing, and only runs `on_startup`."""
    options = {"on_startup": on_startup, "redis_pool": _Unconnected(), "handle_signals": False}
    return type("WorkerSettings", (), _arq_jobs(periodic, Intervals().tick) | options)


class Runner:
    def __init__(
        self, redis_url: str, worker: str, intervals: Intervals, **callbacks: Callable[..., Awaitable[None]]
    ) -> None:
        """The jobs call `run_leased` and `run_periodic`."""
        self.ready = False
        """Whether arq is starting jobs. It can't while Redis is down or full."""
        self._redis, self._worker = Connection(redis_url, socket_timeout=5), worker
        self._intervals = intervals
        self._shard, self._queue = self._queue_of(worker)
        # It gets its connections in `run_loop`, once it is known where the shard is.
        self._pool = _Pool(
            ConnectionPool(),
            orjson.dumps,
            default_queue_name=self._queue,
            hash_tag=self._shard.tag,
            idle_poll=min(intervals.tick / 2, 0.25),
        )
        self._waiting: dict[str, asyncio.Future[asyncio.Task[None]]] = {}
        self._context = {**callbacks, "waiting": self._waiting}
        self._arq: Worker | None = None

    def _queue_of(self, worker: str) -> tuple[Shard, str]:
        shard = self._redis.shard(hash_id("worker", worker))
        return shard, shard.named([keys.jobs(worker)])[0]

    @property
    def idle(self) -> bool:
        return self.ready and not self._pool.running

    async def run_loop(self, periodic: Iterable[str], on_startup: Any) -> None:
        """Run arq's loop until cancelled. Any error of Redis ends it, and then a new one is started."""
        while True:
            try:
                await self._run_arq(periodic, on_startup)
            except Exception as error:
                self.ready = False
                log.warning("queue_failed", cause=cause_of(error))
            await asyncio.sleep(self._intervals.after_outage)

    async def _run_arq(self, periodic: Iterable[str], on_startup: Any) -> None:
        await self._shard.send(("EXISTS", self._queue))  # it follows a shard that has moved
        if server := await self._shard.server():
            self._pool.connection_pool = server.pool
            self._arq = Worker(
                **_arq_jobs(periodic, self._intervals.tick),
                ctx=dict(self._context),
                redis_pool=self._pool,
                queue_name=self._queue,
                on_startup=on_startup,
                on_job_start=self._on_job_start,
                on_job_end=self._on_job_end,
                handle_signals=False,
                poll_delay=0.001,
                max_jobs=100_000,  # the worker limits its claims instead
                job_timeout=_LONGEST_JOB,
                max_tries=1,
                retry_jobs=False,
                keep_result=0,
                health_check_interval=10,
                job_serializer=partial(orjson.dumps, default=lambda value: type(value).__name__),
                job_deserializer=orjson.loads,
            )
            self._pool.enqueued.set()
            await self._arq.async_run()

    async def _on_job_start(self, ctx: dict[Any, Any]) -> None:
        def forget(task: asyncio.Task[Any]) -> None:
            self._pool.running.pop(ctx["job_id"], None)
            if not task.cancelled():
                task.exception()  # or asyncio would log it, if the loop that started the job has ended

        if task := asyncio.current_task():
            self.ready, self._pool.running[ctx["job_id"]] = True, task
            task.add_done_callback(forget)

    async def _on_job_end(self, ctx: dict[Any, Any]) -> None:
        """arq would keep a cron job's marker for a minute, when the queue no longer lists it for `clear`."""
        await self._pool.delete(constants.in_progress_key_prefix + ctx["job_id"])

    async def run(self, queue: Queue, key: str, token: str) -> None:
        """Enqueue a job, and wait for its end. Raises if it doesn't start."""
        job_id = self._pool.new_job_id()
        started = self._waiting[job_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(_LONGEST_START):
                await self._pool.enqueue_job(queue, key, token, _job_id=job_id, _expires=_LONGEST_JOB)
                await started
        finally:
            del self._waiting[job_id]
        await asyncio.wait([started.result()])

    async def clear_lost(self) -> None:
        """Remove the jobs that an outage left in this worker's queue."""
        overdue = (time.time() - 2 * _LONGEST_START) * 1000
        found = await self._shard.send(("ZRANGEBYSCORE", self._queue, "-inf", overdue))
        await self._remove(self._worker, {job_id.decode() for job_id in found} - self._pool.running.keys())
        _end_if_cancelled()

    def follow_clock(self) -> None:
        """After the clock jumps, as after sleep, arq would make up for every cron run that it missed."""
        for job in self._arq.cron_jobs if self._arq else ():
            if job.next_run and abs(job.next_run.timestamp() - time.time()) > _CLOCK_JUMP:
                job.next_run = None

    async def clear(self, worker: str) -> None:
        """Remove all that arq keeps for a worker that has stopped or died."""
        shard, queue = self._queue_of(worker)
        await self._remove(worker, {job_id.decode() for job_id in await shard.send(("ZRANGE", queue, 0, -1))})
        await shard.send(("DEL", queue + constants.health_check_key_suffix))

    async def _remove(self, worker: str, job_ids: set[str]) -> None:
        shard, queue = self._queue_of(worker)
        if job_ids:
            await shard.send(("DEL", *(prefix + job_id for job_id in job_ids for prefix in _KEY_PREFIXES)))
            await shard.send(("ZREM", queue, *job_ids))

    async def cancel_jobs(self) -> None:
        """Call it once `run_loop` is cancelled."""
        running = list(self._pool.running.values())
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        if self._arq:  # it also knows the jobs that were about to start
            await asyncio.gather(self._arq.close(), return_exceptions=True)

    async def close(self) -> None:
        await self._redis.close()
