"""One event loop for each process, on a thread of its own, for callers that block."""

import asyncio
import os
import selectors
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor
from typing import Any, TypeVar

_T = TypeVar("_T")


class _Loop(asyncio.SelectorEventLoop):
    def run_in_executor(  # type: ignore[override]
        self, executor: Executor | None, func: Callable[..., _T], *args: Any
    ) -> "asyncio.Future[_T]":
        try:
            return super().run_in_executor(executor, func, *args)
        except RuntimeError:
            # Thread pools refuse work once the main thread has ended, but other threads and atexit
            # handlers still make calls.
            async def here() -> _T:
                return func(*args)

            return self.create_task(here())


class LoopThread:
    """An event loop on a daemon thread.

    The thread never returns, so nothing in `held` is garbage-collected at exit or in a forked child. In a
    child, closing an inherited connection could close it for the parent too.
    """

    def __init__(self) -> None:
        # Not epoll: a forked child shares its parent's epoll set, and would remove the parent's sockets.
        self.loop = _Loop(getattr(selectors, "PollSelector", selectors.SelectSelector)())
        self.held: dict[object, Any] = {}
        """What belongs to this loop. Only its thread changes this."""
        self._thread = threading.Thread(target=self._serve, name="memory-store", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        self.loop.run_forever()
        self.loop.close()

    def run(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Wait for the result. An interruption, such as Ctrl-C, cancels the work."""
        if threading.current_thread() is self._thread:
            work.close()
            raise RuntimeError("a SyncMemory call can't be made from within another, as from an embedder")
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        finally:
            future.cancel()


# By process id, because some servers fork from C without running Python's fork hooks.
_threads: dict[int, LoopThread] = {}
if hasattr(os, "register_at_fork"):  # a child can be given the id of a dead ancestor
    os.register_at_fork(after_in_child=lambda: _threads.pop(os.getpid(), None))


def existing() -> LoopThread | None:
    return _threads.get(os.getpid())


def current() -> LoopThread:
    """This process's loop, started if need be. It takes no lock, since a fork could leave one held."""
    if found := existing():
        return found
    ours = LoopThread()
    first = _threads.setdefault(os.getpid(), ours)
    if first is not ours:
        ours.loop.call_soon_threadsafe(ours.loop.stop)
    return first
