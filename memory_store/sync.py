"""The client for code that isn't async. Its calls run on an event loop in a background thread."""

import asyncio
import copy
import inspect
import os
import selectors
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from memory_store.client import Memory
from memory_store.errors import InvalidInput
from memory_store.policy import Policy
from memory_store.search.embedders.protocol import Embedder
from memory_store.tools.memory_tools import MemoryTools

_P = ParamSpec("_P")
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


class _LoopThread:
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
_threads: dict[int, _LoopThread] = {}
if hasattr(os, "register_at_fork"):  # a child can be given the id of a dead ancestor
    os.register_at_fork(after_in_child=lambda: _threads.pop(os.getpid(), None))


def _loop_thread() -> _LoopThread:
    """This process's loop, started if need be. It takes no lock, since a fork could leave one held."""
    if found := _threads.get(os.getpid()):
        return found
    ours = _LoopThread()
    first = _threads.setdefault(os.getpid(), ours)
    if first is not ours:
        ours.loop.call_soon_threadsafe(ours.loop.stop)
    return first


class _Link:
    """Makes one `Memory` in each process, at its first call there. Clients of all namespaces share it."""

    def __init__(self, make: Callable[[], Memory]) -> None:
        self._make = make
        self._key = object()
        weakref.finalize(self, _abandon, self._key).atexit = False

    def call(self, namespace: str, method: Callable[[Memory], Awaitable[_T]]) -> _T:
        thread = _loop_thread()

        async def call() -> _T:
            if self._key not in thread.held:
                thread.held[self._key] = (self._make(), set())
            memory, calls = thread.held[self._key]
            calls.add(task := asyncio.current_task())
            try:
                return await method(memory.with_namespace(namespace))
            finally:
                calls.remove(task)

        return thread.run(call())

    def close(self) -> None:
        if thread := _threads.get(os.getpid()):
            thread.run(_close(thread.held, self._key))


async def _close(held: dict[object, Any], key: object) -> None:
    if key in held:
        memory, calls = held.pop(key)
        try:
            if calls:
                await asyncio.wait(calls)
        finally:
            await memory.close()


def _abandon(key: object) -> None:
    """Close the connections of a client that was dropped without `close`."""
    # The garbage collector may be running on the loop's own thread, so this must not wait.
    if (thread := _threads.get(os.getpid())) and key in thread.held:
        asyncio.run_coroutine_threadsafe(_close(thread.held, key), thread.loop)


def _blocking(
    method: Callable[Concatenate[Memory, _P], Awaitable[_T]],
) -> "Callable[Concatenate[SyncMemory, _P], _T]":
    @wraps(method)
    def call(self: "SyncMemory", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return self._call(lambda memory: method(memory, *args, **kwargs))

    call.__module__, call.__qualname__ = __name__, f"SyncMemory.{call.__name__}"
    return call


def _blocking_iterator(
    method: Callable[Concatenate[Memory, _P], AsyncIterator[_T]],
) -> "Callable[Concatenate[SyncMemory, _P], Iterator[_T]]":
    @wraps(method)
    def call(self: "SyncMemory", /, *args: _P.args, **kwargs: _P.kwargs) -> Iterator[_T]:
        async def start(memory: Memory) -> AsyncIterator[_T]:
            return method(memory, *args, **kwargs)

        return _items(self, self._call(start))

    call.__module__, call.__qualname__ = __name__, f"SyncMemory.{call.__name__}"
    call.__signature__ = inspect.signature(method).replace(return_annotation="Iterator")  # type: ignore[attr-defined]
    return call


def _items(client: "SyncMemory", source: AsyncIterator[_T]) -> Iterator[_T]:
    """Each item is fetched by a call of its own. If the caller stops early, the loop closes the source."""
    while (item := client._call(lambda _: anext(source, None))) is not None:
        yield item


def _blocking_tools(
    method: Callable[Concatenate[Memory, _P], MemoryTools],
) -> "Callable[Concatenate[SyncMemory, _P], SyncMemoryTools]":
    @wraps(method)
    def tools(self: "SyncMemory", /, *args: _P.args, **kwargs: _P.kwargs) -> "SyncMemoryTools":
        return SyncMemoryTools(self, lambda memory: method(memory, *args, **kwargs))

    tools.__module__, tools.__qualname__ = __name__, "SyncMemory.tools"
    tools.__signature__ = inspect.signature(method).replace(return_annotation="SyncMemoryTools")  # type: ignore[attr-defined]
    return tools


class SyncMemory:
    """`Memory` with calls that block. One client serves any number of threads, and forked children.

    It takes URLs only, since each process makes its own connections, at its first call.
    """

    def __init__(
        self,
        redis: str,
        mongo: str,
        *,
        namespace: str = "default",
        policy: Policy | None = None,
        embedder: Embedder | None = None,
        search_cache_bytes: int = 256 << 20,
        max_backlog: int = 100_000,
        max_backlog_bytes: int = 1 << 30,
        redact: Callable[[str], str] | None = None,
    ) -> None:
        if not isinstance(redis, str) or not isinstance(mongo, str):
            raise InvalidInput("SyncMemory takes URLs, not clients: each process makes its own connections")
        make = partial(
            Memory,
            redis,
            mongo,
            namespace=namespace,
            policy=policy,
            max_backlog=max_backlog,
            max_backlog_bytes=max_backlog_bytes,
            embedder=embedder,
            redact=redact,
            search_cache_bytes=search_cache_bytes,
        )
        self._idle = make()  # never connects: it holds the namespace, and refuses bad arguments at once
        self._link = _Link(make)
        self._shares_link = False

    def __enter__(self) -> Self:
        self._call(Memory.__aenter__)
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Wait for calls in progress, then close this process's connections, unless they are shared
        from another client. A later call opens new ones.
        """
        if not self._shares_link:
            self._link.close()

    @property
    def namespace(self) -> str:
        return self._idle.namespace

    def with_namespace(self, name: str) -> Self:
        """A client for another tenant, on the same connections."""
        other = copy.copy(self)
        other._idle, other._shares_link = self._idle.with_namespace(name), True
        return other

    def _call(self, work: Callable[[Memory], Awaitable[_T]]) -> _T:
        return self._link.call(self.namespace, work)

    tools = _blocking_tools(Memory.tools)
    export = _blocking_iterator(Memory.export)
    append = _blocking(Memory.append)
    sync_history = _blocking(Memory.sync_history)
    context = _blocking(Memory.context)
    search = _blocking(Memory.search)
    flush = _blocking(Memory.flush)
    history = _blocking(Memory.history)
    expand = _blocking(Memory.expand)
    sessions = _blocking(Memory.sessions)
    update_session = _blocking(Memory.update_session)
    users = _blocking(Memory.users)
    usage = _blocking(Memory.usage)
    stats = _blocking(Memory.stats)
    pin = _blocking(Memory.pin)
    unpin = _blocking(Memory.unpin)
    pins = _blocking(Memory.pins)
    configure = _blocking(Memory.configure)
    notes = _blocking(Memory.notes)
    add_note = _blocking(Memory.add_note)
    profile = _blocking(Memory.profile)
    remove_note = _blocking(Memory.remove_note)
    forget = _blocking(Memory.forget)
    unforget = _blocking(Memory.unforget)
    fork = _blocking(Memory.fork)
    rewind = _blocking(Memory.rewind)
    delete_messages = _blocking(Memory.delete_messages)
    delete = _blocking(Memory.delete)
    delete_user = _blocking(Memory.delete_user)
    configure_namespace = _blocking(Memory.configure_namespace)
    namespace_settings = _blocking(Memory.namespace_settings)
    delete_namespace = _blocking(Memory.delete_namespace)


class SyncMemoryTools:
    """`MemoryTools` with calls that block, from `SyncMemory.tools`."""

    definitions: list[dict[str, Any]] = MemoryTools.definitions
    names: frozenset[str] = MemoryTools.names

    def __init__(self, client: SyncMemory, bind: Callable[[Memory], MemoryTools]) -> None:
        self._client = client
        self._bind = bind
        idle = bind(client._idle)  # refuses bad arguments now, not at the first use
        self.definitions, self.names = idle.definitions, idle.names

    def answer(self, tool_call: Any) -> dict[str, Any]:
        """The tool message for a call from a model's reply, given as a dict or an SDK object."""
        return self._client._call(lambda memory: self._bind(memory).answer(tool_call))

    def run(self, name: str, arguments: str | Mapping[str, Any]) -> str:
        """A tool's result. A model's mistake gives text that tells it what to send instead."""
        return self._client._call(lambda memory: self._bind(memory).run(name, arguments))
