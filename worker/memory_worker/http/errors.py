"""The one shape in which a request fails."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, Literal

from pydantic import BaseModel
from starlette.responses import Response

import memory_store
from memory_store.codec import dumps, printable

_CODES = {
    "malformed": (400, "The body is not JSON in UTF-8."),
    "unauthorized": (401, "The bearer key is missing or unknown."),
    "forbidden": (403, "The session belongs to another user."),
    "cross_site": (403, "The server has no keys, and the request is for another host or from another site."),
    "not_found": (404, "There is no such route."),
    "method_not_allowed": (405, "The route takes another method."),
    "body_timeout": (408, "The body did not arrive in time."),
    "conflict": (409, "The idempotency key came with other messages, or the session has another version."),
    "body_too_large": (413, "The body is over the server's limit."),
    "unsupported_media_type": (415, "The body must be uncompressed application/json."),
    "invalid_input": (422, "An argument was refused, and nothing was stored."),
    "budget_too_small": (422, "Instructions, tools and pins leave no room for the conversation."),
    "backlog_full": (429, "Too much waits to be archived, and nothing was stored."),
    "internal": (500, "A fault of the server. Its log has the place."),
    "unavailable": (503, "A store did not answer, or the server is stopping. Try again."),
    "flush_timeout": (504, "The workers did not finish in time. Their work goes on."),
}
_CLIENT_ERRORS = {
    memory_store.InvalidInput: "invalid_input",
    memory_store.Forbidden: "forbidden",
    memory_store.Conflict: "conflict",
    memory_store.BudgetTooSmall: "budget_too_small",
    memory_store.BacklogFull: "backlog_full",
    memory_store.FlushTimeout: "flush_timeout",
    memory_store.Unavailable: "unavailable",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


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
        known = (cls(code, str(error)) for kind, code in _CLIENT_ERRORS.items() if isinstance(error, kind))
        return next(known, cls("internal"))

    def response(self) -> Response:
        body = dumps({"error": {"code": self.code, "message": printable(self.message)}})
        return Response(body, self.status, _HEADERS.get(self.status), "application/json")


def codes_of(class_names: Iterable[str]) -> list[str]:
    """The codes of these errors of the client."""
    return [_CLIENT_ERRORS[getattr(memory_store, name)] for name in class_names]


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
