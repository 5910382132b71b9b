"""What the routes share: a client for each namespace, the keys, and the request metrics."""

from collections.abc import Iterator

from prometheus_client import Histogram, Metric, generate_latest
from prometheus_client.registry import Collector
from starlette.requests import Request

from memory_settings import Settings
from memory_store.codec import printable
from memory_store.service import ServiceMemory
from memory_worker.http.access import Access

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Meter:
    """Counts and times of requests, by namespace."""

    def __init__(self) -> None:
        self._seconds = Histogram(
            "memory_http_request_seconds",
            "Time that requests took.",
            ("namespace", "route", "status"),
            registry=None,
            buckets=_SECONDS,
        )

    def record(self, namespace: str, route: str, status: int, seconds: float) -> None:
        """No label may hold text that a caller chose, or callers could add series without bound."""
        self._seconds.labels(printable(namespace), route, status).observe(seconds)

    def render(self, namespace: str | None = None) -> bytes:
        """The series of one namespace, or all."""
        return generate_latest(
            self._seconds if namespace is None else _OneNamespace(self._seconds, namespace)
        )


class _OneNamespace(Collector):
    def __init__(self, source: Collector, namespace: str) -> None:
        self._source, self._namespace = source, printable(namespace)

    def collect(self) -> Iterator[Metric]:
        for metric in self._source.collect():
            metric.samples = [s for s in metric.samples if s.labels["namespace"] == self._namespace]
            yield metric


class Service:
    def __init__(self, settings: Settings, memory: ServiceMemory) -> None:
        self.access = Access(settings)
        self.meter = Meter()
        self.memory = memory
        self.stores = memory.stores
        self.max_body = settings.http_max_body
        self.tenants = {name: memory.with_namespace(name) for name in self.access.namespaces}


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def tenant(request: Request) -> ServiceMemory:
    """The client of the namespace that the request may see."""
    service = service_of(request)
    namespace = request.scope["namespace"] = service.access.namespace(request.headers)
    return service.tenants[namespace]
