"""Calls that run side by side: a few at once, and again after one has lost a compare-and-set."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

from memory_store.errors import Contended

_Item = TypeVar("_Item")
_T = TypeVar("_T")
_AT_ONCE = 8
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


async def a_few_at_once(items: Collection[_Item], call: Callable[[_Item], Awaitable[_T]]) -> dict[_Item, _T]:
    """Call for each item. After an error no more begin, and the others end before it is raised."""
    if len(items) == 1:
        return {item: await call(item) for item in items}
    waiting, answers, errors = iter(items), {}, list[Exception]()

    async def ask() -> None:
        try:
            for item in waiting:
                if errors:
                    return
                answers[item] = await call(item)
        except Exception as error:
            errors.append(error)

    await asyncio.gather(*(ask() for _ in range(min(len(items), _AT_ONCE))))
    if errors:
        raise errors[0]
    return answers
