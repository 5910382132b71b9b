"""Bodies of requests, replies and errors. Any string and any integer comes back as it was given."""

import asyncio
from dataclasses import fields
from datetime import date, timedelta
from http import HTTPStatus
from typing import Any, Literal

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

import memory_store
from memory_store import json_size
from memory_store.checks import MAX_APPEND_STRUCTURE
from memory_store.codec import dumps, encode, parse, printable
from memory_worker.http.in_flight import NoRoom, Share

_CODES = {
    "malformed": (400, "The body is not JSON in UTF-8."),
    "unauthorized": (401, "The bearer key is missing or unknown."),
    "forbidden": (403, "The session belongs to another user, or the key may not raise `max_bytes`."),
    "cross_site": (403, "The server has no keys, and the request is from a proxy, or another host or site."),
    "not_found": (404, "There is no such route."),
    "method_not_allowed": (405, "The route takes another method."),
    "body_timeout": (408, "The body did not arrive in time."),
    "conflict": (409, "The idempotency key came with other messages, or the session has another version."),
    "body_too_large": (413, "The body is over the server's limit."),
    "unsupported_media_type": (415, "The body must be uncompressed application/json."),
    "invalid_input": (422, "An argument was refused, and nothing was stored."),
    "budget_too_small": (422, "Instructions, tools and pins leave no room for the conversation."),
    "backlog_full": (429, "There is no room until more has been archived, and nothing was stored."),
    "busy": (429, "The server holds as many bytes of requests as it may, and nothing was stored. Try again."),
    "internal": (500, "A fault of the server. Its log has the place."),
    "upstream_failed": (502, "The gateway could not reach the model's server, or that broke off."),
    "unavailable": (503, "A store did not answer, or the server is stopping. Try again."),
    "flush_timeout": (504, "The workers did not finish in time. Their work goes on."),
}
CLIENT_ERRORS = {
    memory_store.InvalidInput: "invalid_input",
    memory_store.Forbidden: "forbidden",
    memory_store.Conflict: "conflict",
    memory_store.BudgetTooSmall: "budget_too_small",
    memory_store.BacklogFull: "backlog_full",
    memory_store.FlushTimeout: "flush_timeout",
    memory_store.Unavailable: "unavailable",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
BODY_SECONDS = 60.0
_LARGE_BODY = 256 << 10
_OTHER_VALUES = 100_000


class Error(BaseModel, use_attribute_docstrings=True):
    code: Literal[*_CODES]  # type: ignore[valid-type]
    """For programs."""
    message: str
    """For people. Its wording may change."""


class ErrorReply(BaseModel):
    error: Error


class Refusal(Exception):
    """Ends a request with one of the codes."""

    def __init__(self, code: str, message: str | None = None) -> None:
        self.code = code
        self.status, meaning = _CODES[code]
        self.message = message or meaning

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, Refusal):
            return error
        known = (cls(code, str(error)) for kind, code in CLIENT_ERRORS.items() if isinstance(error, kind))
        return next(known, cls("internal"))

    def response(self) -> Response:
        body = dumps({"error": {"code": self.code, "message": printable(self.message)}})
        return Response(body, self.status, _HEADERS.get(self.status), "application/json")


def documented(*codes: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI responses of a route that can fail with these codes."""
    responses: dict[int | str, dict[str, Any]] = {}
    for code, (status, meaning) in _CODES.items():
        if code in codes:
            entry = responses.setdefault(
                status, {"model": ErrorReply, "description": f"{HTTPStatus(status).phrase}."}
            )
            entry["description"] += f" `{code}`: {meaning}"
    return responses


async def read_json(request: Request, limit: int) -> Any:
    headers = request.headers
    # A page on another site can't send this type without a preflight, which is never granted.
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json" or headers.get("content-encoding", "identity") != "identity":
        raise Refusal("unsupported_media_type", "send Content-Type: application/json, without compression")
    body = await _read_body(request, limit)
    try:
        return parse(body) if len(body) <= _LARGE_BODY else await asyncio.to_thread(_parse_large, body)
    except (ValueError, RecursionError) as error:
        raise Refusal("malformed", f"the body is not JSON in UTF-8: {error}") from None


async def _read_body(request: Request, limit: int) -> bytearray:
    share: Share = request.scope["share"]
    announced, body = int(request.headers.get("content-length", 0)), bytearray()
    _check_size(announced, limit)
    try:
        share.in_flight.make_room(share, announced)
        async with asyncio.timeout(BODY_SECONDS) as timeout:
            share.in_flight.arriving[share] = timeout
            async for chunk in request.stream():
                _check_size(len(body) + len(chunk), limit)
                share.add(len(chunk))
                body += chunk
    except NoRoom:
        raise Refusal("busy") from None
    except TimeoutError:
        if share.is_displaced:
            raise Refusal("busy", "the body arrived slowly, and others needed its room: try again") from None
        raise Refusal("body_timeout", f"the body did not arrive within {BODY_SECONDS:g} s") from None
    finally:
        share.in_flight.arriving.pop(share, None)
    return body


def _parse_large(body: bytearray) -> Any:
    """With limits on what would hold up the event loop later, or the garbage collector at any time."""
    if json_size.has_more_structure(body, MAX_APPEND_STRUCTURE + _OTHER_VALUES):
        cause = f"the body is over the limit of {MAX_APPEND_STRUCTURE:,} lists, objects and fields"
        raise Refusal("invalid_input", cause)
    parsed = parse(body)
    others = parsed | {"messages": None} if isinstance(parsed, dict) else None
    if json_size.measure(others, most_values=_OTHER_VALUES).values > _OTHER_VALUES:
        raise Refusal("invalid_input", f"beside `messages`, a body may hold {_OTHER_VALUES:,} JSON values")
    return parsed


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal("body_too_large", f"the body is over the limit of {limit:,} bytes")


def reply(value: object) -> Response:
    return Response(encode(value, _plain)[0], media_type="application/json")


def _plain(value: Any) -> object:
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}  # no unknown fields
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return {field.name: getattr(value, field.name) for field in fields(value)}
