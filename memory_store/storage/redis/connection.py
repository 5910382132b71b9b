"""Talking to Redis: a timeout on every call, bounded retries, and one error for all faults."""

import asyncio
import re
from collections.abc import Sequence
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any, NamedTuple

import orjson
from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.connection import AbstractConnection

from memory_store.errors import BacklogFull, Damaged, InvalidInput, Unavailable
from memory_store.storage.redis.urls import connect, disconnect

TIMEOUT = 2.0
_PAUSES = (0.0, 0.1, 0.0)
"""After each try. Every command and script here is safe to send twice."""
_RAW = {"NEVER_DECODE": True}
_MOST_CONNECTIONS = 128
_LOST = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.ReadOnlyError, OSError)
"""A server that has become read-only is the old master: a new connection finds the new one."""
_DAMAGE = re.compile(r"WRONGTYPE|DAMAGED: (.*?) script:")

Argument = str | bytes | int | float


class Script(NamedTuple):
    """A file in a package's `lua` folder. It runs after shared.lua and the files here that it `uses`."""

    name: str
    uses: tuple[str, ...] = ()
    runs_when_full: bool = True
    package: str = "memory_store.storage.redis"


@cache
def _load(script: Script) -> tuple[str, bytes]:
    """The script's hash and its source."""
    parts = [*map(Script, ("shared", *script.uses)), script]
    source = b"#!lua flags=allow-oom\n" if script.runs_when_full else b""
    source += b"".join((files(part.package) / "lua" / f"{part.name}.lua").read_bytes() for part in parts)
    return sha1(source, usedforsecurity=False).hexdigest(), source


def _pack(command: tuple[Argument, ...]) -> bytes:
    """The command in Redis's protocol, several times faster than redis-py packs it."""
    parts = [part if isinstance(part, bytes) else str(part).encode() for part in command]
    return b"*%d\r\n%s" % (len(parts), b"".join([b"$%d\r\n%s\r\n" % (len(part), part) for part in parts]))


class Connection:
    def __init__(self, redis: "str | Redis") -> None:
        if not isinstance(redis, str | Redis):
            raise InvalidInput("redis must be a URL or a redis.asyncio.Redis client")
        self._owned = isinstance(redis, str)
        self.client = connect(redis) if isinstance(redis, str) else redis
        self._idle: list[AbstractConnection] = []
        # A ready client's pool raises once it is used up, so calls wait their turn here.
        self._slots = asyncio.Semaphore(min(self.client.connection_pool.max_connections, _MOST_CONNECTIONS))

    async def close(self) -> None:
        if self._owned:
            await self._drop_idle()
            await disconnect(self.client)

    async def _drop_idle(self) -> None:
        while self._idle:
            await self._idle.pop().disconnect(nowait=True)

    async def _send(self, command: tuple[Argument, ...]) -> Any:
        """Past the client's pool, whose checks on each use cost a third of a round trip on loopback.

        redis-py closes a connection whose command was cut short, so an idle one has no reply waiting.
        """
        connection = self._idle.pop() if self._idle else self.client.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        try:
            if not connection.is_connected:
                try:
                    await connection.connect()
                except BaseException:  # it may be halfway through logging in
                    await connection.disconnect(nowait=True)
                    raise
            await connection.send_packed_command(_pack(command), check_health=False)
            return await connection.read_response(disable_decoding=True)
        finally:
            self._idle.append(connection)

    async def call(self, *command: Argument, timeout: float = TIMEOUT) -> Any:
        """Send one command. Strings come back as bytes."""
        for pause in _PAUSES:
            try:
                async with asyncio.timeout(timeout), self._slots:
                    if self._owned:
                        return await self._send(command)
                    return await self.client.execute_command(*command, **_RAW)  # type: ignore[no-untyped-call]
            except exceptions.NoScriptError:
                raise
            except _LOST as error:
                cause = str(error) or f"no answer in {timeout:g} s"
                await self._drop_idle()  # after a restart or a failover, they are all dead
                await asyncio.sleep(pause)
            except exceptions.RedisError as error:
                if "maxmemory" in str(error):
                    raise BacklogFull("Redis is out of memory") from error
                if found := _DAMAGE.search(str(error)):
                    cause = found[1] or "one of its keys has the wrong type"
                    raise Damaged(f"a session in Redis is damaged: {cause}") from error
                raise Unavailable(f"Redis refused the call: {error}") from error
        raise Unavailable(f"Redis is unavailable: {cause}")

    async def run(
        self, script: Script, keys: Sequence[str], args: object, *blobs: bytes, timeout: float = TIMEOUT
    ) -> Any:
        """Run a script. It gets `args`, a dict or a dataclass, as a table of that name."""
        sha, source = _load(script)
        rest: tuple[Argument, ...] = (len(keys), *keys, orjson.dumps(args), *blobs)
        try:
            return await self.call("EVALSHA", sha, *rest, timeout=timeout)
        except exceptions.NoScriptError:
            return await self.call("EVAL", source, *rest, timeout=timeout)
