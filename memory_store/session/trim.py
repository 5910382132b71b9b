"""Keeping the window in Redis near the budget's size, so that a read costs the same whatever the backlog."""

import asyncio

from memory_store.context.bulk import MAX_WINDOW_BYTES, within_bytes
from memory_store.context.select import trim
from memory_store.context.window import Window
from memory_store.policy import stored_policy
from memory_store.session.rebuild import rebuild_for
from memory_store.session.rules import Caller
from memory_store.storage.races import turn_at
from memory_store.storage.redis.state import SessionState, trim_point
from memory_store.storage.stores import Stores

FULL_WINDOW_BYTES = 3 * MAX_WINDOW_BYTES
"""An append that would take the window past this waits for a trim."""
_INLINE_BYTES = 65_536


async def trim_window(stores: Stores, key: str, size: int = 0) -> bool:
    """False if the window is damaged. Trims of one session take turns, or a burst would fetch it for each."""
    turn = turn_at(stores, "trim", key)
    if turn.locked():
        async with turn:
            state = await stores.live.state(key)
            return not (state and _is_over(state)) or await _trim(stores, key, state.window_bytes)
    async with turn:
        return await _trim(stores, key, size)


async def make_room(stores: Stores, caller: Caller) -> None:
    if not await trim_window(stores, caller.ref.key, FULL_WINDOW_BYTES):
        await rebuild_for(stores, caller)


def _is_over(state: SessionState) -> bool:
    return state.tokens > state.trim_at or state.window_bytes > MAX_WINDOW_BYTES


async def _trim(stores: Stores, key: str, size: int) -> bool:
    state, _, raw = await stores.live.view(key, size)
    if state is None or not _is_over(state):
        return True
    if state.window_bytes != len(raw):
        return False
    try:
        trimmed = (
            _trimmed(state, raw)
            if len(raw) <= _INLINE_BYTES
            else await asyncio.to_thread(_trimmed, state, raw)
        )
    except ValueError:
        return False
    await stores.live.trim(key, state, *trimmed)
    return True


def _trimmed(state: SessionState, raw: bytes) -> tuple[bytes, int, int]:
    """The new lines, cut and `trim_at`."""
    policy, encoding = stored_policy(state.policy), state.encoding
    memory = 0 if state.policy_changed else state.load.memory
    window = trim(Window.decode(raw, state.cut), policy, encoding, memory)
    if len(raw) > MAX_WINDOW_BYTES:
        window = within_bytes(window, encoding)
    trim_at = trim_point(state.tokens, sum(window.costs) + memory, policy.max_tokens)
    # Another trim that read the same window fails its compare-and-set only if this value changes.
    return window.encode(), window.cut, trim_at + (trim_at == state.trim_at)
