"""Recognizing a chat whose app names the user and no session.

The hashes of a chat's newest messages, salted with the user and the agent, lead to a few of that user's
sessions. One is taken only if the list goes on from it. Two chats can open alike, so a list that would
replace something in a session must share more with it than an opening.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from memory_store.errors import Forbidden, Unavailable
from memory_store.formats import USER
from memory_store.json_size import is_small
from memory_store.messages.gist import Gist
from memory_store.names import UserRef
from memory_store.resent.compare import Comparison, compare
from memory_store.resent.given import Given
from memory_store.session.rules import Caller
from memory_store.storage.stores import Stores

_CLUES = 8
_TO_REGENERATE, _TO_EDIT = 3, 6
"""How many messages a list must share with a session for that."""
_MOST_RECENT = 20_000
_recent: dict[int, str] = {}
"""The sessions that this process has left clues for. In the usual case it spares asking MongoDB."""
_PATIENCE = 0.25
"""Seconds that a turn waits for its clue to be written."""
_writing: set[asyncio.Task[None]] = set()


async def leave_clue(stores: Stores, user: UserRef, key: str, chat: str, gist: Gist) -> None:
    """Let a later list that has this message find the session.

    A slow write goes on by itself. If it fails, this process and the chat's other clues still lead there.
    """
    clue = gist.fingerprint(user.key)
    if len(_recent) >= _MOST_RECENT:
        del _recent[next(iter(_recent))]
    _recent[clue] = chat

    async def write() -> None:
        with suppress(Unavailable):
            await stores.synced.add_clue(key, chat, clue)

    _writing.add(task := asyncio.create_task(write()))
    task.add_done_callback(_writing.discard)
    await asyncio.wait([task], timeout=_PATIENCE)


async def find_chat(
    stores: Stores, user: UserRef, given: Given, caller_of: Callable[[str], Caller]
) -> tuple[str, Comparison] | None:
    """The id of the session that the list belongs to, if there is one, and how the two compare."""

    def newest() -> list[Gist]:
        return given.gists(given.last(_CLUES))

    is_quick = not given.redact and is_small(given.between(-_CLUES, len(given)))
    gists = newest() if is_quick else await asyncio.to_thread(newest)
    clues = [gist.fingerprint(user.key) for gist in gists]

    async def candidates() -> AsyncIterator[str]:
        if likely := next(filter(None, map(_recent.get, reversed(clues))), None):
            yield likely
        for chat in await stores.synced.chats(clues):
            if chat != likely:
                yield chat

    best, most = None, 0
    async for chat in candidates():
        with suppress(Forbidden):
            found = await compare(stores, caller_of(chat), given)
            if found.plan.matched > most and _belongs(found, gists):
                best, most = (chat, found), found.plan.matched
                if not (found.plan.erased or found.plan.passes_over) and most >= _TO_EDIT:
                    break
    return best


def _belongs(found: Comparison, gists: list[Gist]) -> bool:
    plan = found.plan
    if not plan.is_placed:
        return False
    if plan.matched == 1:  # only as the retry of a question that has no reply yet
        is_open = plan.erase_from is None and not (plan.is_behind or plan.erased or plan.new)
        return is_open and gists[-1].kind == USER
    if plan.erased or (plan.erase_from is None and not plan.passes_over):
        return True
    return plan.matched >= (_TO_EDIT if plan.new or plan.is_behind else _TO_REGENERATE)
