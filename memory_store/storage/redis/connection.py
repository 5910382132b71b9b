"""Talking to Redis: a client from a URL, a timeout on every call, bounded retries, and our own errors."""

import asyncio
import re
from collections.abc import Sequence
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import orjson
from redis import exceptions
from redis.asyncio import Redis, Sentinel
from redis.asyncio.connection import AbstractConnection, parse_url

from memory_store.errors import BacklogFull, Damaged, InvalidInput, Unavailable

TIMEOUT = 2.0
_PAUSES = (0.0, 0.1, 0.0)
"""After each try. Every command and script here is safe to send twice."""
_RAW = {"NEVER_DECODE": True}
_MOST_CONNECTIONS = 128
_LOST = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.ReadOnlyError, OSError)
"""A server that has become read-only is the old master: a new connection finds the new one."""
_DAMAGE = re.compile(r"WRONGTYPE|DAMAGED: (.*?) script:")

Argument = str | bytes | int | float
_SENTINEL_PORT = 26379
_SENTINEL_TIMEOUT = 0.5
"""Seconds. A Sentinel that hangs must leave time to ask the next."""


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


class _OneSentinel(Redis):
    def __repr__(self) -> str:
        """Errors quote this, and the original in redis-py 6 holds the password."""
        return "Sentinel {host}:{port}".format_map(self.connection_pool.connection_kwargs)


def connect(url: str, socket_timeout: float | None = None) -> Redis:
    options: dict[str, Any] = {
        "socket_timeout": socket_timeout,
        "socket_keepalive": True,
        "max_connections": 2**31,
    }
    try:
        if _is_cut_short(url):
            raise ValueError
        if url.startswith("rediss") and "ssl_cert_reqs=none" not in url:
            options["ssl_check_hostname"] = True  # redis-py 5 takes a certificate for any host
        client: Redis = (
            _through_sentinels(url, options) if "+sentinel://" in url[:20] else Redis.from_url(url, **options)
        )
        client.connection_pool.make_connection()  # type: ignore[no-untyped-call]  # refuses unknown options
    except (ValueError, TypeError):
        # The parser's own message may quote a piece of the password.
        raise InvalidInput(
            "the Redis URL is not valid: expected redis://, rediss://, unix:// or "
            "redis+sentinel://host:port,host:port/service, with only redis-py's options, and with special "
            "characters in the password percent-encoded"
        ) from None
    return client


async def disconnect(client: Redis) -> None:
    """Close a client that `connect` made."""
    manager = getattr(client.connection_pool, "sentinel_manager", None)
    for each in (client, *(manager.sentinels if manager else ())):
        await each.aclose()


def _is_cut_short(url: str) -> bool:
    """Whether a `/`, `?` or `#` in the password ended the address, making a piece of the login its host."""
    parts = urlsplit(url)
    names = [option.partition("=")[0] for option in parts.query.split("&")]
    return parts.scheme != "unix" and "@" in "".join([parts.path, parts.fragment, *names])


def _through_sentinels(url: str, defaults: dict[str, Any]) -> Redis:
    """`redis[s]+sentinel://[user:password@]host:port,host:port/service[/db][?options]`"""
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    service, _, db = parts.path.strip("/").partition("/")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not service or not all(address.hostname for address in addresses):
        raise ValueError
    scheme = parts.scheme.removesuffix("+sentinel")
    options: dict[str, Any] = defaults | parse_url(f"{scheme}://{login}{at}host/{int(db or 0)}?{parts.query}")
    del options["host"]
    # redis-py 5 decodes an option twice, which spoils a password with a percent sign.
    options |= {name: value for name, value in parse_qsl(parts.query) if name.startswith("sentinel_")}
    if options.pop("connection_class", None):
        options["ssl"] = True
    for_sentinels = {
        **{name: value for name, value in options.items() if name.startswith("ssl")},
        "username": options.pop("sentinel_username", None),
        "password": options.pop("sentinel_password", None),
        "socket_timeout": _SENTINEL_TIMEOUT,
        "socket_connect_timeout": _SENTINEL_TIMEOUT,
        "retry": None,
    }
    manager = Sentinel([])  # type: ignore[no-untyped-call]
    manager.sentinels = [
        _OneSentinel(host=str(address.hostname), port=address.port or _SENTINEL_PORT, **for_sentinels)
        for address in addresses
    ]
    client: Redis = manager.master_for(unquote(service), **options)
    return client
