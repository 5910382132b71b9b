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
from tests.support.cluster import Cluster
from tests.support.llm import ScriptedLLM


class Stack:
    def __init__(self, plan, folder, tally):
        self._plan, self._folder, self._tally = plan, folder, tally
        notify = ["--notify-keyspace-events", "Ex"]
        if plan.cluster:
            self.redis = Cluster(folder / "redis", replicas=True, extra_args=lambda _: notify)
        else:
            self.redis = RedisServer(folder / "redis", extra_args=["--appendfsync", "always", *notify])
        self.mongo = MongoServer(folder / "mongo")
        self.model = Model(plan.seed, tally.add)

    @contextmanager
    def primaries(self):
        """A client of each, past the proxies."""
        servers = self.redis.primaries() if self._plan.cluster else [self.redis]
        options = {"socket_timeout": 10, "retry": Retry(NoBackoff(), 0)}
        with ExitStack() as stack:
            yield [stack.enter_context(redis.Redis.from_url(server.url, **options)) for server in servers]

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

            def children(role, count, **settings):
                settings["mongo_url"] = f"mongodb://127.0.0.1:{self.mongo_proxy.port}"
                return start([Process(role, n, self._folder, plan, **settings) for n in range(count)])

            stack.callback(self.mongo.kill)
            self.mongo.start()
            if plan.cluster:  # its nodes tell clients their own addresses, so no proxy can stand between
                self.redis_proxies = []
                for_writers = for_workers = stack.enter_context(self.redis).url
            else:
                stack.callback(self.redis.kill)
                self.redis.start()
                self.redis_proxies = [
                    proxy("writers", self.redis, tally.writer_unanswered),
                    proxy("workers", self.redis, lambda _: tally.add(REDIS_UNANSWERED)),
                ]
                for_writers, for_workers = (f"redis://127.0.0.1:{each.port}" for each in self.redis_proxies)
            self.mongo_proxy = proxy("mongo", self.mongo, lambda _: tally.add(MONGO_UNANSWERED))
            self.workers = children(
                "worker",
                plan.workers,
                redis_url=for_workers,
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
            self.writers = children("writer", plan.writers, redis_url=for_writers)
            yield self
