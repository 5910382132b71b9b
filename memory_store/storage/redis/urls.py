"""A Redis client from a URL, which may name Sentinels."""

from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from redis.asyncio import Redis, Sentinel
from redis.asyncio.connection import parse_url

from memory_store.errors import InvalidInput

_SENTINEL_PORT = 26379
_SENTINEL_TIMEOUT = 0.5
"""Seconds. A Sentinel that hangs must leave time to ask the next."""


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
