"""The limits on a connection that uvicorn lacks. They hold before any key is checked."""

import asyncio
import resource
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

KEEP_ALIVE = 95
"""Longer than proxies and client pools keep an idle connection, so that they never reuse a closing one."""
HEADER_SECONDS = 10.0
"""For all of a request's headers, however they trickle in. `wire.BODY_SECONDS` is for its body."""
UNREAD_SECONDS = 60.0
"""How long a caller may go without reading any of its reply."""
ACCEPTED_AT_ONCE = 16
"""asyncio would accept the whole backlog, and run out of files before any connection could make room."""
_MAX_HEADERS = 64 << 10
_SPARED = 4 * ACCEPTED_AT_ONCE
"""The newest connections may have sent a request that is not read yet."""
_FILES_FOR_STORES = 256


class Connection(HttpToolsProtocol):
    """uvicorn times only the silence after a reply, and httptools would buffer headers without bound."""

    _waiting: ClassVar[dict["Connection", None]] = {}
    """Those of this process with no request under way, the one that has waited longest first."""
    _gathered = 0
    _reading: asyncio.TimerHandle | None = None
    _writing: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # so that any unsent byte calls `pause_writing`
        self._await_headers()
        self._waiting[self] = None
        if len(self._waiting) > _SPARED and len(self.connections) > _room():
            longest = next(iter(self._waiting))
            del self._waiting[longest]
            longest.transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._waiting.pop(self, None)
        _cancel(self._reading)
        _cancel(self._writing)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._gathered += len(data)
        super().data_received(data)
        if self._gathered > _MAX_HEADERS:
            self.transport.close()
        # With no request under way, these are part of the next headers, or of a body that was refused.
        elif not self._reading and self.cycle and self.cycle.response_complete:
            self._await_headers()

    def _await_headers(self) -> None:
        self._reading = self.loop.call_later(HEADER_SECONDS, self.transport.close)

    def on_headers_complete(self) -> None:
        _cancel(self._reading)
        self._reading = None
        self._waiting.pop(self, None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._gathered = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete and not self.transport.is_closing():
            self._waiting[self] = None

    def pause_writing(self) -> None:
        super().pause_writing()
        self._await_reader(None)

    def _await_reader(self, unsent_before: int | None) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent == unsent_before:
            self.transport.abort()  # `close` would wait for the reply to be sent
        else:
            self._writing = self.loop.call_later(UNREAD_SECONDS, self._await_reader, unsent)

    def resume_writing(self) -> None:
        _cancel(self._writing)
        super().resume_writing()


def _room() -> float:
    """How many connections the process's limit on open files leaves room for."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return float("inf") if files == resource.RLIM_INFINITY else files - min(files // 2, _FILES_FOR_STORES)


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
