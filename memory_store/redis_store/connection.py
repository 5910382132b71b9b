"""Talking to Redis: a timeout on every call, bounded retries, and one error for all faults."""

import asyncio
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

from redis import exceptions
from redis.asyncio import Redis

from memory_store.errors import BacklogFull, InvalidInput, Unavailable, Unreadable

TIMEOUT = 2.0
_PAUSES = (0.0, 0.1, 0.0)
"""After each try. Every command and script here is safe to send twice."""
_RAW = {"NEVER_DECODE": True}

Argument = str | bytes | int | float


def connect(url: str, socket_timeout: float | None = None) -> Redis:
    try:
        client: Redis = Redis.from_url(
            url, socket_timeout=socket_timeout, socket_keepalive=True, max_connections=2**31
        )
    except ValueError:
        # The parser's own message may quote a piece of the password.
        raise InvalidInput(
            "the Redis URL is not valid: expected redis://, rediss:// or unix://, with special characters "
            "in the password percent-encoded"
        ) from None
    return client


@cache
def _script(name: str) -> tuple[str, bytes]:
    folder = files("memory_store.redis_store") / "lua"
    source = (folder / "shared.lua").read_bytes() + (folder / f"{name}.lua").read_bytes()
    return sha1(source, usedforsecurity=False).hexdigest(), source


class Connection:
    def __init__(self, redis: "str | Redis") -> None:
        if not isinstance(redis, str | Redis):
            raise InvalidInput("redis must be a URL or a redis.asyncio.Redis client")
        self._owned = isinstance(redis, str)
        self.client = connect(redis) if isinstance(redis, str) else redis

    async def close(self) -> None:
        if self._owned:
            await self.client.aclose()

    async def call(self, *command: Argument, timeout: float = TIMEOUT) -> Any:
        """Send one command. Strings come back as bytes."""
        for pause in _PAUSES:
            try:
                async with asyncio.timeout(timeout):
                    return await self.client.execute_command(*command, **_RAW)  # type: ignore[no-untyped-call]
            except exceptions.NoScriptError:
                raise
            except (exceptions.ConnectionError, exceptions.TimeoutError, OSError) as error:
                cause = str(error) or f"no answer in {timeout:g} s"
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
