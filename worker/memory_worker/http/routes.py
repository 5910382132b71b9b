"""The routes: a POST of its arguments for each of the client's calls, and the probes and metrics.

Ids travel in the body, because no path carries every id: clients and proxies resolve ".", ".." and "%2F"
before the server sees them, which would turn a call on one session into a call on another.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import Field, create_model

import memory_store
from memory_store import BacklogFull, InvalidInput, Memory, MemoryStoreError
from memory_store.service import ServiceMemory
from memory_worker.calls import Arguments, Call, Done, Policy, describe, public_methods, request_fields
from memory_worker.http.export_route import EXPORT, JsonLines, export
from memory_worker.http.state import ServerState
from memory_worker.http.wire import CLIENT_ERRORS, Refusal, documented, read_json, reply
from memory_worker.runtime import metrics
from memory_worker.runtime.capacity import check_room
from memory_worker.runtime.fleet import Fleet, QueueStats

MAX_FLUSH_SECONDS = 300

_Run = Callable[[ServiceMemory, dict[str, Any], Request], Awaitable[object]]

_COMMON_ERRORS = (
    *("malformed", "unauthorized", "forbidden", "cross_site", "body_timeout", "body_too_large"),
    *("unsupported_media_type", "invalid_input", "backlog_full", "busy", "internal", "unavailable"),
)
_KEY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Sent again within 25 hours, the append stores nothing and returns the first ids.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 256},
}
# Where a request differs from the method's parameters.
_HTTP_FIELDS: dict[str, dict[str, Any]] = {
    "append": {
        "policy": (
            Policy | None,
            Field(None, description="The session's policy from now on, unless `configure` has fixed one."),
        )
    },
    "flush": {"timeout": (float, Field(30, ge=0, le=MAX_FLUSH_SECONDS, description="In seconds."))},
}
# Probes often give up after a second, and MongoDB's outage must not take the servers out of rotation.
_MONGO_SECONDS = 0.5
_REDIS_SECONDS = 2.0
_T = TypeVar("_T")
_TEXT = {"content": {"text/plain": {"schema": {"type": "string"}}}}

probes = APIRouter(
    responses=documented("cross_site", "internal"), generate_unique_id_function=lambda route: route.name
)


@dataclass
class Tools:
    definitions: list[dict[str, Any]]


@dataclass
class ToolResult:
    content: str


# `Memory.tools` returns an object with methods, so over HTTP it is two calls.
_TOOLS = Call(
    "tools",
    "Definitions of the tools with which a model searches and reads its memory.",
    create_model("Arguments", __base__=Arguments, write=request_fields(Memory.tools)["write"]),
    Tools,
    Tools,
)
_RUN_TOOL = Call(
    "run_tool",
    "The result of a model's call to one of those tools. A mistake gives text that tells it what to send.",
    create_model(
        "RunTool",
        __base__=Arguments,
        **request_fields(Memory.tools),
        name=(str, ...),
        arguments=(str | dict[str, Any], Field(description="As the model gave them.")),
    ),
    ToolResult,
    ToolResult,
)


async def _tools(memory: ServiceMemory, given: dict[str, Any], request: Request) -> object:
    return memory.tools(user_id="anyone", **given).definitions  # they are the same for every user


async def _run_tool(memory: ServiceMemory, given: dict[str, Any], request: Request) -> object:
    name, arguments = given.pop("name"), given.pop("arguments")
    return await memory.tools(**given).run(name, arguments)


async def _append(memory: ServiceMemory, given: dict[str, Any], request: Request) -> object:
    if (header := request.headers.get("idempotency-key")) is not None:
        key = header.encode("latin-1").decode(errors="surrogateescape")
        if given["idempotency_key"] not in (None, key):
            raise InvalidInput("the Idempotency-Key header and idempotency_key differ")
        given["idempotency_key"] = key
    if (policy := given.pop("policy")) is not None:
        memory = memory.with_policy(policy)
    return await memory.append(**given)


class _Route(APIRoute):
    """Hands the raw request to its endpoint, whose declared signature serves only the OpenAPI document.

    FastAPI's own handler would read the body before the key is checked, and can't encode every message.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


def _add_route(router: APIRouter, call: Call, run: _Run | None = None, **options: Any) -> None:
    """Without `run`, the route calls the client's method of the same name."""

    async def endpoint(request: Request) -> Response:
        state: ServerState = request.app.state.server
        namespace = request.scope["namespace"] = state.access.namespace(request.headers)
        memory = state.tenants[namespace]
        given = call.arguments(await read_json(request, state.max_body))
        state.check_policy(given.get("policy"))
        result = await (run(memory, given, request) if run else getattr(memory, call.name)(**given))
        return result if isinstance(result, Response) else reply(call.to_reply(result))

    body = inspect.Parameter("body", inspect.Parameter.KEYWORD_ONLY, annotation=call.request)
    endpoint.__signature__ = inspect.Signature([body])  # type: ignore[attr-defined]
    own_errors = [CLIENT_ERRORS[getattr(memory_store, name)] for name in call.raises]
    router.add_api_route(
        f"/v1/{call.name}",
        endpoint,
        methods=["POST"],
        name=call.name,
        operation_id=call.name,
        description=call.description,
        response_model=call.reply,
        responses=documented(*_COMMON_ERRORS, *own_errors),
        **options,
    )


def call_routes() -> APIRouter:
    router = APIRouter(route_class=_Route)
    for name, method in public_methods().items():
        call = describe(method, _HTTP_FIELDS.get(name))
        if name == "append":
            _add_route(router, call, _append, openapi_extra={"parameters": [_KEY_HEADER]})
        else:
            _add_route(router, call)
    _add_route(router, _TOOLS, _tools)
    _add_route(router, _RUN_TOOL, _run_tool)
    # With `JsonLines` as the response class, FastAPI would give the errors its media type too.
    lines = {"content": {JsonLines.media_type: {"schema": {"type": "string"}}}}
    _add_route(router, EXPORT, export, response_class=Response, openapi_extra={"responses": {"200": lines}})
    return router


@dataclass
class Readiness:
    mongodb: bool
    workers: bool


@probes.head("/health", include_in_schema=False)
@probes.get("/health", openapi_extra={"security": []})
async def health() -> Done:
    """The process answers. No store is asked."""
    return Done()


@probes.head("/ready", include_in_schema=False)
@probes.get("/ready", responses=documented("unavailable"), openapi_extra={"security": []})
async def ready(request: Request) -> Readiness:
    """Redis answers and has room, so `append` and `context` work. The reply tells whether the rest does."""
    memory: ServiceMemory = request.app.state.server.memory
    queue_stats, read = await asyncio.gather(
        _answer(_queue_stats(memory), _REDIS_SECONDS),
        _answer(memory.ping_mongo(), _MONGO_SECONDS),
    )
    if queue_stats is None:
        raise Refusal("unavailable", "Redis is unavailable")
    return Readiness(mongodb=read is not None, workers=bool(queue_stats.workers))


async def _queue_stats(memory: ServiceMemory) -> QueueStats:
    try:
        await check_room(memory.stores.redis)
    except BacklogFull:
        raise Refusal("unavailable", "Redis is out of memory") from None
    return await Fleet(memory.stores.redis).queue_stats()


async def _answer(call: Awaitable[_T], seconds: float) -> _T | None:
    try:
        return await asyncio.wait_for(call, seconds)
    except (MemoryStoreError, TimeoutError):
        return None


@probes.get(
    "/metrics", name="metrics", response_class=Response, responses={200: _TEXT, **documented("unauthorized")}
)
async def scrape(request: Request) -> Response:
    """Prometheus metrics. A namespace's key shows only the requests of that namespace."""
    state: ServerState = request.app.state.server
    if state.access.sees_all_metrics(request.headers):
        body = await metrics.render(state.memory.stores) + state.request_metrics()
    else:
        body = state.request_metrics(state.access.namespace(request.headers))
    return Response(body, media_type=metrics.CONTENT_TYPE)
