"""Finding what is stored, for the commands and for exports."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from memory_store import Page
from memory_store.service import ServiceMemory

_Item = TypeVar("_Item")
_PAGE = 1000


async def why_missing(memory: ServiceMemory, session_id: str) -> str | None:
    """A message that says there is no such session, or None if there is one."""
    if await memory.has_session(session_id):
        return None
    return f"there is no session {session_id!r} in the namespace {memory.namespace!r}"


async def every(
    call: Callable[..., Awaitable[Page[_Item]]], limit: int | None = None
) -> AsyncIterator[_Item]:
    """The items of a paged call, up to `limit`."""
    cursor = None
    while limit != 0:
        page = await call(cursor=cursor, limit=min(limit or _PAGE, _PAGE))
        for item in page.items:
            yield item
        limit = None if limit is None else limit - len(page.items)
        if (cursor := page.next) is None:
            return
