"""`POST /v1/export`: the lines of `memory-store export`, streamed."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any

from pydantic import Field, SkipValidation
from starlette.responses import StreamingResponse

from memory_store.codec import dumps
from memory_store.service import ServiceMemory
from memory_store.signatures import Id
from memory_worker.calls import Arguments, Call

_CHUNK = 64 << 10
_LINE_BREAKS = "\x85\u2028\u2029"
"""JSON lets a string hold these, but many readers of lines split at them."""


class Export(Arguments):
    session_ids: SkipValidation[list[Id] | None] = Field(None, description="Only these sessions.")
    user_id: SkipValidation[Id | None] = Field(None, description="Only what is held about this user.")


EXPORT = Call(
    "export",
    "A line of JSON for each session, then for each user's notes. By default, of the whole namespace.",
    Export,
    str,
    str,
)


class JsonLines(StreamingResponse):
    media_type = "application/x-ndjson"


async def export(memory: ServiceMemory, given: dict[str, Any], request: object) -> JsonLines:
    chunks = _chunks(memory.export(**given))
    first = await anext(chunks)  # until the reply begins, a failure can have its status

    async def body() -> AsyncIterator[str]:
        yield first
        async for chunk in chunks:
            yield chunk

    return JsonLines(body())


async def _chunks(found: AsyncIterator[dict[str, Any]]) -> AsyncIterator[str]:
    chunk = ""
    async for record in found:
        for piece in _pieces(record):
            if len(chunk := chunk + piece) > _CHUNK:
                yield _escaped(chunk)
                chunk = ""
                await asyncio.sleep(0)
    yield _escaped(chunk)


def _pieces(record: dict[str, Any]) -> Iterator[str]:
    """A record's line, a message at a time: a long session written at once would stall other requests."""
    for place, (name, value) in enumerate(record.items()):
        yield ("," if place else "{") + f'"{name}":'
        if isinstance(value, list):
            yield "["
            yield from ("," * bool(index) + dumps(item) for index, item in enumerate(value))
            yield "]"
        else:
            yield dumps(value)
    yield "}\n"


def _escaped(text: str) -> str:
    for mark in _LINE_BREAKS:
        text = text.replace(mark, f"\\u{ord(mark):04x}")
    return text
