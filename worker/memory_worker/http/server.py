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
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_settings import Settings
from memory_store import Embedder, InvalidInput, Unavailable
from memory_store.checks import check_number
from memory_store.service import ServiceMemory
from memory_worker.http.connection import ACCEPTED_AT_ONCE, KEEP_ALIVE, Connection
from memory_worker.http.gateway_routes import gateway_routes
from memory_worker.http.in_flight import Share
from memory_worker.http.inspector_routes import inspector_routes
from memory_worker.http.mcp_route import McpRoute
from memory_worker.http.routes import call_routes, probes
from memory_worker.http.state import ServerState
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
    redact = settings.redact_function()
    with _listen(host or settings.http_host, port, keyed=settings.http_keys is not None) as listener:
        state = ServerState(settings, ServiceMemory(redis_url, mongo_url, embedder=embedder, redact=redact))
        async with state.memory, state.upstreams:
            config = uvicorn.Config(
                create_app(state),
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


def create_app(state: ServerState) -> FastAPI:
    app = FastAPI(
        routes=[
            *call_routes().routes,
            *probes.routes,
            *gateway_routes(state),
            McpRoute(state),
            *inspector_routes(),
        ],
        title="memory-store",
        version=version("memory-store"),
        description=_DESCRIPTION,
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={404: _no_route, 405: _no_route},
    )
    app.state.server = state
    app.add_middleware(_Middleware, state=state)

    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        # Stored models keep fields that they don't know, but a reply leaves those out.
        for name, schema in document["components"]["schemas"].items():
            if name != "Message" and schema.get("additionalProperties") is True:
                del schema["additionalProperties"]
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}] if state.access.keyed else [{}, {"key": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    return app


class _Middleware:
    """Checks the site, frees the body's room, adds headers, makes errors into replies, and keeps metrics."""

    def __init__(self, app: ASGIApp, state: ServerState) -> None:
        self._app, self._state = app, state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 0
        share = scope["share"] = Share(self._state.in_flight)

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                share.release()
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        # Only the reply is kept of a failure: its traceback would keep the body in memory.
        failure = None
        try:
            self._state.access.check_site(Headers(scope=scope), scope["http_version"])
            await self._app(scope, receive, answer)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except asyncio.CancelledError:  # uvicorn would answer in plain text
            failure = Refusal("unavailable", "the server is stopping: try again").response()
        except Exception as error:
            failure = _failure(error, scope)
        finally:
            share.release()
        if failure and not status:
            await failure(scope, receive, answer)
        seconds = time.perf_counter() - began
        self._state.record(scope.get("namespace", ""), _route(scope), status, seconds)


def _failure(error: Exception, scope: Scope) -> Response:
    refusal = Refusal.of(error)
    if refusal.code in ("internal", "unavailable"):
        report = log.error if refusal.code == "internal" else log.warning
        report("request_failed", route=_route(scope), cause=cause_of(error))
    return refusal.response()


def _route(scope: Scope) -> str:
    return str(scope["route"].path) if "route" in scope else "other"


async def _no_route(request: Request, error: HTTPException) -> Response:
    if error.status_code == 404:
        return Refusal("not_found", "there is no such route: /openapi.json lists them").response()
    allowed = (error.headers or {})["Allow"]
    response = Refusal("method_not_allowed", f"this route takes {allowed}").response()
    response.headers["Allow"] = allowed
    return response
