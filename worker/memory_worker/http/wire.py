"""JSON in and out, for any string and any integer, so that messages come back as they were given."""

import asyncio
import json
from dataclasses import fields
from datetime import datetime, timedelta
from typing import Any

import orjson
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from memory_worker.http.errors import Refusal

BODY_SECONDS = 60.0


async def read_json(request: Request, limit: int) -> Any:
    headers = request.headers
    # A page on another site can't send this type without a preflight, which is never granted.
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json" or headers.get("content-encoding", "identity") != "identity":
        raise Refusal("unsupported_media_type", "send Content-Type: application/json, without compression")
    _check_size(int(headers.get("content-length", 0)), limit)
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                _check_size(len(body) + len(chunk), limit)
                body += chunk
    except TimeoutError:
        raise Refusal("body_timeout", f"the body did not arrive within {BODY_SECONDS:g} s") from None
    try:
        # Not orjson: it refuses half of a surrogate pair, and rounds integers past 64 bits.
        return json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        raise Refusal("malformed", f"the body is not JSON in UTF-8: {error}") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal("body_too_large", f"the body is over the limit of {limit:,} bytes")


def reply(value: object) -> Response:
    try:
        body = orjson.dumps(value, default=_plain)
    except TypeError:  # half of a surrogate pair, or an integer past 64 bits
        body = json.dumps(value, separators=(",", ":"), default=_plain).encode()
    return Response(body, media_type="application/json")


def _plain(value: Any) -> object:
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}  # no unknown fields
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return {field.name: getattr(value, field.name) for field in fields(value)}
