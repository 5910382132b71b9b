"""Trying a compare-and-set again after it has lost a race."""

import asyncio
import random

from memory_store.errors import Contended

_TRIES = 60
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 1.0


class Race:
    """Pauses at random and ever longer, so that many callers spread out until each has had its turn."""

    def __init__(self) -> None:
        self._losses = 0

    async def lost(self) -> None:
        """Wait for the next try. Raises `Contended` after about 25 s of them."""
        self._losses += 1
        if self._losses >= _TRIES:
            raise Contended
        if self._losses > 1:
            await asyncio.sleep(random.uniform(0, min(_FIRST_PAUSE * 2**self._losses, _LONGEST_PAUSE)))
