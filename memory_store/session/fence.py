"""Refusing appends with `if_version` while an erasure is under way, and for no longer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from memory_store.errors import Unavailable
from memory_store.storage.stores import Stores

_LONGEST_ERASURE = 30
"""Seconds for which `if_version` fails if the caller of an erasure dies halfway."""
_GRACE = 1.0
"""Seconds for which a cancelled call waits for its erasure to end."""
_running: set[asyncio.Task[None]] = set()


async def fenced(
    stores: Stores,
    key: str,
    journal: Callable[[int, int], Awaitable[bool]],
    finish: Callable[[Stores, str], Awaitable[None]],
) -> bool:
    """Run the two halves of an erasure. `journal` gets `begin_erasure`'s stamps, and says whether it wrote.
    That is also the result.

    If it did, the rebuild in `finish` brings Redis the new version, which ends the refusals. So they run in
    a task of their own: cancelling the call between the two would leave appends refused.
    """
    is_journaled = False

    async def erase() -> None:
        nonlocal is_journaled
        try:
            is_journaled = await journal(*await stores.live.begin_erasure(key, _LONGEST_ERASURE))
        finally:
            if not is_journaled:
                with suppress(Unavailable):
                    await stores.live.amend(key, None, erasing_until=0)
        await finish(stores, key)

    task = asyncio.create_task(erase())
    _running.add(task)
    task.add_done_callback(_forget)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task], timeout=_GRACE)
        if not is_journaled and task.cancel():  # MongoDB hangs
            await asyncio.wait([task], timeout=_GRACE)
        raise
    return is_journaled


def _forget(task: asyncio.Task[None]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()  # its caller may be gone, and a worker finishes what was journaled
