"""What the routes share: who may call, a client for each namespace, the bytes in flight, and the metrics."""

import re
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from hmac import compare_digest

from prometheus_client import Histogram, Metric, generate_latest
from prometheus_client.registry import Collector
from starlette.datastructures import Headers

from memory_settings import Settings, read_keys
from memory_store import InvalidInput, Policy
from memory_store.codec import printable
from memory_store.service import ServiceMemory
from memory_worker.gateway.upstream import Upstreams
from memory_worker.http.in_flight import InFlight
from memory_worker.http.wire import Refusal

_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_PROXY_HEADER = re.compile(
    r".*forwarded.*|via|cdn-loop|.*[-_](ip|ipv6|addr)|.*clientip|x-(envoy|original)-.*|tailscale-.*"
)
"""Names of the headers with which proxies, tunnels and CDNs tell of themselves or of the real caller."""
_SET_KEYS = "set MEMORY_HTTP_KEYS to a key of 16 or more characters, and send it as Authorization: Bearer KEY"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


def _digest(key: str) -> bytes:
    """Digests all have one length, so the time that a comparison takes does not reveal a key's length."""
    return sha256(key.encode()).digest()


def _presented(headers: Headers) -> bytes:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return _digest(key.strip() if scheme.lower() == "bearer" else "")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._default = settings.namespace
        self._keys = [
            (_digest(key), namespace or self._default)
            for key, namespace in read_keys(settings.http_keys).items()
        ]
        metrics_key = settings.http_metrics_key
        self._metrics_key = None if metrics_key is None else _digest(metrics_key.get_secret_value())
        self.keyed = bool(self._keys)
        self.namespaces = {namespace for _, namespace in self._keys} or {self._default}

    def namespace(self, headers: Headers) -> str:
        """The one namespace that this request may see."""
        if not self.keyed:
            return self._default
        presented = _presented(headers)
        found = [namespace for key, namespace in self._keys if compare_digest(key, presented)]
        if not found:
            raise Refusal("unauthorized", "send a key of this server, as Authorization: Bearer KEY")
        return found[0]

    def sees_all_metrics(self, headers: Headers) -> bool:
        if not self.keyed:
            return True
        return self._metrics_key is not None and compare_digest(self._metrics_key, _presented(headers))

    def check_site(self, headers: Headers, http_version: str) -> None:
        """On a server with no keys, refuse what comes through a proxy, or from another site's page."""
        if self.keyed:
            return
        # Unless it is told otherwise, nginx adds no header and rewrites Host, but it speaks HTTP/1.0.
        sign = "HTTP/1.0" if http_version == "1.0" else next(filter(_PROXY_HEADER.fullmatch, headers), None)
        if sign:
            cause = f"a server with no keys refuses requests that look proxied ({sign[:60]})"
            raise Refusal("cross_site", f"{cause}: {_SET_KEYS}")
        host = headers.get("host", "")
        # Stops DNS rebinding: a site whose name resolves to loopback would count as the same origin.
        if not _LOOPBACK.fullmatch(host):
            raise Refusal("cross_site", f"with no keys, the Host must be localhost or 127.0.0.1: {_SET_KEYS}")
        foreign = headers.get("origin") not in (None, f"http://{host}")
        # Images and scripts send no Origin. A link may be followed: its page can't read what opens.
        embedded = (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        )
        if foreign or embedded:
            raise Refusal("cross_site", "pages of other sites can't call this server")


class _OneNamespace(Collector):
    def __init__(self, source: Collector, namespace: str) -> None:
        self._source, self._namespace = source, printable(namespace)

    def collect(self) -> Iterator[Metric]:
        for metric in self._source.collect():
            metric.samples = [s for s in metric.samples if s.labels["namespace"] == self._namespace]
            yield metric


class ServerState:
    def __init__(self, settings: Settings, memory: ServiceMemory) -> None:
        self.access = Access(settings)
        self.memory = memory
        self.max_body = settings.http_max_body
        self.in_flight = InFlight(settings.http_max_in_flight or self.max_body)
        self._tokenizers = {
            f"hf:{name.strip().removeprefix('hf:')}" for name in settings.http_tokenizers.split(",")
        }
        client_of = memory.as_tenant if self.access.keyed else memory.with_namespace
        self.tenants = {name: client_of(name) for name in self.access.namespaces}
        self.upstreams = Upstreams(settings, self.access.namespaces)
        labels = ("namespace", "route", "status")
        self._seconds = Histogram(
            "memory_http_request_seconds", "Time that requests took.", labels, registry=None, buckets=_SECONDS
        )
        self._series = cache(lambda name, *rest: self._seconds.labels(printable(name), *rest))

    def check_policy(self, policy: Policy | None) -> None:
        """A caller must not choose which folder the server and the workers read, or what they download."""
        if policy and policy.encoding.startswith("hf:") and policy.encoding not in self._tokenizers:
            raise InvalidInput(
                "policy: an hf: encoding must be listed in the server's MEMORY_HTTP_TOKENIZERS"
            )

    def record(self, namespace: str, route: str, status: int, seconds: float) -> None:
        """Count a request. No label may hold a caller's text, or callers could add series without bound."""
        self._series(namespace, route, status).observe(seconds)

    def request_metrics(self, namespace: str | None = None) -> bytes:
        """The series of one namespace, or all."""
        source = self._seconds if namespace is None else _OneNamespace(self._seconds, namespace)
        return generate_latest(source)
