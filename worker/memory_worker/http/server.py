"""Listening on a port."""

import asyncio
import ipaddress
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from memory_settings import Settings
from memory_store import Embedder, InvalidInput, Unavailable
from memory_store.checks import check_number
from memory_store.service import ServiceMemory
from memory_worker.http.app import create_app, log
from memory_worker.http.service import Service

# Longer than proxies and client pools keep an idle connection, so that they never reuse a closing one.
_KEEP_ALIVE = 95
_MAX_HEADERS = 64 << 10
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Protocol(HttpToolsProtocol):
    """Limits the size of headers, which httptools would buffer without bound before any key is checked."""

    _gathered = 0

    def data_received(self, data: bytes) -> None:
        self._gathered += len(data)
        super().data_received(data)
        if self._gathered > _MAX_HEADERS:
            self.transport.close()

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._gathered = 0
        super().on_message_complete()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the caller, which may run workers in the same process."""
        yield


async def serve(
    settings: Settings,
    redis_url: str,
    mongo_url: str,
    embedder: Embedder | None,
    *,
    host: str | None = None,
    port: int | None = None,
    ready: Callable[[str], None] | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM. `ready` is given the server's URL once it listens."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in _SIGNALS:
        loop.add_signal_handler(number, stop.set)
    try:
        async with open_server(settings, redis_url, mongo_url, embedder, host=host, port=port) as url:
            if ready:
                ready(url)
            await stop.wait()
    finally:
        for number in _SIGNALS:
            loop.remove_signal_handler(number)


@asynccontextmanager
async def open_server(
    settings: Settings,
    redis_url: str,
    mongo_url: str,
    embedder: Embedder | None,
    *,
    host: str | None = None,
    port: int | None = None,
) -> AsyncIterator[str]:
    """Serve at the URL that is yielded. On leaving, requests get `shutdown_grace` seconds to finish."""
    port = check_number(settings.http_port if port is None else port, "the port", 0, 65_535)
    with _listen(host or settings.http_host, port, keyed=settings.http_keys is not None) as listener:
        async with ServiceMemory(redis_url, mongo_url, embedder=embedder) as memory:
            config = uvicorn.Config(
                create_app(Service(settings, memory)),
                http=_Protocol,
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE,
                timeout_graceful_shutdown=settings.shutdown_grace,  # type: ignore[arg-type]
            )
            server, url = _Server(config), _url(listener)
            running = asyncio.create_task(server.serve([listener]))
            log.info("server_started", url=url)
            try:
                yield url
            finally:
                server.should_exit = True
                await running
                # Let the requests that uvicorn has cancelled send their 503.
                if late := server.server_state.tasks:
                    await asyncio.wait(late, timeout=1)
                log.info("server_stopped")


def _listen(host: str, port: int, *, keyed: bool) -> socket.socket:
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not keyed and not ipaddress.ip_address(address[0]).is_loopback:
            raise InvalidInput(
                f"with no keys the server listens only on loopback: set MEMORY_HTTP_KEYS to use {host}"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Unavailable(f"can't listen on {host} port {port}: {cause}") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
