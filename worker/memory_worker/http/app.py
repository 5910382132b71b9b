"""The ASGI application: the routes, the inspector's files, and what happens around every request."""

import asyncio
import time
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_worker.http import probes
from memory_worker.http.errors import Refusal
from memory_worker.http.routes import call_routes
from memory_worker.http.service import Service
from memory_worker.logs import cause_of

log = structlog.get_logger()

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_CLIENT_LEFT = 499
_DESCRIPTION = (
    "Conversation memory for LLM backends. Each call is a POST of its arguments as a JSON object. "
    "Every call on a session takes a `user_id`: the first one given owns the session."
)
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE_HEADERS = {
    # Trusted Types turn any use of innerHTML or a similar sink into an error.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Referrer-Policy": "no-referrer",
}


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="memory-store",
        version=version("memory-store"),
        description=_DESCRIPTION,
        routes=[*call_routes().routes, *probes.router.routes],
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={404: _no_route, 405: _no_route},
    )
    app.state.service = service
    app.add_middleware(_Middleware, service=service)
    for file in (files(__package__) / "inspector").iterdir():
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            path = "/" if file.name == "index.html" else f"/inspector/{file.name}"
            app.add_route(path, _Page(file.read_bytes(), media_type).get, include_in_schema=False)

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
        self._service.meter.record(scope.get("namespace", ""), _route(scope), status, seconds)


def _route(scope: Scope) -> str:
    return str(scope["route"].path) if "route" in scope else "other"


class _Page:
    """A file of the inspector. None holds data, so none needs a key."""

    def __init__(self, body: bytes, media_type: str) -> None:
        self._body, self._media_type = body, media_type

    async def get(self, request: Request) -> Response:
        return Response(self._body, headers=_PAGE_HEADERS, media_type=self._media_type)


async def _no_route(request: Request, error: HTTPException) -> Response:
    if error.status_code == 404:
        return Refusal("not_found", "there is no such route: /openapi.json lists them").response()
    allowed = (error.headers or {})["Allow"]
    response = Refusal("method_not_allowed", f"this route takes {allowed}").response()
    response.headers["Allow"] = allowed
    return response
