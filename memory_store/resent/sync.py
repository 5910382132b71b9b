"""Bringing a session into line with an app's list. Each write is refused if the session has changed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from memory_store.checks import MAX_APPEND_MESSAGES
from memory_store.codec import loads
from memory_store.erasure.erase import replace_from
from memory_store.errors import Conflict, InvalidInput, SessionDeleted
from memory_store.formats import Message, Rewrite
from memory_store.resent.compare import Comparison, Position, compare
from memory_store.resent.given import Given
from memory_store.session.append import Appended, Checked, check_append, is_small
from memory_store.session.rules import Caller
from memory_store.storage.races import Race
from memory_store.storage.stores import Stores

Append = Callable[[Checked, int, int], Awaitable[Appended]]
"""Appends if the session has that version and that last seq, and otherwise raises `Conflict`."""


@dataclass(frozen=True, slots=True)
class Synced:
    ids: list[str]
    """Of the messages that this call stored."""
    replaced: int
    """How many stored messages gave way to an edit, a regeneration or a continuation."""
    is_current: bool
    """The session now ends where the list does. If not, it has later rounds, or the list's end was erased."""


class Outcome(NamedTuple):
    synced: Synced
    position: Position
    comparison: Comparison


async def sync_history(
    stores: Stores, caller: Caller, given: Given, append: Append, compared: Comparison | None = None
) -> Outcome:
    """`compared` spares the first look at the session."""
    ids: list[str] = []
    replaced = 0
    began: Position | None = None
    with Race(stores, "sync", caller.ref.key) as race:
        while True:
            found, compared = compared or await compare(stores, caller, given), None
            began = began or found.position
            first = found.plan.erase_from
            # What was stored while this call ran is newer than its list, which therefore can't replace it.
            if first is not None and found.position.last > began.last:
                found, first = await compare(stores, caller, given, may_erase=False), None
            # They are checked first, so that a bad message is refused before anything is erased.
            if first is None and is_small([found.messages[i] for i in found.plan.new], None):
                appends = list(_appends(found, given))
            else:
                appends = await asyncio.to_thread(list, _appends(found, given))
            version, last = found.position
            try:
                if first is not None:
                    await replace_from(stores, caller, found.rows[first].id, version, last)
                    replaced += sum(index >= first for index in found.rows) - len(found.plan.store_again)
                    replaced, version = replaced + len(found.plan.edits), version + 1
                for checked in appends:
                    ids += (await append(checked, version, last)).ids
                    last += len(checked.messages)
                is_current = not found.plan.is_behind and len(found.messages) - 1 not in found.plan.erased
                return Outcome(Synced(ids, replaced, is_current), Position(version, last), found)
            except SessionDeleted:
                raise
            except Conflict:
                await race.lost()


def _appends(found: Comparison, given: Given) -> Iterator[Checked]:
    plan = found.plan
    for index in plan.store_again:  # each keeps its time, metadata and importance
        row, is_edited = found.rows[index], index in plan.edits
        message = found.messages[plan.edits[index]] if is_edited else row.message
        redact = given.redact if is_edited else None
        yield check_append([message], row.said, row.importance, loads(row.metadata), redact)
    new = [found.messages[index] for index in plan.new]
    if found.is_empty and (new or not found.messages):
        new = given.opening() + new
    for start in range(0, len(new), MAX_APPEND_MESSAGES):
        yield from _batches(new[start : start + MAX_APPEND_MESSAGES], given.redact)


def _batches(messages: list[Message], redact: Rewrite | None) -> list[Checked]:
    """One append, or more if together the messages are over the limits of one."""
    try:
        return [check_append(messages, None, 1.0, None, redact)]
    except InvalidInput:
        if not (half := len(messages) // 2):
            raise
    return _batches(messages[:half], redact) + _batches(messages[half:], redact)
