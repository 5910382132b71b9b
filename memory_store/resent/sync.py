"""Bringing a session into line with an app's list. Each write is refused if the session has changed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from memory_store.checks import MAX_APPEND_MESSAGES
from memory_store.codec import loads
from memory_store.erasure.erase import replace_from
from memory_store.errors import Conflict, InvalidInput, SessionDeleted
from memory_store.formats import USER, Message, Rewrite, kind_of
from memory_store.resent.compare import Comparison, Position, compare
from memory_store.resent.given import Given
from memory_store.session.append import Appended, Checked, check_append, is_small
from memory_store.session.rules import Caller
from memory_store.storage.races import Race
from memory_store.storage.stores import Stores

Append = Callable[[Caller, Checked, int, int], Awaitable[Appended]]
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
                appends = list(_appends(caller, found, given))
            else:
                appends = await asyncio.to_thread(list, _appends(caller, found, given))
            version, last = found.position
            try:
                if first is not None:
                    await replace_from(stores, caller, found.rows[first].id, version, last)
                    replaced += sum(index >= first for index in found.rows) - len(found.plan.store_again)
                    replaced, version = replaced + len(found.plan.edits), version + 1
                for author, checked in appends:
                    ids += (await append(author, checked, version, last)).ids
                    last += len(checked.messages)
                is_current = not found.plan.is_behind and len(found.messages) - 1 not in found.plan.erased
                return Outcome(Synced(ids, replaced, is_current), Position(version, last), found)
            except SessionDeleted:
                raise
            except Conflict:
                await race.lost()


def _appends(caller: Caller, found: Comparison, given: Given) -> Iterator[tuple[Caller, Checked]]:
    plan = found.plan
    for index in plan.store_again:  # each keeps its time, metadata and importance
        row, is_edited = found.rows[index], index in plan.edits
        message = found.messages[plan.edits[index]] if is_edited else row.message
        redact = given.redact if is_edited else None
        yield caller, check_append([message], row.said, row.importance, loads(row.metadata), redact)
    new = [found.messages[index] for index in plan.new]
    if found.is_empty and (new or not found.messages):
        new = given.opening() + new
    for author, run in _by_author(caller, new) if caller.speaker else [(caller, new)]:
        for start in range(0, len(run), MAX_APPEND_MESSAGES):
            for checked in _batches(run[start : start + MAX_APPEND_MESSAGES], given.redact):
                yield author, checked


def _by_author(caller: Caller, new: list[Message]) -> list[tuple[Caller, list[Message]]]:
    """A group's list may have several members' new messages, and only the last round is sure to be the
    speaker's. Earlier rounds get no speaker: anyone can take a name, so none shows whose they are.
    """
    start = max((index for index, message in enumerate(new) if kind_of(message) == USER), default=0)
    return [(replace(caller, speaker=""), new[:start]), (caller, new[start:])]


def _batches(messages: list[Message], redact: Rewrite | None) -> list[Checked]:
    """One append, or more if together the messages are over the limits of one."""
    try:
        return [check_append(messages, None, 1.0, None, redact)]
    except InvalidInput:
        if not (half := len(messages) // 2):
            raise
    return _batches(messages[:half], redact) + _batches(messages[half:], redact)
