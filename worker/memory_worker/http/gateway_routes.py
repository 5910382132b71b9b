"""`/v1/chat/completions` and `/v1/models`: the gateway, behind the server's keys, limits and metrics."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from memory_worker.gateway.chat_request import ChatRequest
from memory_worker.gateway.relay import Prepared, pass_back, prepare, relay
from memory_worker.gateway.upstream import Upstream, UpstreamError
from memory_worker.http.state import ServerState
from memory_worker.http.wire import Refusal, read_json


class _GatewayRoute(Route):
    """Its own endpoint, since the reply is written as it arrives."""

    def __init__(self, state: ServerState, path: str, method: str) -> None:
        super().__init__(path, self, name=path, methods=[method], include_in_schema=False)
        self._state = state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self  # for the metrics
        request = Request(scope, receive)
        namespace = scope["namespace"] = self._state.access.namespace(request.headers)
        if (upstream := self._state.upstreams.by_namespace.get(namespace)) is None:
            raise Refusal("not_found", "the gateway is off: set MEMORY_UPSTREAM_URL to a model's base URL")
        try:
            if request.method == "POST":
                await self._complete(upstream, request, send)
            else:
                await pass_back(upstream, await upstream.models(), Prepared({}), send)
        except UpstreamError as error:
            raise Refusal("upstream_failed", str(error)) from None

    async def _complete(self, upstream: Upstream, request: Request, send: Send) -> None:
        memory = self._state.tenants[request.scope["namespace"]].with_policy(upstream.policy)
        # No variable holds the request's body, so that it is freed before the reply is awaited.
        call = await prepare(
            memory,
            ChatRequest.of(await read_json(request, self._state.max_body), request.headers),
            upstream.prefix_reuse,
        )
        if call.turn:
            request.scope["share"].release()
        await _while_connected(request.receive, relay(upstream, call, send))


async def _while_connected(receive: Receive, work: Coroutine[Any, Any, None]) -> None:
    """Cancel the work if the caller leaves. Once the body is read, that is all that `receive` can tell."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        if working.cancel():
            await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    working.result()


def gateway_routes(state: ServerState) -> list[Route]:
    return [_GatewayRoute(state, "/v1/chat/completions", "POST"), _GatewayRoute(state, "/v1/models", "GET")]
