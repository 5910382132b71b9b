"""Timeouts that share one timer. `asyncio.timeout` sets and cancels its own, at a sixth of a round trip."""

import asyncio
import math


class Timeouts:
    def __init__(self) -> None:
        self.running: set[Timeout] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._next = math.inf

    def check_by(self, loop: asyncio.AbstractEventLoop, deadline: float) -> None:
        if deadline < self._next or loop is not self._loop:
            if self._timer:
                self._timer.cancel()
            self._timer, self._loop, self._next = loop.call_at(deadline, self._check, loop), loop, deadline

    def _check(self, loop: asyncio.AbstractEventLoop) -> None:
        now, self._next = max(loop.time(), self._next), math.inf  # a timer may fire a little early
        for timeout in [each for each in self.running if each.deadline <= now]:
            self.running.remove(timeout)
            timeout.task.cancel()
        if self.running:
            self.check_by(loop, min(each.deadline for each in self.running))


class Timeout:
    """`with Timeout(timeouts, seconds):` acts like `async with asyncio.timeout(seconds):`."""

    __slots__ = ("_cancelling", "_timeouts", "deadline", "task")

    def __init__(self, timeouts: Timeouts, seconds: float) -> None:
        if (task := asyncio.current_task()) is None:
            raise RuntimeError("Redis must be called from an asyncio task")
        self._timeouts, self.task, self._cancelling = timeouts, task, task.cancelling()
        self.deadline = task.get_loop().time() + seconds

    def __enter__(self) -> None:
        self._timeouts.running.add(self)
        self._timeouts.check_by(self.task.get_loop(), self.deadline)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self in self._timeouts.running:
            self._timeouts.running.remove(self)
        elif self.task.uncancel() <= self._cancelling and kind is asyncio.CancelledError:
            raise TimeoutError
