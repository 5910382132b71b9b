"""The inspector's files, and the calls that only its page makes. They are no part of the API."""

from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from pydantic import create_model
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from memory_store.service import Inspector
from memory_worker.calls import Arguments, Call, request_fields
from memory_worker.http.state import ServerState
from memory_worker.http.wire import read_json, reply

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


def inspector_routes() -> Iterator[Route]:
    # The files hold no data, so they need no key.
    for file in (files(__package__) / "inspector").iterdir():
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            path = "/" if file.name == "index.html" else f"/inspector/{file.name}"
            page = Response(file.read_bytes(), headers=_PAGE_HEADERS, media_type=media_type)
            yield Route(path, page, methods=["GET"], include_in_schema=False)
    for method in (Inspector.sessions, Inspector.session, Inspector.user):
        yield _call_route(method)


def _call_route(method: Callable[..., Any]) -> Route:
    name = method.__name__
    call = Call(name, "", create_model(name, __base__=Arguments, **request_fields(method)), dict, dict)

    async def endpoint(request: Request) -> Response:
        state: ServerState = request.app.state.server
        request.scope["route"] = route  # for the metrics
        namespace = request.scope["namespace"] = state.access.namespace(request.headers)
        given = call.arguments(await read_json(request, state.max_body))
        return reply(await method(state.tenants[namespace].inspector, **given))

    route = Route(f"/inspector/{name}", endpoint, methods=["POST"], include_in_schema=False)
    return route
