"""Passing a chat request on with its memory, and passing the reply back as it arrives."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import structlog
from starlette.types import Send

from memory_store import BudgetTooSmall, MemoryStoreError, Unavailable
from memory_store.codec import encode
from memory_store.service import ServiceMemory, Turn
from memory_worker.gateway.chat_request import ChatRequest
from memory_worker.gateway.reply import Reply
from memory_worker.gateway.upstream import Upstream, UpstreamError
from memory_worker.runtime.logs import cause_of

if TYPE_CHECKING:
    import aiohttp

log = structlog.get_logger()

_PASSED_BACK = re.compile(rb"content-type|retry-after(-ms)?|x-should-retry|x-request-id|x-ratelimit-.*")
_HEAD_START = 0.001
"""Seconds that the upstream's request has to get on its way, before other work takes the event loop."""


@dataclass(slots=True)
class Prepared:
    body: dict[str, Any]
    """For the upstream."""
    headers: dict[str, str] = field(default_factory=dict)
    """For the caller."""
    turn: Turn | None = None
    """None if the request goes on as it came."""
    stores_reply: bool = False
    adds_usage: bool = False
    """The caller did not ask for a stream's token counts, and so is not sent them."""


async def prepare(memory: ServiceMemory, request: ChatRequest, prefix_reuse: float) -> Prepared:
    body, turn = request.body, Turn(memory, request.parties, prefix_reuse)
    try:
        if await request.is_aside(memory):
            return Prepared(body, {"x-memory-status": "skipped"})
        prompt = await turn.begin(request.system, request.talk, body.get("tools"))
    except Unavailable as error:
        log.warning("gateway_without_memory", cause=cause_of(error))
        return Prepared(body, {"x-memory-status": "unavailable"})
    except BudgetTooSmall as error:
        raise BudgetTooSmall(f"{error}. Raise max_tokens in the server's MEMORY_GATEWAY_POLICY") from None
    if prompt.refusal:
        log.warning("gateway_request_not_stored", cause=cause_of(prompt.refusal))
    headers = {
        "x-memory-status": "degraded" if prompt.degraded or prompt.refusal else "ok",
        "x-session-id": quote(turn.session_id, safe="/:@+=,", errors="replace"),
        "x-memory-tokens-sent": str(prompt.tokens),
    }
    body = body | {"messages": prompt.messages}
    if body.get("n") not in (None, 1):  # only the app's next request tells which reply it has taken
        return Prepared(body, headers, turn)
    options = body.get("stream_options") or {}
    adds_usage = request.is_streamed and isinstance(options, dict) and not options.get("include_usage")
    return Prepared(body, headers, turn, True, adds_usage)


async def relay(upstream: Upstream, call: Prepared, send: Send) -> None:
    """The new messages are stored while the model works, even if it fails or the caller leaves."""
    has_answered = asyncio.Event()
    settling = asyncio.create_task(_settle(call, has_answered))
    response = None
    try:
        try:
            response = await upstream.complete(call.body, adds_usage=call.adds_usage)
        finally:
            call.body = {}
            has_answered.set()
            await asyncio.shield(settling)
        await pass_back(upstream, response, call, send)
    finally:
        if response:
            response.release()


async def _settle(call: Prepared, has_answered: asyncio.Event) -> None:
    if not call.turn:
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(_HEAD_START):
            await has_answered.wait()
    try:
        await call.turn.settle()
    except MemoryStoreError as error:  # the app's next request brings the messages again
        log.warning("gateway_request_not_stored", cause=cause_of(error))
        call.headers["x-memory-status"] = "degraded"
    call.headers["x-memory-tokens-saved"] = str(call.turn.tokens_saved)


async def pass_back(
    upstream: Upstream, response: "aiohttp.ClientResponse", call: Prepared, send: Send
) -> None:
    """The reply is stored before the caller sees its end, so the caller's next request finds it."""
    headers = [(name.lower(), value) for name, value in response.raw_headers]
    headers = [header for header in headers if _PASSED_BACK.fullmatch(header[0])]
    headers += [(name.encode(), value.encode()) for name, value in call.headers.items()]
    start = {"type": "http.response.start", "status": response.status, "headers": headers}
    reply = Reply()
    try:
        if response.status == 200 and response.content_type == "text/event-stream":
            headers.append((b"x-accel-buffering", b"no"))  # or nginx would hold the stream back
            await send(start)
            rest = await _stream(upstream, response, call, reply, send)
            await _store(call, reply)
        else:
            rest = await upstream.read(response)
            if call.stores_reply and response.status == 200:
                reply.read_body(rest)
                await _store(call, reply)
            headers.append((b"content-length", b"%d" % len(rest)))
            await send(start)
    finally:
        response.release()  # this closes the connection unless the response was read to its end
    await send({"type": "http.response.body", "body": rest})


async def _stream(
    upstream: Upstream, response: "aiohttp.ClientResponse", call: Prepared, reply: Reply, send: Send
) -> bytes:
    """Pass on all but the stream's end, from the chunk with the finish reason on. Returns that end."""
    unfinished, end = bytearray(), bytearray()
    try:
        async for data in response.content.iter_any():
            unfinished += data
            if (length := data.rfind(b"\n") + 1) == 0:
                continue
            length += len(unfinished) - len(data)
            lines, ready = bytes(unfinished[:length]).splitlines(keepends=True), bytearray()
            del unfinished[:length]
            for line in lines:
                if not (call.stores_reply and reply.read_line(line) and call.adds_usage):
                    (end if reply.has_ended else ready).extend(line)
            if ready:
                await send({"type": "http.response.body", "body": bytes(ready), "more_body": True})
    except upstream.errors as error:
        if reply.has_ended:
            return bytes(end)
        # Ending the stream in the usual way would pass off a part of the reply as the whole.
        failure = {"error": {"code": "upstream_failed", "message": str(UpstreamError.of(error))}}
        return b"\ndata: %s\n\n" % encode(failure)[0]
    if call.stores_reply:
        reply.read_line(bytes(unfinished))
    return bytes(end + unfinished)


async def _store(call: Prepared, reply: Reply) -> None:
    if call.turn and call.stores_reply and (message := reply.message):
        try:
            await call.turn.end(message, reply.prompt_tokens, reply.metadata)
        except MemoryStoreError as error:  # the app's next request brings the reply again
            log.warning("gateway_reply_not_stored", cause=cause_of(error))
