"""Paging through what is stored, for the commands."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from memory_store import Page

_Item = TypeVar("_Item")
_PAGE = 1000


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
