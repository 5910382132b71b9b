"""Calling Redis: a session's shard, a timeout on every call, bounded retries, and our own errors."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha1
from importlib.resources import files
from itertools import count
from typing import Any, NamedTuple, TypeVar

import msgspec
from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.cluster import RedisCluster

from memory_store.errors import BacklogFull, Damaged, InvalidInput, Unavailable
from memory_store.storage.races import a_few_at_once
from memory_store.storage.redis import keys
from memory_store.storage.redis.clients import connect
from memory_store.storage.redis.servers import Argument, Cluster, Command, Server, Single

TIMEOUT = 2.0
_PAUSES = (0.0, 0.1, 0.0)
"""After each try. Every command and script here is safe to send twice."""
_LONGEST_MOVE = 5.0
"""Seconds for which a call waits for a slot that is moving to another node."""
_MOVING = (exceptions.AskError, exceptions.TryAgainError)  # a MovedError is an AskError
_LOST = (
    *(exceptions.ConnectionError, exceptions.TimeoutError, OSError),
    *(exceptions.ClusterDownError, exceptions.RedisClusterException),
    exceptions.ReadOnlyError,  # it is the old primary: a new connection finds the new one
)
_DAMAGE = re.compile(r"WRONGTYPE|DAMAGED: (.*?) script:")
_T = TypeVar("_T")

Client = Redis | RedisCluster


class Script(NamedTuple):
    """A file in a package's `lua` folder. It runs after shared.lua, quota.lua and those that it `uses`."""

    name: str
    uses: tuple[str, ...] = ()
    runs_when_full: bool = True
    package: str = "memory_store.storage.redis"


@cache
def _load(script: Script) -> tuple[str, bytes]:
    """The script's hash and its source."""
    parts = [*map(Script, ("shared", "quota", *script.uses)), script]
    source = b"#!lua flags=allow-oom\n" if script.runs_when_full else b""
    source += b"".join((files(part.package) / "lua" / f"{part.name}.lua").read_bytes() for part in parts)
    return sha1(source, usedforsecurity=False).hexdigest(), source


class Shard:
    """Sessions whose keys, queues and backlog one script can reach. A single Redis is one shard.

    Its calls take the names of keys.py, and put its hash tag into them.
    """

    def __init__(self, servers: Single | Cluster, tag: str) -> None:
        self._servers, self.tag = servers, tag
        self._prefix = f"{keys.PREFIX}{tag}:" if tag else keys.PREFIX

    def named(self, names: Sequence[str]) -> Sequence[str]:
        return [self._prefix + name[len(keys.PREFIX) :] for name in names] if self.tag else names

    async def call(self, command: str, names: Sequence[str], *args: Argument) -> Any:
        """Send a command whose keys come first. Strings come back as bytes."""
        return await self.send((command, *self.named(names), *args))

    async def run(
        self,
        script: Script,
        names: Sequence[str],
        args: object,
        *blobs: bytes,
        timeout: float = TIMEOUT,
        once: bool = False,
    ) -> Any:
        """Run a script. It gets `args`, a dict, a dataclass or a struct, as a table of that name."""
        sha, source = _load(script)
        rest: Command = (len(names) + 1, self._prefix, *self.named(names), msgspec.json.encode(args), *blobs)
        try:
            return await self.send(("EVALSHA", sha, *rest), timeout, once)
        except exceptions.NoScriptError:
            # An older server would run some scripts and not others: it would take appends, and archive none.
            if not await self.send(
                ("EVAL", "return redis.REDIS_VERSION_NUM", 1, self._prefix), timeout, once
            ):
                raise Unavailable("this Redis is too old: memory-store needs Redis 7 or newer") from None
            return await self.send(("EVAL", source, *rest), timeout, once)

    async def send(self, command: Command, timeout: float = TIMEOUT, once: bool = False) -> Any:
        """Send a command as it is. With `once`, it is not tried again."""
        lost, moving_since = 0, 0.0
        for tries in count():
            server = None
            try:
                async with asyncio.timeout(timeout):
                    server = await self._servers.server_of(self.tag)
                    return await server.send(command)
            except exceptions.NoScriptError:
                raise
            except _MOVING:
                self._servers.forget_map()
                cause, moving_since = "a slot is moving to another node", moving_since or time.monotonic()
                if once or time.monotonic() - moving_since > _LONGEST_MOVE:
                    break
                await asyncio.sleep(min(0.01 * 2**tries, 0.2))
            except _LOST as error:
                self._servers.forget_map()
                cause = str(error) or f"no answer in {timeout:g} s"
                if server:
                    await server.drop_idle()  # after a restart or a failover, they are all dead
                await asyncio.sleep(_PAUSES[lost])
                if once or (lost := lost + 1) == len(_PAUSES):
                    break
            except exceptions.RedisError as error:
                raise _refusal(error) from error
        raise Unavailable(f"Redis is unavailable: {cause}")

    async def server(self) -> Server | None:
        """Where the shard is, as far as is known."""
        with suppress(*_LOST, exceptions.RedisError):
            async with asyncio.timeout(TIMEOUT):
                return await self._servers.server_of(self.tag)
        return None


def _refusal(error: exceptions.RedisError) -> Exception:
    if "maxmemory" in str(error):
        return BacklogFull("Redis is out of memory")
    if isinstance(error, exceptions.ClusterCrossSlotError) or str(error).startswith(("CROSSSLOT", "MOVED")):
        return Unavailable("this Redis is a node of a cluster: give its URL as redis+cluster://host:port")
    if found := _DAMAGE.search(str(error)):
        return Damaged(f"a session in Redis is damaged: {found[1] or 'one of its keys has the wrong type'}")
    return Unavailable(f"Redis refused the call: {str(error).partition(' script: ')[0]}")


class Connection:
    def __init__(self, redis: str | Client, socket_timeout: float | None = None) -> None:
        if not isinstance(redis, str | Client):
            raise InvalidInput("redis must be a URL, or a redis.asyncio.Redis or RedisCluster client")
        owned = isinstance(redis, str)
        client = connect(redis, socket_timeout) if isinstance(redis, str) else redis
        self._servers: Single | Cluster
        if isinstance(client, Redis):
            self._servers, tags = Single(client, owned), [""]
        else:
            self._servers, tags = Cluster(client, owned, socket_timeout), keys.hash_tags()
        self.shards = [Shard(self._servers, tag) for tag in tags]
        self.home = self.shards[0]
        """It also has the few keys that belong to no session."""

    def shard(self, key: str) -> Shard:
        """The shard of a session's key, or of another hash."""
        return self.shards[int(key[:2], 16) % keys.SHARDS] if self.home.tag else self.home

    async def by_shard(
        self, session_keys: Iterable[str], call: Callable[[Shard, list[str]], Awaitable[_T]]
    ) -> list[_T]:
        """Call each shard that has some of these sessions, with those that it has."""
        groups: dict[Shard, list[str]] = {}
        for key in session_keys:
            groups.setdefault(self.shard(key), []).append(key)
        return [*(await ask_each(groups, lambda shard: call(shard, groups[shard]))).values()]

    async def close(self) -> None:
        await self._servers.close()


async def ask_each(shards: Collection[Shard], call: Callable[[Shard], Awaitable[_T]]) -> dict[Shard, _T]:
    """A few at a time, since each needs a connection."""
    return await a_few_at_once(shards, call)
