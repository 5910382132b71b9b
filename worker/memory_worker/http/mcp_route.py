"""`/mcp?user=ID&agent=ID`: MCP's streamable HTTP. The key names the namespace, and the URL the user.

Ids are in the query because no path carries every id. Nothing is kept between requests, so any server
behind a balancer can answer any of them.
"""

import json
from urllib.parse import parse_qsl

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from memory_store import InvalidInput
from memory_worker.http.state import ServerState
from memory_worker.http.wire import read_json
from memory_worker.mcp.server import create_server

_MAX_BODY = 256 << 10
"""Far more than any tool takes. The SDK validates a body whole, and holds the event loop meanwhile."""


class McpRoute(Route):
    """Its own endpoint, since the SDK writes the reply itself."""

    def __init__(self, state: ServerState) -> None:
        super().__init__("/mcp", self, name="mcp", methods=["POST"], include_in_schema=False)
        self._state = state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self  # for the metrics
        state, request = self._state, Request(scope, receive)
        namespace = scope["namespace"] = state.access.namespace(request.headers)
        server = create_server(state.tenants[namespace], *_parties(scope["query_string"]))
        # Read here, so that the body has the limits of the other routes, and then handed to the SDK.
        body = json.dumps(await read_json(request, min(state.max_body, _MAX_BODY))).encode()
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        transport = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
        async with transport.run():
            await transport.handle_request(scope, receive_again, send)


def _parties(query: bytes) -> tuple[str, str | None]:
    """Any other parameter is refused: a misspelt `agent` would write where every agent reads."""
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InvalidInput("the URL's ids must be percent-encoded UTF-8") from None
    if sorted(name for name, _ in pairs) not in (["user"], ["agent", "user"]):
        raise InvalidInput("the URL must be /mcp?user=ID, or /mcp?user=ID&agent=ID")
    given = dict(pairs)
    return given["user"], given.get("agent")
