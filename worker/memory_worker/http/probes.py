"""Routes for orchestrators and for Prometheus."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from memory_store import MemoryStoreError
from memory_worker import metrics
from memory_worker.http.errors import Refusal, documented
from memory_worker.http.replies import Done
from memory_worker.http.service import service_of

# Probes often give up after a second, and MongoDB's outage must not take the servers out of rotation.
_MONGO_SECONDS = 0.5
_REDIS_SECONDS = 2.0
_TEXT = {"content": {"text/plain": {"schema": {"type": "string"}}}}

router = APIRouter(
    responses=documented("cross_site", "internal"), generate_unique_id_function=lambda route: route.name
)


@dataclass
class Readiness:
    mongodb: bool


@router.get("/health", openapi_extra={"security": []})
async def health() -> Done:
    """The process answers. No store is asked."""
    return Done()


@router.get("/ready", responses=documented("unavailable"), openapi_extra={"security": []})
async def ready(request: Request) -> Readiness:
    """Redis answers, so `append` and `context` work. `mongodb` tells whether the other calls do."""
    stores = service_of(request).stores
    redis, mongo = await asyncio.gather(
        _answers(stores.redis.call("PING"), _REDIS_SECONDS), _answers(stores.sessions.get(""), _MONGO_SECONDS)
    )
    if not redis:
        raise Refusal("unavailable", "Redis is unavailable")
    return Readiness(mongo)


async def _answers(call: Awaitable[object], seconds: float) -> bool:
    try:
        await asyncio.wait_for(call, seconds)
    except (MemoryStoreError, TimeoutError):
        return False
    return True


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
