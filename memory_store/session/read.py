"""Reading a context: one fetch from Redis, and MongoDB only for a session that Redis doesn't hold."""

import asyncio
import copy
import time
from functools import partial
from itertools import count

from msgspec.structs import replace

from memory_store.context.calibrated_layout import fit_both
from memory_store.context.calibration import stored_calibration
from memory_store.context.header import ContextHeader
from memory_store.context.layout import Layout, View, lay_out
from memory_store.context.system_message import NO_NOTES, Instructions
from memory_store.context.target import Target
from memory_store.context.thinking import Basis, RequestLog
from memory_store.context.window import LARGE_WINDOW, Window
from memory_store.errors import Damaged, Unavailable, Unreadable
from memory_store.json_size import is_small
from memory_store.names import user_key
from memory_store.session.phases import is_ready
from memory_store.session.rebuild import rebuild_for
from memory_store.session.rules import Caller, policy_for
from memory_store.storage.races import Race
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores
from memory_store.tokens import count_again, load_tokenizer

MONGO_UNAVAILABLE = "mongodb_unavailable"
_PATIENCE = 1.5
"""Seconds that a read waits while MongoDB answers nobody."""
_PATIENCE_IN_A_BURST = 10.0
_REBUILDS_AT_ONCE = 32
_REBUILDS_A_READ = 3
_LONG_TEXT = 65_536
_NO_HEADER = ContextHeader()

Fetched = tuple[SessionState | None, bytes | None, bytes]
"""A session's state, header and window, as Redis has them."""


class Reader:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self.requests = RequestLog()
        self._rebuilding: dict[tuple[str, ...], asyncio.Task[SessionState]] = {}
        self._down_until = 0.0
        self._answered = 0.0
        self._slots = asyncio.Semaphore(_REBUILDS_AT_ONCE)
        self._known: dict[str, Fetched] = {}

    def knowing(self, key: str, fetched: Fetched) -> "Reader":
        """A reader for one request, which starts from this in place of asking Redis for the session."""
        other = copy.copy(self)
        other._known = {key: fetched}
        return other

    async def view(self, caller: Caller) -> tuple[View, list[str]]:
        """What Redis has of the session, and the reasons why that may not be all."""
        live, key = self._stores.live, caller.ref.key
        user = user_key(caller.ref.namespace, caller.user)
        degraded: list[str] = []
        race = Race()
        for tries in count():
            known = self._known.pop(key, None)
            state, header, window = known or await live.view(key, user=user)
            # To make room, Redis may drop a session that was just rebuilt. It must not pass for an empty one.
            last_try = degraded or (tries >= _REBUILDS_A_READ and state and state.verified)
            if state and (
                last_try or (is_ready(state, caller.user, caller.agent) and _is_whole(state, header, window))
            ):
                caller.check(state)
                view = await _parsed(state, header, window, caller)
                # The header may have been built for another policy, as to the owner's notes.
                suits = view and (
                    not state.owner or state.hides_user_notes == (view.policy.user_memory == "off")
                )
                if view and suits and not state.is_outdated:
                    return view, degraded
                if view and last_try:
                    return replace(view, header=replace(view.header, memory=NO_NOTES)), degraded
                if last_try:
                    raise Damaged("a session in Redis is damaged, and MongoDB is needed to rebuild it")
            elif last_try:
                break
            if state and state.verified:
                caller.check(state)
            if tries >= _REBUILDS_A_READ:
                await race.lost()
            if not await self._rebuild(caller):
                degraded.append(MONGO_UNAVAILABLE)
        return await _empty_view(caller), degraded

    async def _rebuild(self, caller: Caller) -> bool:
        """Wait briefly for a rebuild. It goes on if the wait ends, and concurrent reads share it."""
        name = (caller.ref.key, caller.user, caller.agent)
        task = self._rebuilding.get(name)
        if task is None:
            if self._rebuilding and time.monotonic() < self._down_until:
                return False  # one rebuild at a time is enough to notice that MongoDB is back
            task = self._rebuilding[name] = asyncio.create_task(self._in_turn(caller))
            task.add_done_callback(lambda done: self._finished(name, done))
        await load_tokenizer(caller.default_policy.encoding)
        started = time.monotonic()
        await asyncio.wait([task], timeout=0.1 if started < self._down_until else _PATIENCE)
        # While rebuilds get on, MongoDB is busy and not down: an empty context would be worse.
        deadline = started + _PATIENCE_IN_A_BURST
        while not task.done() and (left := min(self._heard() + _PATIENCE, deadline) - time.monotonic()) > 0:
            await asyncio.wait([task], timeout=left)
        if task.done() and not task.cancelled() and not isinstance(task.exception(), Unavailable):
            task.result()
            return True
        # One session that can't be read says nothing about MongoDB, or about the others.
        if not (task.done() and not task.cancelled() and isinstance(task.exception(), Unreadable)):
            self._down_until = time.monotonic() + 5
        return False

    def _heard(self) -> float:
        return max(self._answered, self._stores.mongo.answered)

    async def _in_turn(self, caller: Caller) -> SessionState:
        """A few at a time, or in a burst all would be slow and none would finish early."""
        async with self._slots:
            return await rebuild_for(self._stores, caller)

    def _finished(self, name: tuple[str, ...], task: "asyncio.Task[SessionState]") -> None:
        del self._rebuilding[name]
        if not task.cancelled() and task.exception() is None:
            self._down_until, self._answered = 0.0, time.monotonic()

    async def close(self) -> None:
        tasks = list(self._rebuilding.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def held_view(stores: Stores, caller: Caller) -> View:
    """What Redis has of the session right now. It checks no owner, and never asks MongoDB."""
    state, header, window = await stores.live.view(caller.ref.key)
    return (state and await _parsed(state, header, window, caller)) or await _empty_view(caller)


async def _empty_view(caller: Caller) -> View:
    policy = caller.default_policy
    await load_tokenizer(policy.encoding)
    return View(policy, policy.encoding, _NO_HEADER, Window.of([], 0), None, 0)


async def _parsed(state: SessionState, header: bytes | None, window: bytes, caller: Caller) -> View | None:
    """None if the header or the window is damaged."""
    policy = policy_for(state.policy, state.last, caller)
    encoding = state.encoding if state.policy or state.last else policy.encoding
    await load_tokenizer(encoding)
    try:
        parsed = ContextHeader.decode(header, encoding) if header else _NO_HEADER
        if len(window) <= LARGE_WINDOW:
            lines = Window.decode(window, state.cut)
        else:
            lines = await asyncio.to_thread(Window.decode, window, state.cut)
    except (ValueError, TypeError, LookupError, AttributeError):
        return None
    last, basis = state.last if state.verified else None, Basis(state.requests, state.from_transcript)
    calibration = stored_calibration(state.calibration) if state.calibration else None
    details = basis, len(window), calibration, state.owner_ref, state.quiet_since
    return View(policy, encoding, parsed, lines, last, state.version, *details)


def _is_whole(state: SessionState, header: bytes | None, window: bytes) -> bool:
    """False if Redis has evicted one of the session's keys."""
    return state.window_bytes == len(window) and (header is not None or not state.build)


async def fill(
    view: View, budget: int, instructions: Instructions | None, target: Target, aside: int = 0
) -> Layout:
    """`lay_out`, in a thread when it may have long text to count or shorten."""
    if (
        view.size > LARGE_WINDOW
        or len(target.tools) > 4 * _LONG_TEXT
        or (instructions and not is_small(instructions, _LONG_TEXT))
        or (
            (view.calibration or sum(view.window.costs) > budget) and max(view.window.costs, default=0) > 4000
        )
    ):
        return await asyncio.to_thread(_counted, view, budget, instructions, target, aside)
    return _counted(view, budget, instructions, target, aside)


def _counted(view: View, budget: int, given: Instructions | None, target: Target, aside: int) -> Layout:
    tools = count_again(target.tools, view.encoding) if target.tools else 0
    if view.calibration:
        within = partial(lay_out, view, instructions=given, tool_tokens=tools, aside=aside, target=target)
        return fit_both(view.calibration, budget, within)
    return lay_out(view, budget, given, tools, aside, target)
