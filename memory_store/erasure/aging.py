"""Erasing what is older than a namespace's `max_age`, in one session or one user's record.

A document's `oldest` says when to look at it: once that time is `max_age` ago. Archiving lowers it, and only
the functions here raise it, never past the present. So what is added later is always found in time.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from memory_store import ranges
from memory_store.codec import loads
from memory_store.erasure.fence import fenced
from memory_store.erasure.fingerprints import keep_fingerprints
from memory_store.erasure.purge import (
    TAKEOVER,
    erase_from_user,
    finish_erasure,
    removal_journal,
    remove_from_sessions,
)
from memory_store.errors import Unreadable
from memory_store.formats import SYSTEM
from memory_store.messages.stored import microseconds
from memory_store.names import UserRef
from memory_store.notes import aging
from memory_store.notes.erase import drawn_from, roll_back
from memory_store.notes.record import Record
from memory_store.session.archive import drain
from memory_store.storage.mongo.changes import Counters, SessionChanges, UserChanges, record_fields
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.mongo.messages import Dated
from memory_store.storage.races import a_few_at_once
from memory_store.storage.redis.sessions import Stamps
from memory_store.storage.stores import Stores

_LONGEST_PAUSE = 3_600_000_000
_READ_AGAIN_UP_TO = 4
"""What stays of a session is read again if it is at most so many times what goes. That bounds the cost."""
_TRIES_TO_MARK = 10


class Age(NamedTuple):
    """A `max_age` at one moment, by the clock of Redis. All times are in microseconds."""

    limit: int
    now: int

    @property
    def cutoff(self) -> int:
        return self.now - self.limit

    @property
    def soon(self) -> int:
        """What was said by then has less than a tenth of its time left."""
        return self.cutoff + self.limit // 10

    def next_look(self, times: Iterable[int], has_erased: bool) -> int:
        """The new `oldest`. After an erasure there is a pause, so that the next one takes many messages."""
        earliest = min(self.soon, self.cutoff + _LONGEST_PAUSE) if has_erased else self.cutoff
        return max(min([self.now, *times]), earliest + 1)


async def age_user(stores: Stores, key: str, age: Age) -> None:
    """Erase a record's old notes, whoever wrote them, and whether or not they have ended."""
    seen = await stores.users.get(key, history=True)
    has_aged = bool(_aged_notes(seen.notes(), age))

    def decide(doc: UserDoc) -> UserChanges | None:
        ids = _aged_notes(record := doc.notes(), age)
        return (
            {**record_fields(aging.without_aged(record, ids)), **removal_journal(doc, ids)} if ids else None
        )

    if has_aged:
        await erase_from_user(stores, key, decide)
        seen = await stores.users.get(key, history=True)
    await stores.users.look_again(key, age.next_look(_times(seen.notes()), has_aged), seen.revision)


async def age_session(stores: Stores, key: str, age: Age) -> None:
    await drain(stores, key)
    doc = await stores.sessions.get(key, history=True)
    if doc.fork.copying or not doc.id:
        return
    messages = await stores.messages.dates(doc, 1)
    going = _going(messages, age)
    has_aged = bool(going or _aged_notes(doc.notes(), age))
    times = [each.said for each in messages if each.said > age.cutoff]
    # It isn't worth reading what is about to go too.
    reads_again = len(times) <= _READ_AGAIN_UP_TO * len(going) and max(times, default=0) > age.soon
    if has_aged and not await _erase(stores, doc, ranges.of(going), age, reads_again):
        return
    # Whatever a tombstone of that age still keeps away would be erased again at once.
    if doc.erasure.erased:
        await stores.messages.remove_tombstones_before(doc, age.cutoff)
    times += [time for time in _times(doc.notes()) if time > age.cutoff]
    times += await stores.refused.remove_before(key, age.cutoff)
    for _ in range(_TRIES_TO_MARK):
        unchanged: Counters = {"generation": doc.generation, "last_seq": doc.last_seq}
        if await stores.sessions.mark(key, unchanged, {"oldest": age.next_look(times, has_aged)}):
            return
        before, doc = doc, await stores.sessions.get(key)
        newer = [each.said for each in await stores.messages.dates(doc, before.last_seq + 1)]
        if doc.generation != before.generation or doc.fork.copying or min([age.now, *newer]) <= age.cutoff:
            return
        times += newer


def _going(messages: Sequence[Dated], age: Age) -> list[int]:
    """The system messages that open a session are its instructions, so they go only with all the rest."""
    aged = [each.seq for each in messages if each.said <= age.cutoff]
    if len(aged) == len(messages):
        return aged
    opening = takewhile(lambda pair: pair[1][:2] == (pair[0], SYSTEM), enumerate(messages, 1))
    last = max((seq for seq, _ in opening), default=0)
    return [seq for seq in aged if seq > last]


def _times(record: Record) -> list[int]:
    return [microseconds(note.at) for note in record.all_notes]


def _aged_notes(record: Record, age: Age) -> set[str]:
    return {note.id for note in record.all_notes if microseconds(note.at) <= age.cutoff}


async def _erase(
    stores: Stores, seen: SessionDoc, erased: list[ranges.Range], age: Age, reads_again: bool
) -> bool:
    """Journal and finish the erasure, as for any other. False if the session was deleted meanwhile."""
    key = seen.key

    def decide(doc: SessionDoc) -> SessionChanges | None:
        if doc.generation != seen.generation:
            return None
        record, journal = doc.notes(), doc.erasure
        changes: SessionChanges = {
            "erased": ranges.merge([*journal.erased, *erased]),
            "unpurged": ranges.merge([*journal.unpurged, *erased]),
            "version": doc.version + 1,
            "chore_at": now() + TAKEOVER,
        }
        is_half_read = record.offset and ranges.touch(erased, record.read + 1, record.read + 1)
        if erased and (reads_again or is_half_read):
            # An LLM may have passed over a fact because a note that now goes said it already.
            is_llms = any(note.origin == "llm" for note in record.all_notes)
            changes |= {"profiled": 0} if is_llms and not doc.fork.lineage else {}
            record = roll_back(record, erased)
        else:
            record = aging.session_after(record, erased)
        return {**changes, **record_fields(aging.without_aged(record, _aged_notes(record, age)))}

    async def journal(_: dict[str, Stamps]) -> set[str]:
        saved = await stores.sessions.edit(key, decide, heavy=True)
        return {key} if saved.generation == seen.generation else set()

    if erased:
        await keep_fingerprints(stores, [key], erased)
        await _take_from_users(stores, seen, erased)
    if not await fenced(stores, [key], journal, lambda: finish_erasure(stores, key)):
        return False
    if erased and seen.owner:
        await stores.work.wake("profile", [key])
    return True


async def _take_from_users(stores: Stores, doc: SessionDoc, erased: list[ranges.Range]) -> None:
    """Remove the notes before the erasure finds them, since it would have the whole session read again."""
    session_id = loads(doc.id)

    def decide(user: UserDoc) -> UserChanges | None:
        record = user.notes()
        if not (drawn := drawn_from(record, session_id.__eq__, erased)):
            return None
        after = aging.user_after(record, drawn, session_id, erased)
        return {**record_fields(after), **removal_journal(user, {note.id for note in drawn})}

    async def take_from(user: UserRef) -> None:
        for key in [user.key, *([] if user.agent else await stores.users.of_agents(user.key))]:
            with suppress(Unreadable):
                saved = await stores.users.edit_some(key, decide, lambda _: [doc.key])
                await remove_from_sessions(stores, saved)

    if doc.is_group:
        await a_few_at_once(await stores.note_sources.drawing_on(doc, erased), take_from)
    for scope in doc.scopes:
        await take_from(scope)
