"""A redis-py client from a URL: one server, Sentinels, or a cluster."""

from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from redis.asyncio import Redis, Sentinel
from redis.asyncio.cluster import ClusterNode, RedisCluster
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException

from memory_store.errors import InvalidInput

_REDIS_PORT, _SENTINEL_PORT = 6379, 26379
_DISCOVERY_TIMEOUT = 0.5
"""Seconds. A Sentinel or a cluster's node that hangs must leave time to ask the next."""


class _OneSentinel(Redis):
    def __repr__(self) -> str:
        """Errors quote this, and the original in redis-py 6 holds the password."""
        return "Sentinel {host}:{port}".format_map(self.connection_pool.connection_kwargs)


def connect(url: str, socket_timeout: float | None = None) -> Redis | RedisCluster:
    options: dict[str, Any] = {"socket_timeout": socket_timeout, "max_connections": 2**31}
    try:
        parts = urlsplit(url)
        if _is_cut_short(parts):
            raise ValueError
        if parts.scheme != "unix":
            options["socket_keepalive"] = True
        if url.startswith("rediss") and "ssl_cert_reqs=none" not in url:
            options["ssl_check_hostname"] = True  # redis-py 5 takes a certificate for any host
        if parts.scheme.endswith("+cluster"):
            return _cluster(parts, options)
        by_sentinels = parts.scheme.endswith("+sentinel")
        client: Redis = _through_sentinels(parts, options) if by_sentinels else Redis.from_url(url, **options)
        client.connection_pool.make_connection()  # type: ignore[no-untyped-call]  # refuses unknown options
    except (ValueError, TypeError, RedisClusterException):
        # The parser's own message may quote a piece of the password.
        raise InvalidInput(
            "the Redis URL is not valid: expected redis://, rediss://, unix://, "
            "redis+sentinel://host:port,host:port/service or redis+cluster://host:port,host:port, with only "
            "redis-py's options, and with special characters in the password percent-encoded"
        ) from None
    return client


async def disconnect(client: Redis) -> None:
    """Close a client that `connect` made, with its Sentinels."""
    manager = getattr(client.connection_pool, "sentinel_manager", None)
    for each in (client, *(manager.sentinels if manager else ())):
        await each.aclose()


def _is_cut_short(parts: SplitResult) -> bool:
    """Whether a `/`, `?` or `#` in the password ended the address, making a piece of the login its host."""
    names = [option.partition("=")[0] for option in parts.query.split("&")]
    return parts.scheme != "unix" and "@" in "".join([parts.path, parts.fragment, *names])


def _several_hosts(parts: SplitResult, db: str, port: int) -> tuple[list[tuple[str, int]], dict[str, Any]]:
    """The addresses of a URL that lists several, and its options."""
    login, at, hosts = parts.netloc.rpartition("@")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not all(address.hostname for address in addresses):
        raise ValueError
    scheme = parts.scheme.partition("+")[0]
    options: dict[str, Any] = dict(parse_url(f"{scheme}://{login}{at}host/{int(db or 0)}?{parts.query}"))
    del options["host"]
    if options.pop("connection_class", None):
        options["ssl"] = True
    return [(str(address.hostname), address.port or port) for address in addresses], options


def _cluster(parts: SplitResult, defaults: dict[str, Any]) -> RedisCluster:
    """`redis[s]+cluster://[user:password@]host:port,host:port[?options]`"""
    addresses, given = _several_hosts(parts, parts.path.strip("/"), _REDIS_PORT)
    options = defaults | {"socket_timeout": _DISCOVERY_TIMEOUT, "retry": Retry(NoBackoff(), 0)} | given
    nodes = [ClusterNode(*address) for address in addresses]
    client: RedisCluster = RedisCluster(startup_nodes=nodes, require_full_coverage=False, **options)
    return client


def _through_sentinels(parts: SplitResult, defaults: dict[str, Any]) -> Redis:
    """`redis[s]+sentinel://[user:password@]host:port,host:port/service[/db][?options]`"""
    service, _, db = parts.path.strip("/").partition("/")
    if not service:
        raise ValueError
    addresses, given = _several_hosts(parts, db, _SENTINEL_PORT)
    # redis-py 5 decodes an option twice, which spoils a password with a percent sign.
    given |= {name: value for name, value in parse_qsl(parts.query) if name.startswith("sentinel_")}
    options = defaults | given
    for_sentinels = {
        **{name: value for name, value in options.items() if name.startswith("ssl")},
        "username": options.pop("sentinel_username", None),
        "password": options.pop("sentinel_password", None),
        "socket_timeout": _DISCOVERY_TIMEOUT,
        "socket_connect_timeout": _DISCOVERY_TIMEOUT,
        "retry": None,
    }
    manager = Sentinel([])  # type: ignore[no-untyped-call]
    manager.sentinels = [_OneSentinel(host=host, port=port, **for_sentinels) for host, port in addresses]
    client: Redis = manager.master_for(unquote(service), **options)
    return client
