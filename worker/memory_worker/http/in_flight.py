"""The cap on the bytes of request bodies that the server holds at once.

Bytes count as they arrive, so a chunked body is treated like any other, and announcing a body holds nothing.
"""

import asyncio

SMALL_BODY = 64 << 10
SMALL_BODY_RESERVE = 8 << 20
"""Small bodies may pass the cap by this much, so that ordinary turns go on while large ones fill it."""
SLOWEST_RATE = 512 << 10
"""Bytes a second. A body that falls `LAG_SECONDS` behind this rate loses its room if another needs it."""
LAG_SECONDS = 3.0


class NoRoom(Exception):
    """The body doesn't fit under the cap now."""


class InFlight:
    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.held = 0
        self.arriving: dict[Share, asyncio.Timeout] = {}
        """The bodies that are still being read, each with the timeout that ends its reading."""

    def make_room(self, share: "Share", size: int) -> None:
        """Raise `NoRoom` unless this share can grow to `size`, if need be at the cost of lagging bodies."""
        limit = self.cap + (SMALL_BODY_RESERVE if size <= SMALL_BODY else 0)
        if self.held - share.size + size <= limit:
            return
        now = asyncio.get_running_loop().time()
        for other, timeout in list(self.arriving.items()):
            if other is not share and other.size and other.lags_at < now and not timeout.expired():
                other.is_displaced = True
                other.release()
                timeout.reschedule(now)
                if self.held - share.size + size <= limit:
                    return
        raise NoRoom


class Share:
    """What one request holds, from the first byte of its body until its reply begins."""

    def __init__(self, in_flight: InFlight) -> None:
        self.in_flight = in_flight
        self.size = 0
        self.lags_at = float("inf")
        self.is_displaced = False

    def add(self, count: int) -> None:
        if self.is_displaced:
            raise NoRoom
        self.in_flight.make_room(self, self.size + count)
        self.size += count
        self.in_flight.held += count
        # A quick start earns no right to stall later.
        latest = asyncio.get_running_loop().time() + LAG_SECONDS
        self.lags_at = min(self.lags_at + count / SLOWEST_RATE, latest)

    def release(self) -> None:
        self.in_flight.held -= self.size
        self.size = 0
