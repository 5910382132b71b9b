"""Routes for orchestrators and for Prometheus."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from fastapi import APIRouter, Request, Response

from memory_store import MemoryStoreError
from memory_worker import metrics
from memory_worker.calls import Done
from memory_worker.http.errors import Refusal, documented
from memory_worker.http.service import service_of
from memory_worker.jobs.fleet import Fleet

# Probes often give up after a second, and MongoDB's outage must not take the servers out of rotation.
_MONGO_SECONDS = 0.5
_REDIS_SECONDS = 2.0
_T = TypeVar("_T")
_TEXT = {"content": {"text/plain": {"schema": {"type": "string"}}}}

router = APIRouter(
    responses=documented("cross_site", "internal"), generate_unique_id_function=lambda route: route.name
)


@dataclass
class Readiness:
    mongodb: bool
    workers: bool


@router.head("/health", include_in_schema=False)
@router.get("/health", openapi_extra={"security": []})
async def health() -> Done:
    """The process answers. No store is asked."""
    return Done()


@router.head("/ready", include_in_schema=False)
@router.get("/ready", responses=documented("unavailable"), openapi_extra={"security": []})
async def ready(request: Request) -> Readiness:
    """Redis answers, so `append` and `context` work. The reply tells whether the rest does."""
    stores = service_of(request).stores
    queue_stats, read = await asyncio.gather(
        _answer(Fleet(stores.redis).queue_stats(), _REDIS_SECONDS),
        _answer(service_of(request).memory.ping_mongo(), _MONGO_SECONDS),
    )
    if queue_stats is None:
        raise Refusal("unavailable", "Redis is unavailable")
    return Readiness(mongodb=read is not None, workers=bool(queue_stats.workers))


async def _answer(call: Awaitable[_T], seconds: float) -> _T | None:
    try:
        return await asyncio.wait_for(call, seconds)
    except (MemoryStoreError, TimeoutError):
        return None


@router.get(
    "/metrics", name="metrics", response_class=Response, responses={200: _TEXT, **documented("unauthorized")}
)
async def scrape(request: Request) -> Response:
    """Prometheus metrics. A namespace's key shows only the requests of that namespace."""
    service = service_of(request)
    if service.access.sees_all_metrics(request.headers):
        body = await metrics.render(service.stores) + service.meter.render()
    else:
        body = service.meter.render(service.access.namespace(request.headers))
    return Response(body, media_type=metrics.CONTENT_TYPE)
