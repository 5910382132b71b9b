"""Talking to Redis: a timeout on every call, bounded retries, and one error for all faults."""

import asyncio
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.connection import AbstractConnection

from memory_store.errors import BacklogFull, InvalidInput, Unavailable, Unreadable
from memory_store.storage.redis.urls import connect, disconnect

TIMEOUT = 2.0
_PAUSES = (0.0, 0.1, 0.0)
"""After each try. Every command and script here is safe to send twice."""
_RAW = {"NEVER_DECODE": True}
_MOST_CONNECTIONS = 128
_LOST = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.ReadOnlyError, OSError)
"""A server that has become read-only is the old master: a new connection finds the new one."""

Argument = str | bytes | int | float


@cache
def _script(name: str) -> tuple[str, bytes]:
    folder = files("memory_store.storage.redis") / "lua"
    # A full Redis refuses only new messages: archiving and erasing are what make room.
    flags = b"" if name == "append" else b"#!lua flags=allow-oom\n"
    source = flags + (folder / "shared.lua").read_bytes() + (folder / f"{name}.lua").read_bytes()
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
                damaged = "WRONGTYPE" in str(error) or "user_script" in str(error)
                raise (Unreadable if damaged else Unavailable)(f"Redis refused the call: {error}") from error
        raise Unavailable(f"Redis is unavailable: {cause}")

    async def run(self, script: str, keys: list[str], *arguments: Argument, timeout: float = TIMEOUT) -> Any:
        """Run one of the Lua scripts."""
        sha, source = _script(script)
        try:
            return await self.call("EVALSHA", sha, len(keys), *keys, *arguments, timeout=timeout)
        except exceptions.NoScriptError:
            return await self.call("EVAL", source, len(keys), *keys, *arguments, timeout=timeout)
