"""Refusing appends with `if_version` while an erasure is under way, and for no longer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from memory_store.errors import Unavailable
from memory_store.storage.redis.sessions import Stamps
from memory_store.storage.stores import Stores

_LONGEST_ERASURE = 30
"""Seconds for which `if_version` fails if the caller of an erasure dies halfway."""
_GRACE = 1.0
"""Seconds for which a cancelled call waits for its erasure to end."""
_running: set[asyncio.Task[None]] = set()


async def fenced(
    stores: Stores,
    keys: Sequence[str],
    journal: Callable[[dict[str, Stamps]], Awaitable[set[str]]],
    finish: Callable[[], Awaitable[None]],
) -> set[str]:
    """Run the two halves of an erasure. `journal` returns the keys of the sessions that it wrote to.
    That is also the result.

    For those, `finish` brings Redis the new version, which ends the refusals. So they run in a task of
    their own: cancelling the call between the two would leave appends refused.
    """
    journaled: set[str] = set()

    async def erase() -> None:
        try:
            journaled.update(await journal(await stores.live.begin_erasure(keys, _LONGEST_ERASURE)))
        finally:
            with suppress(Unavailable):
                for key in set(keys) - journaled:
                    await stores.live.amend(key, None, erasing_until=0)
        await finish()

    task = asyncio.create_task(erase())
    _running.add(task)
    task.add_done_callback(_forget)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task], timeout=_GRACE)
        if not journaled and task.cancel():  # MongoDB hangs
            await asyncio.wait([task], timeout=_GRACE)
        raise
    return journaled


def _forget(task: asyncio.Task[None]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()  # its caller may be gone, and a worker finishes what was journaled
