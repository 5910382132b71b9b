"""A loopback proxy that delivers every request, and loses some of the replies."""

import asyncio
import threading
import time
from contextlib import contextmanager, suppress

_HOST = "127.0.0.1"


class Proxy:
    """Stands before the server on `port`. `on_drop` gets the start of each unanswered request."""

    def __init__(self, port, rng, on_drop):
        self.rate = 0.0
        self._target = port
        self._rng = rng
        self._on_drop = on_drop
        self._deaf_until = 0.0

    def black_out(self, seconds):
        """Lose every reply for a while, which uses up a client's own retries."""
        self._deaf_until = time.monotonic() + seconds

    @contextmanager
    def serving(self):
        """Listen on a free port, which is then `self.port`."""
        stop, listening = threading.Event(), threading.Event()

        async def serve():
            server = await asyncio.start_server(self._relay, _HOST, 0, backlog=1024)
            self.port = server.sockets[0].getsockname()[1]
            listening.set()
            await asyncio.to_thread(stop.wait)
            server.close()

        thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        try:
            thread.start()
            listening.wait(30)
            yield self
        finally:
            stop.set()
            thread.join()

    async def _relay(self, from_client, to_client):
        request = b""

        async def requests():
            nonlocal request
            while data := await from_client.read(1 << 16):
                request = request or data
                to_server.write(data)
                await to_server.drain()

        async def replies():
            nonlocal request
            while data := await from_server.read(1 << 16):
                if request and self._loses():
                    self._on_drop(request)
                    # Mostly the connection breaks. At times it goes quiet, and the client must time out.
                    await asyncio.sleep(3 if self._rng.random() < 0.1 else 0)
                    return
                request = b""
                to_client.write(data)
                await to_client.drain()

        to_server, pumps = None, []
        try:
            with suppress(OSError, asyncio.CancelledError):
                from_server, to_server = await asyncio.open_connection(_HOST, self._target)
                pumps = [asyncio.create_task(pump()) for pump in (requests, replies)]
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            for stream in filter(None, (to_client, to_server)):
                stream.close()
            await asyncio.gather(*pumps, return_exceptions=True)

    def _loses(self):
        return time.monotonic() < self._deaf_until or self._rng.random() < self.rate
