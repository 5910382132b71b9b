"""Looking behind the product in a cluster, by the names that its keys have in a single Redis."""

import re
from collections import Counter
from fnmatch import fnmatchcase

from memory_store.storage.redis import keys

_TAG = re.compile(rb"\{\d+\}:?")


def tag_of(session_key):
    return keys.hash_tags()[int(session_key[:2], 16) % keys.SHARDS]


def _tagged(name):
    """A session's key is in its shard, and a key of the workers in the first."""
    name = name.decode() if isinstance(name, bytes) else name
    tag = tag_of(name.split(":")[2]) if name.startswith("memory:s:") else keys.hash_tags()[0]
    return name.replace(keys.PREFIX, f"{keys.PREFIX}{tag}:", 1)


class AsOneRedis:
    """The part of `redis.Redis` that the client's tests use, over all the primaries."""

    def __init__(self, cluster):
        self._cluster, self._nodes = cluster.client(), [node.client() for node in cluster.primaries()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in (self._cluster, *self._nodes):
            client.close()

    def __getattr__(self, command):
        if command in ("flushall", "flushdb", "config_resetstat", "config_set", "script_flush"):
            return lambda *args: [getattr(node, command)(*args) for node in self._nodes]
        return lambda name, *args, **options: getattr(self._cluster, command)(_tagged(name), *args, **options)

    def execute_command(self, command, name, *args):
        return self._cluster.execute_command(command, _tagged(name), *args)

    def keys(self, pattern="*"):
        names = (_TAG.sub(b"", name) for node in self._nodes for name in node.keys())  # noqa: SIM118
        return [name for name in names if fnmatchcase(name.decode(), pattern)]

    def exists(self, *names):
        return sum(len(self.keys(name)) for name in names)

    def delete(self, *names):
        return sum(self._cluster.delete(_tagged(name)) for name in names)

    def client_list(self):
        return max((node.client_list() for node in self._nodes), key=len)

    def info(self, section):
        """Its numbers, added up. The nodes' own traffic is on another port, and counts in none of them."""
        total = {}
        for node in self._nodes:
            for name, value in node.info(section).items():
                if isinstance(value, dict):
                    total.setdefault(name, Counter()).update(value)
                elif isinstance(value, int):
                    total[name] = total.get(name, 0) + value
        return total
