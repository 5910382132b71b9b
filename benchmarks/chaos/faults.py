"""The faults. Each kind has a thread and a seeded schedule of its own, so they overlap."""

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import redis

from benchmarks.chaos.model import LLM_FAULTS
from benchmarks.chaos.plan import LEASE
from benchmarks.chaos.talk import tags_in
from memory_store.storage.redis.keys import hash_tags

WORKER_KILLED = "kill -9 of a worker, in mid-job"
WORKER_PAUSED = "worker paused past its lease, in mid-job"
REDIS_KILLED = "kill -9 of Redis"
MONGO_KILLED = "kill -9 of MongoDB"
APPEND_UNANSWERED = "reply lost: Redis, to an append"
REDIS_UNANSWERED = "reply lost: Redis, to another call"
MONGO_UNANSWERED = "reply lost: MongoDB"
EXPIRED = "session expired from Redis"
PRIMARY_KILLED = "kill -9 of a primary, until its replica has taken over"
SLOT_MOVED = "slot moved to another primary"
_KINDS = (WORKER_KILLED, WORKER_PAUSED, MONGO_KILLED, MONGO_UNANSWERED, EXPIRED, *LLM_FAULTS)
_ON_ONE_REDIS = (REDIS_KILLED, APPEND_UNANSWERED, REDIS_UNANSWERED)
_ON_A_CLUSTER = (PRIMARY_KILLED, SLOT_MOVED)
_CALLS_A_SECOND = 4


class Tally:
    """The faults that really struck, and when."""

    def __init__(self, plan):
        self.strikes = []
        self._kinds = (*(_ON_A_CLUSTER if plan.cluster else _ON_ONE_REDIS), *_KINDS)

    def add(self, kind):
        self.strikes.append((time.monotonic(), kind))

    def writer_unanswered(self, request):
        self.add(APPEND_UNANSWERED if b'"nonce"' in request and tags_in(repr(request)) else REDIS_UNANSWERED)

    def counts(self):
        return dict.fromkeys(self._kinds, 0) | Counter(kind for _, kind in list(self.strikes))

    def failovers(self):
        return [at for at, kind in self.strikes if kind == PRIMARY_KILLED]


class Faults:
    def __init__(self, plan, stack, tally):
        self._plan = plan
        self._stack = stack
        self._tally = tally
        self._over = threading.Event()
        self._reshaping = threading.Lock()
        """A move that a failover cuts short needs an operator's `redis-cli --cluster fix`."""
        self._hands_on = {worker: threading.Lock() for worker in stack.workers}

    @contextmanager
    def striking(self):
        """When the block ends, every process is running again."""
        stack = self._stack
        strikes = {
            "kill worker": (self._kill_worker, 0.5),
            "pause worker": (self._pause_worker, 0.5),
            "kill mongo": (lambda rng: self._crash(stack.mongo, MONGO_KILLED, rng), 1.5),
        }
        if self._plan.cluster:
            strikes |= {"kill primary": (self._fail_over, 1), "move slot": (self._move_slot, 0.15)}
        else:
            strikes |= {
                "kill redis": (lambda rng: self._crash(stack.redis, REDIS_KILLED, rng), 1),
                "black out": (
                    lambda rng: rng.choice(stack.redis_proxies).black_out(rng.uniform(0.2, 0.6)),
                    0.5,
                ),
            }
        with ThreadPoolExecutor(len(strikes) + 1) as pool:
            try:
                self._set_rates(1)
                threads = [pool.submit(self._repeat, name, *strike) for name, strike in strikes.items()]
                threads.append(pool.submit(self._watch_expiry))
                yield
            finally:
                self._over.set()
                self._set_rates(0)
        for thread in threads:
            thread.result()

    def _set_rates(self, on):
        stack = self._stack
        for proxy in stack.redis_proxies:
            proxy.rate = 0.01 * on
        stack.mongo_proxy.rate = 0.002 * on
        stack.model.fault_rate = 0.15 * on

    def _repeat(self, name, strike, spacing):
        rng = random.Random(f"{self._plan.seed} {name}")
        calls = self._stack.model.calls
        while True:
            # A calm lasts some seconds and some work, or on a slow machine nothing would ever get done.
            calm = self._plan.calm * spacing * rng.uniform(0.3, 1.7)
            until, enough = time.monotonic() + calm, len(calls) + calm * _CALLS_A_SECOND
            while time.monotonic() < until or len(calls) < enough:
                if self._over.wait(0.1):
                    return
            strike(rng)

    def _crash(self, server, kind, rng):
        server.kill()
        if server.returncode != -signal.SIGKILL:
            raise RuntimeError(f"{server.name} had ended by itself: see {server.log}")
        self._tally.add(kind)
        self._over.wait(rng.uniform(0, 2))
        server.start()

    def _fail_over(self, rng):
        cluster = self._stack.redis
        with self._reshaping:
            primary = cluster.owner(tag := rng.choice(hash_tags()))
            primary.kill()
            self._tally.add(PRIMARY_KILLED)
            cluster.owner(tag)
            primary.start()
            cluster.settle()

    def _move_slot(self, rng):
        cluster = self._stack.redis
        with self._reshaping:
            source = cluster.owner(tag := rng.choice(hash_tags()))
            target = rng.choice([node for node in cluster.primaries() if node is not source])
            cluster.move(tag, target, between=lambda: time.sleep(0.002))
            cluster.settle()
            self._tally.add(SLOT_MOVED)

    def _kill_worker(self, rng):
        with self._frozen_in_a_job(rng) as worker:
            if worker:
                worker.kill()
                self._tally.add(WORKER_KILLED)
                worker.start()

    def _pause_worker(self, rng):
        # The longest pause also outlasts the silence after which the others take a worker for dead.
        seconds = LEASE * rng.choice([1.5, 2, 4])
        with self._frozen_in_a_job(rng) as worker:
            if worker and not self._over.wait(LEASE * 1.25):
                self._tally.add(WORKER_PAUSED)
                self._over.wait(seconds - LEASE * 1.25)

    @contextmanager
    def _frozen_in_a_job(self, rng):
        """Stop workers, briefly, until one is caught with a job. Gives None if the faults end first."""
        rng = random.Random(rng.random())  # the number of tries must not shift the schedule
        while not self._over.wait(0.02):
            worker = rng.choice(self._stack.workers)
            if not self._hands_on[worker].acquire(blocking=False):
                continue
            try:
                if not worker.running:
                    raise RuntimeError(f"{worker.name} ended by itself: see {worker.log}")
                os.kill(worker.pid, signal.SIGSTOP)
                if self._has_job(worker):
                    yield worker
                    return
            finally:
                if worker.running:
                    os.kill(worker.pid, signal.SIGCONT)
                self._hands_on[worker].release()
        yield None

    def _has_job(self, worker):
        with suppress(redis.RedisError), self._stack.primaries() as clients:
            return any(client.keys(f"memory:*jobs:*-{worker.pid}-??????") for client in clients)
        return False

    def _watch_expiry(self):
        while not self._over.wait(0.1):
            with suppress(redis.RedisError), self._stack.primaries() as each, each[0].pubsub() as events:
                events.subscribe("__keyevent@0__:expired")
                while not self._over.is_set():
                    event = events.get_message(ignore_subscribe_messages=True, timeout=0.2)
                    if event and event["data"].endswith(b":state"):
                        self._tally.add(EXPIRED)
