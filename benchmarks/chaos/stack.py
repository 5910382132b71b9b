"""All that a run starts: servers, proxies, the LLM, workers and writers."""

import random
from contextlib import ExitStack, contextmanager

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from benchmarks.chaos.faults import MONGO_UNANSWERED, REDIS_UNANSWERED
from benchmarks.chaos.model import Model
from benchmarks.chaos.plan import LEASE, SESSION_TTL
from benchmarks.chaos.processes import Process
from benchmarks.chaos.proxy import Proxy
from memory_worker.local import MongoServer, RedisServer
from tests.support.llm import ScriptedLLM


class Stack:
    def __init__(self, plan, folder, tally):
        self._plan, self._folder, self._tally = plan, folder, tally
        durable = ["--appendfsync", "always", "--notify-keyspace-events", "Ex"]
        self.redis = RedisServer(folder / "redis", extra_args=durable)
        self.mongo = MongoServer(folder / "mongo")
        self.model = Model(plan.seed, tally.add)

    def raw_redis(self):
        """A client that goes past the proxies."""
        return redis.Redis.from_url(self.redis.url, socket_timeout=10, retry=Retry(NoBackoff(), 0))

    @contextmanager
    def running(self):
        plan, tally = self._plan, self._tally
        with ExitStack() as stack:

            def start(processes):
                for process in processes:
                    stack.callback(process.kill)
                    process.start(wait=False)
                return [process.start() for process in processes]

            def proxy(name, server, on_drop):
                return stack.enter_context(
                    Proxy(server.port, random.Random(f"{plan.seed} {name}"), on_drop).serving()
                )

            def children(role, count, redis_proxy, **settings):
                settings["redis_url"] = f"redis://127.0.0.1:{redis_proxy.port}"
                settings["mongo_url"] = f"mongodb://127.0.0.1:{self.mongo_proxy.port}"
                return start([Process(role, n, self._folder, plan, **settings) for n in range(count)])

            for server in (self.redis, self.mongo):
                stack.callback(server.kill)
                server.start()
            for_writers = proxy("writers", self.redis, tally.writer_unanswered)
            for_workers = proxy("workers", self.redis, lambda _: tally.add(REDIS_UNANSWERED))
            self.redis_proxies = [for_writers, for_workers]
            self.mongo_proxy = proxy("mongo", self.mongo, lambda _: tally.add(MONGO_UNANSWERED))
            self.workers = children(
                "worker",
                plan.workers,
                for_workers,
                llm_model="scripted",
                llm_base_url=stack.enter_context(ScriptedLLM(self.model)).url,
                llm_window=4096,
                llm_timeout=3,
                worker_slots=4,
                lease=LEASE,
                session_ttl=SESSION_TTL,
                idle_after=SESSION_TTL,
                log_format="json",
            )
            self.writers = children("writer", plan.writers, for_writers)
            yield self
