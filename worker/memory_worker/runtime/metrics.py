"""Prometheus metrics. Counters belong to this process. Gauges describe the whole service, and are read
from the stores at each scrape, so that they cost nothing in between."""

import asyncio
import errno
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress

import structlog
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from memory_settings import Settings
from memory_store.storage.redis.keys import QUEUES, Queue
from memory_store.storage.stores import Stores
from memory_worker.runtime.health import Health, check

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SCRAPE_SECONDS = 10.0
"""How long a connection to a worker's port may last."""
_SCRAPES = 32
"""At once. One more ends the oldest, so that silent callers can't use up the worker's files."""
_PORTS = 64
"""How many ports a worker tries, from the one that is set."""
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)

_own = CollectorRegistry()
ProcessCollector(registry=_own)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"memory_{name}", meaning, labels, registry=_own)


_job_seconds = Histogram(
    "memory_job_seconds", "Time that jobs took.", ["queue"], registry=_own, buckets=_SECONDS
)
_job_failures = _counter("job_failures", "Jobs that failed, and will be tried again.", "queue")
_archived = _counter("archived_messages", "Messages moved from Redis to MongoDB.")
_llm_calls = _counter("llm_calls", "Answers from the summarizer's model.")
_llm_tokens = _counter("llm_tokens", "Tokens that the model read and wrote.", "direction")
_llm_failures = _counter("llm_failures", "Calls to the model that gave no usable answer.", "reason")
_dropped_notes = _counter("llm_dropped_notes", "Changes of the model's that failed the checks twice.")
_fallbacks = _counter("llm_fallbacks", "Batches that the extractive summarizer covered for the model.")

# A series that appears only with its first event hides that event from `rate`.
for _queue in QUEUES:
    _job_failures.labels(_queue)
for _direction in ("input", "output"):
    _llm_tokens.labels(_direction)


def record_job(queue: Queue, seconds: float, *, failed: bool) -> None:
    _job_seconds.labels(queue).observe(seconds)
    _job_failures.labels(queue).inc(failed)


def record_archived(messages: int) -> None:
    _archived.inc(messages)


def record_llm_call(input_tokens: int, output_tokens: int) -> None:
    """The model answered, usably or not."""
    _llm_calls.inc()
    _llm_tokens.labels("input").inc(max(input_tokens, 0))
    _llm_tokens.labels("output").inc(max(output_tokens, 0))


def record_llm_failure(reason: str) -> None:
    """`reason` is one of a few fixed words."""
    _llm_failures.labels(reason).inc()


def record_dropped_notes(notes: int) -> None:
    _dropped_notes.inc(notes)


def record_fallback() -> None:
    _fallbacks.inc()


class _Scrape(Collector):
    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        yield from _own.collect()
        health = self._health
        up = [(store, error is None) for store, error in health.errors.items()]
        yield _gauge("store_up", "Whether the store answers.", "store", up)
        if (queue_stats := health.queue_stats) is None:
            return
        for name, meaning, value in (
            ("workers", "Live workers.", len(queue_stats.workers)),
            ("backlog_messages", "Messages that wait to be archived.", queue_stats.backlog_messages),
            ("backlog_bytes", "Size of the messages that wait to be archived.", queue_stats.backlog_bytes),
        ):
            yield GaugeMetricFamily(f"memory_{name}", meaning, value)
        for name, meaning, field in (
            ("due_sessions", "Sessions that wait for a worker.", "due"),
            ("oldest_due_seconds", "How long the first of them has waited.", "oldest_due"),
            ("running_sessions", "Sessions that a worker has claimed.", "running"),
            ("failing_sessions", "Sessions whose last job failed.", "failing"),
        ):
            values = [(queue, getattr(load, field)) for queue, load in queue_stats.queues.items()]
            yield _gauge(name, meaning, "queue", values)


def _gauge(name: str, meaning: str, label: str, values: Iterable[tuple[str, float]]) -> Metric:
    gauge = GaugeMetricFamily(f"memory_{name}", meaning, labels=[label])
    for labelled, value in values:
        gauge.add_metric([labelled], value)
    return gauge


async def render(stores: Stores) -> bytes:
    """The body of a scrape, of `CONTENT_TYPE`. It works while a store is down."""
    return generate_latest(_Scrape(await check(stores)))


@asynccontextmanager
async def serving(stores: Stores, settings: Settings) -> AsyncIterator[None]:
    """Answer scrapes, if a port is set. Workers on one host each take the next free one."""
    if settings.metrics_port is None:
        yield
        return
    log, host = structlog.get_logger(), settings.metrics_host
    scrapes: list[asyncio.Task[None]] = []

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        scrapes.append(task := asyncio.create_task(_answer(stores, reader, writer)))
        task.add_done_callback(scrapes.remove)
        task.add_done_callback(lambda _: writer.transport.abort())
        if len(scrapes) > _SCRAPES:
            scrapes[-_SCRAPES - 1].cancel()

    server, cause = None, ""
    for port in range(settings.metrics_port, min(settings.metrics_port + _PORTS, 65_536)):
        try:
            server = await asyncio.start_server(accept, host, port, backlog=_SCRAPES // 2)
        except OSError as error:
            cause = str(error)
            if error.errno == errno.EADDRINUSE:
                continue
        break
    if server is None:  # the work matters more than its metrics
        log.error("metrics_unavailable", host=host, port=settings.metrics_port, cause=cause)
        yield
        return
    log.info("metrics_listening", host=host, port=port)
    try:
        yield
    finally:
        server.close()
        for task in scrapes:
            task.cancel()
        await asyncio.gather(*scrapes, return_exceptions=True)


async def _answer(stores: Stores, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Any request gets the metrics. prometheus_client's server would keep a thread for each silent caller."""
    with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        async with asyncio.timeout(SCRAPE_SECONDS):
            request = await reader.readuntil(b"\r\n\r\n")
            body = await render(stores)
            head = f"HTTP/1.0 200 OK\r\nContent-Type: {CONTENT_TYPE}\r\nContent-Length: {len(body)}\r\n\r\n"
            writer.write(head.encode() + (b"" if request.startswith(b"HEAD ") else body))
            writer.close()
            await writer.wait_closed()
