"""Calls that run side by side: a few at once, and again after one has lost a compare-and-set."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection, Hashable
from contextlib import suppress
from typing import Self, TypeVar
from weakref import WeakValueDictionary

from memory_store.errors import Contended

_Item = TypeVar("_Item")
_T = TypeVar("_T")
_AT_ONCE = 8
_TRIES = 60
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 1.0
_LONGEST_WAIT = 10.0
"""Seconds to wait for a turn. If a store hangs, its callers must not time out one after another."""
_turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


def turn_at(*subject: Hashable) -> asyncio.Lock:
    """This process's lock for a subject, which must include something that belongs to one event loop."""
    return _turns.setdefault(subject, asyncio.Lock())


class Race:
    """The losers in one process take turns. Against other processes, they pause at random and ever longer."""

    def __init__(self, *subject: Hashable) -> None:
        self._subject = subject
        self._losses = 0
        self._held: asyncio.Lock | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._held:
            self._held.release()

    async def lost(self) -> None:
        """Wait for the next try. Raises `Contended` after about 25 s of pauses."""
        self._losses += 1
        if self._losses >= _TRIES:
            raise Contended
        if self._losses > 1:
            await asyncio.sleep(random.uniform(0, min(_FIRST_PAUSE * 2**self._losses, _LONGEST_PAUSE)))
        elif self._subject:
            turn = turn_at(*self._subject)
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_WAIT):
                    await turn.acquire()
                    self._held = turn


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
