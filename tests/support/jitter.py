"""A pytest plugin that holds up calls to the stores at random, so that rare races show: `make test-races`.

Each task is quick or slow for its whole life. So a job can fall far behind the test, or run far ahead of it.
"""

import asyncio
import random
import time
from weakref import WeakKeyDictionary

import pytest
from motor.frameworks import asyncio as motor_asyncio

from memory_store.storage.redis.connection import Shard

SHARES_HELD_UP = (0, 0.1, 0.3, 0.6)
PAUSES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.15)
SECONDS_A_TEST = 4


@pytest.fixture(autouse=True)
def jitter(monkeypatch):
    rng, shares, left = random.Random(), WeakKeyDictionary(), SECONDS_A_TEST
    send, run_on_executor = Shard.send, motor_asyncio.run_on_executor

    def pause():
        nonlocal left
        task = asyncio.current_task()
        if left <= 0 or not task or rng.random() >= shares.setdefault(task, rng.choice(SHARES_HELD_UP)):
            return 0
        left -= (seconds := rng.choice(PAUSES))
        return seconds

    async def slow_send(*args, **kwargs):
        if seconds := pause():
            await asyncio.sleep(seconds)
        return await send(*args, **kwargs)

    def slow_run(loop, call, *args, **kwargs):
        seconds = pause()
        return run_on_executor(loop, lambda: time.sleep(seconds) or call(*args, **kwargs))

    monkeypatch.setattr(Shard, "send", slow_send)
    monkeypatch.setattr(motor_asyncio, "run_on_executor", slow_run)
