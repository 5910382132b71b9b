"""Jobs on arq.

Each worker has an arq queue of its own, because workers that share one all race for its head. A job
holds only session keys, and the leases decide who works on what, so arq never retries or keeps a result.
A job is started as soon as it is enqueued: arq's own loop would add its polling delay, and ends when
Redis restarts.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from arq import ArqRedis, Worker, constants, func
from redis.exceptions import RedisError

from memory_store.storage.redis import keys
from memory_store.storage.redis.urls import connect, disconnect

_LONGEST_JOB = 1800
_KEY_PREFIXES = (constants.job_key_prefix, constants.in_progress_key_prefix, constants.retry_key_prefix)


class Runner:
    def __init__(self, redis_url: str, worker: str, job: Callable[..., Awaitable[None]]) -> None:
        self._client = connect(redis_url, socket_timeout=5)
        self._pool = ArqRedis(self._client.connection_pool, job_serializer=orjson.dumps)
        self._name = worker
        self._job = job
        self._begun: dict[str, bool] = {}
        """For each current job, by id."""
        self._arq = self._new_worker()

    def _new_worker(self) -> Worker:
        async def run(ctx: dict[Any, Any], *args: Any, **kwargs: Any) -> None:
            self._begun[ctx["job_id"]] = True
            await self._job(*args, **kwargs)

        return Worker(
            [func(run, name="run", keep_result=0, timeout=_LONGEST_JOB, max_tries=1)],
            redis_pool=self._pool,
            queue_name=keys.jobs(self._name),
            handle_signals=False,
            retry_jobs=False,
            keep_result=0,
            max_jobs=1_000_000,
            job_serializer=_serialize,
            job_deserializer=orjson.loads,
        )

    async def run(self, *arguments: object) -> None:
        """Enqueue a job, and wait for its end."""
        job_id, arq = os.urandom(12).hex(), self._arq
        self._begun[job_id] = False
        try:
            await self._pool.enqueue_job(
                "run", *arguments, _job_id=job_id, _queue_name=arq.queue_name, _expires=_LONGEST_JOB
            )
            await arq.start_jobs([job_id.encode()])
            if task := arq.tasks.pop(job_id, None):
                await task
        except (RedisError, OSError):
            self._arq = self._new_worker()  # arq doesn't give back the slot of a job that failed to start
        finally:
            begun = self._begun.pop(job_id)
        if not begun:
            # A Redis that is out of memory refuses to store the job, and only archiving can make room.
            await self._job(*arguments)

    async def clear(self, worker: str) -> None:
        """Remove what arq keeps of a worker's jobs, but for those that are running here."""
        queue = keys.jobs(worker)
        async with asyncio.timeout(10):
            left = {job_id.decode() for job_id in await self._pool.zrange(queue, 0, -1)} - self._begun.keys()
            if left:
                await self._pool.delete(*(prefix + job_id for job_id in left for prefix in _KEY_PREFIXES))
                await self._pool.zrem(queue, *left)

    async def close(self) -> None:
        await disconnect(self._client)


def _serialize(job: dict[str, Any]) -> bytes:
    return orjson.dumps(job, default=lambda value: type(value).__name__)
