"""A real Redis Cluster on loopback."""

import os
import time
from contextlib import suppress

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.retry import Retry

from memory_worker.local import RedisServer, free_port

ON_CLUSTER = bool(os.environ.get("ON_CLUSTER"))


class Node(RedisServer):
    def __init__(self, folder, extra_args, **login):
        self.bus_port, self._login = free_port(), login
        cluster = ["--cluster-enabled", "yes", "--cluster-port", str(self.bus_port)]
        quick = ["--cluster-node-timeout", "3000", "--repl-diskless-sync-delay", "0"]
        partial = ["--cluster-require-full-coverage", "no", "--cluster-allow-replica-migration", "no"]
        super().__init__(folder, free_port())
        self.extra_args = (*cluster, *quick, *partial, *extra_args(self))

    def client(self):
        return redis.Redis(
            "127.0.0.1", self.port, socket_timeout=10, retry=Retry(NoBackoff(), 0), **self._login
        )

    def ask(self, *command):
        """The reply, with none of redis-py's parsing."""
        with self.client() as client:
            client.response_callbacks.clear()
            reply = client.execute_command(*command)
        return reply.decode() if isinstance(reply, bytes) else reply

    @property
    def id(self):
        return self.ask("CLUSTER", "MYID")

    @property
    def is_primary(self):
        return self.running and self.ask("ROLE")[0] == b"master"

    def has_slot(self, slot):
        """By its own account."""
        (own,) = (line.split() for line in self.ask("CLUSTER", "NODES").splitlines() if "myself" in line)
        spans = [span.split("-") for span in own[8:] if not span.startswith("[")]
        return any(int(span[0]) <= slot <= int(span[-1]) for span in spans)


class Cluster:
    """`extra_args` gives each node's further arguments, and `login` is what our own clients then need."""

    def __init__(self, folder, primaries=3, replicas=False, extra_args=lambda node: (), **login):
        self._primaries, self._login = primaries, login
        count = primaries * (1 + replicas)
        self.nodes = [Node(folder / f"node-{number}", extra_args, **login) for number in range(count)]

    @property
    def url(self):
        return "redis+cluster://" + ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)

    def client(self):
        nodes = [ClusterNode("127.0.0.1", node.port) for node in self.nodes if node.running]
        return redis.RedisCluster(startup_nodes=nodes, **self._login)

    def __enter__(self):
        try:
            self._form()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()

    def _form(self):
        primaries, replicas = self.nodes[: self._primaries], self.nodes[self._primaries :]
        for node in self.nodes:
            node.start()
        edges = [REDIS_CLUSTER_HASH_SLOTS * index // len(primaries) for index in range(len(primaries) + 1)]
        for index, node in enumerate(primaries):
            node.ask("CLUSTER", "ADDSLOTSRANGE", edges[index], edges[index + 1] - 1)
            node.ask("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node.ask("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)
        for primary, replica in zip(primaries, replicas, strict=False):
            _until(lambda p=primary, r=replica: r.ask("CLUSTER", "REPLICATE", p.id))
        self.settle()

    def settle(self):
        """Wait until the nodes agree on the slots, and each replica follows its primary."""

        def is_settled():
            for node in self.nodes:
                role, info = node.ask("ROLE"), node.ask("CLUSTER", "INFO")
                if "cluster_state:ok" not in info or f"slots_ok:{REDIS_CLUSTER_HASH_SLOTS}" not in info:
                    return False
                if role[0] == b"slave" and role[3] != b"connected":
                    return False
            views = [sorted(s[:2] + s[2][2:3] for s in node.ask("CLUSTER", "SLOTS")) for node in self.nodes]
            roles = [node.ask("CLUSTER", "NODES").count("slave") for node in self.nodes]
            return views == views[:1] * len(views) and set(roles) == {len(self.nodes) - self._primaries}

        _until(is_settled)

    def primaries(self):
        return [node for node in self.nodes if node.is_primary]

    def owner(self, tag):
        """The primary that has this hash tag, once there is one."""
        slot = key_slot(tag.encode())
        return _until(lambda: next((node for node in self.primaries() if node.has_slot(slot)), None))

    def move(self, tag, target, between=lambda: None):
        """Move a hash tag's slot as `redis-cli --cluster` does, calling `between` after each few keys."""
        slot, source = key_slot(tag.encode()), self.owner(tag)
        target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        while names := source.ask("CLUSTER", "GETKEYSINSLOT", slot, 2):
            source.ask("MIGRATE", "127.0.0.1", target.port, "", 0, 10_000, "REPLACE", "KEYS", *names)
            between()
        for node in dict.fromkeys([target, source, *self.primaries()]):
            node.ask("CLUSTER", "SETSLOT", slot, "NODE", target.id)


def _until(found):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with suppress(redis.RedisError):
            if result := found():
                return result
        time.sleep(0.05)
    raise TimeoutError("the cluster did not get there")
