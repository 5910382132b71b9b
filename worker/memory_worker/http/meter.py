"""Counts and times of requests, by namespace."""

from collections.abc import Iterator

from prometheus_client import Histogram, Metric, generate_latest
from prometheus_client.registry import Collector

from memory_store.codec import printable

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Meter:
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
        return generate_latest(self._seconds if namespace is None else _Only(self._seconds, namespace))


class _Only(Collector):
    def __init__(self, source: Collector, namespace: str) -> None:
        self._source, self._namespace = source, printable(namespace)

    def collect(self) -> Iterator[Metric]:
        for metric in self._source.collect():
            metric.samples = [s for s in metric.samples if s.labels["namespace"] == self._namespace]
            yield metric
