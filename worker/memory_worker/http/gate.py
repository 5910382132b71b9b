"""What happens around every request: the site check, headers, errors, metrics and the log."""

import asyncio
import time

import structlog
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_worker.http.errors import Refusal
from memory_worker.http.service import Service
from memory_worker.logs import cause_of

log = structlog.get_logger()

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_CLIENT_LEFT = 499


class Gate:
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
