"""The server: its port, its ASGI application, and what happens around every request."""

import asyncio
import ipaddress
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from typing import Any

import structlog
import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_settings import Settings
from memory_store import Embedder, InvalidInput, Unavailable
from memory_store.checks import check_number
from memory_store.service import ServiceMemory
from memory_worker.http.connection import ACCEPTED_AT_ONCE, KEEP_ALIVE, Connection
from memory_worker.http.inspector_routes import inspector_routes
from memory_worker.http.mcp_route import McpRoute
from memory_worker.http.routes import call_routes, probes
from memory_worker.http.service import Service
from memory_worker.http.wire import Refusal
from memory_worker.runtime.logs import cause_of

log = structlog.get_logger()

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_CLIENT_LEFT = 499
_BACKLOG = 2048
_DESCRIPTION = (
    "Conversation memory for LLM backends. Each call is a POST of its arguments as a JSON object. "
    "Every call on a session takes a `user_id`: the first one given owns the session."
)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the caller, which may run workers in the same process."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio has one number for the kernel's queue and for how many it accepts at once.
        for listener in sockets or ():
            listener.listen(_BACKLOG)


@asynccontextmanager
async def open_server(
    settings: Settings,
    redis_url: str,
    mongo_url: str,
    embedder: Embedder | None,
    *,
    host: str | None = None,
    port: int | None = None,
) -> AsyncIterator[str]:
    """Serve at the URL that is yielded. On leaving, requests get `shutdown_grace` seconds to finish."""
    port = check_number(settings.http_port if port is None else port, "the port", 0, 65_535)
    with _listen(host or settings.http_host, port, keyed=settings.http_keys is not None) as listener:
        async with ServiceMemory(redis_url, mongo_url, embedder=embedder) as memory:
            config = uvicorn.Config(
                create_app(Service(settings, memory)),
                http=Connection,
                backlog=ACCEPTED_AT_ONCE,
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=KEEP_ALIVE,
                timeout_graceful_shutdown=settings.shutdown_grace,  # type: ignore[arg-type]
            )
            server, url = _Server(config), _url(listener)
            running = asyncio.create_task(server.serve([listener]))
            log.info("server_started", url=url)
            try:
                yield url
            finally:
                server.should_exit = True
                await running
                # Let the requests that uvicorn has cancelled send their 503.
                if late := server.server_state.tasks:
                    await asyncio.wait(late, timeout=1)
                log.info("server_stopped")


def _listen(host: str, port: int, *, keyed: bool) -> socket.socket:
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not keyed and not ipaddress.ip_address(address[0]).is_loopback:
            raise InvalidInput(
                f"with no keys the server listens only on loopback: set MEMORY_HTTP_KEYS to use {host}"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Unavailable(f"can't listen on {host} port {port}: {cause}") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _App(FastAPI):
    """Runs a call's endpoint itself: FastAPI's layers and its search of the routes would only add time."""

    def __init__(self, service: Service, calls: list[Route], **options: Any) -> None:
        super().__init__(routes=[*calls, *probes.routes], **options)
        self.state.service = service
        self.add_middleware(_Middleware, service=service)
        self._calls = {("POST", route.path): route for route in calls}
        self._run_call = _Middleware(_run_endpoint, service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if route := self._calls.get((scope["method"], scope["path"])):
            scope["app"], scope["route"] = self, route
            await self._run_call(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


async def _run_endpoint(scope: Scope, receive: Receive, send: Send) -> None:
    response = await scope["route"].endpoint(Request(scope, receive))
    await response(scope, receive, send)


def create_app(service: Service) -> FastAPI:
    app = _App(
        service,
        [route for route in call_routes().routes if isinstance(route, Route)],
        title="memory-store",
        version=version("memory-store"),
        description=_DESCRIPTION,
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={404: _no_route, 405: _no_route},
    )
    app.routes.append(McpRoute(service))
    app.routes.extend(inspector_routes())

    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        # Stored models keep fields that they don't know, but a reply leaves those out.
        for name, schema in document["components"]["schemas"].items():
            if name != "Message" and schema.get("additionalProperties") is True:
                del schema["additionalProperties"]
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}] if service.access.keyed else [{}, {"key": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    return app


class _Middleware:
    """Checks the site, adds headers, turns errors into replies, and records each request."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 0

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refusal = None
        try:
            self._service.access.check_site(Headers(scope=scope))
            await self._app(scope, receive, answer)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except asyncio.CancelledError:  # uvicorn would answer in plain text
            refusal = Refusal("unavailable", "the server is stopping: try again")
        except Exception as error:
            refusal = Refusal.of(error)
            if refusal.code in ("internal", "unavailable"):
                report = log.error if refusal.code == "internal" else log.warning
                report("request_failed", route=_route(scope), cause=cause_of(error))
        if refusal and not status:
            await refusal.response()(scope, receive, answer)
        seconds = time.perf_counter() - began
        self._service.record(scope.get("namespace", ""), _route(scope), status, seconds)


def _route(scope: Scope) -> str:
    return str(scope["route"].path) if "route" in scope else "other"


async def _no_route(request: Request, error: HTTPException) -> Response:
    if error.status_code == 404:
        return Refusal("not_found", "there is no such route: /openapi.json lists them").response()
    allowed = (error.headers or {})["Allow"]
    response = Refusal("method_not_allowed", f"this route takes {allowed}").response()
    response.headers["Allow"] = allowed
    return response
