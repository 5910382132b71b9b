"""One reading: a batch of a session is read once, for its notes, its summary and its owner's notes.

A fold reads what is about to leave the window, and the profile job reads the rest once the session is idle.
Both go on from `Record.read`, so neither sends the LLM what the other has sent.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from memory_store import ranges
from memory_store.codec import loads
from memory_store.erasure.purge import remove_borrowed
from memory_store.names import sibling_key
from memory_store.notes.blocklist import Blocklist
from memory_store.notes.record import Note, Record, Source
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.changes import Counters, SessionChanges, UserChanges
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import ReadingTurn, SessionDoc, UserDoc
from memory_store.storage.stores import Stores
from memory_store.user_memory.catch_up import spread_notes
from memory_worker.compaction.ahead import latest_notes, seq_of, with_batch
from memory_worker.compaction.batches import Batch, next_batch
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import read_reply_before
from memory_worker.jobs.base import Services
from memory_worker.jobs.summarize import Job, Summarized, summarize, summarized
from memory_worker.summarizers.base import Task
from memory_worker.user_memory.account import AccountUpdate
from memory_worker.user_memory.speakers import by_speaker, commit_all
from memory_worker.user_memory.update import commit, with_sources

_TURN_WAIT = 0.25


class TryAgain(Exception):
    """The reading is not this job's turn, or what it rests on has changed. It is no failure."""

    def __init__(self, wait: float = 0) -> None:
        self.wait = wait


@dataclass(frozen=True, slots=True)
class Read:
    """What a reading has found for the session's record. The user's has been saved by then."""

    batch: Batch
    changes: list[Change]
    summary: Note | None
    blocklist: Blocklist
    seen: set[str]
    """Ids of the session's notes that the summarizer was shown."""

    def added_to(self, record: Record) -> Record:
        return with_batch(record, self.batch, self.changes, self.summary)

    @property
    def borrowed(self) -> set[Source]:
        notes = (*(change.note for change in self.changes), self.summary)
        return {source for note in notes if note for source in note.borrowed}

    def fields(self, doc: SessionDoc) -> SessionChanges:
        """What must be saved with the record."""
        keys = {sibling_key(doc.namespace, source.session_id) for source in self.borrowed}
        return {"borrowed_from": sorted({*doc.user_memory.borrowed_from, *keys})} if keys else {}


def uses_llm(services: Services, doc: SessionDoc) -> bool:
    return bool(services.summarizers.settings_of(doc.namespace).llm_model)


def is_unchanged(before: SessionDoc, after: SessionDoc, found: Read | None = None) -> bool:
    """False if another worker was quicker, or something that the summarizer saw has been removed since."""
    fresh = after.notes()
    same = (after.generation, after.version, fresh.step) == (
        before.generation,
        before.version,
        before.notes().step,
    )
    return same and (not found or found.seen <= {note.id for note in fresh.all_notes})


@asynccontextmanager
async def owners_turn(services: Services, doc: SessionDoc, job: Job) -> AsyncIterator[UserDoc | None]:
    """The owner's document, or None if the session may not add to their notes just now.

    An LLM must see what the user's other sessions have written, so readings for one user take turns. That
    also keeps a session's two jobs from reading the same batch at once.
    """
    if not (scope := doc.writable_scope):
        yield None
        return
    stores, me, takes_turns = services.stores, f"{doc.key} {job}", uses_llm(services, doc)
    timeout = services.summarizers.settings_of(doc.namespace).llm_timeout

    def begin(found: UserDoc) -> UserChanges | None:
        holder, until = found.turn or (me, 0)
        return (
            {"turn": ReadingTurn(me, now() + int(timeout * 1e6))} if holder == me or until < now() else None
        )

    def is_mine(found: UserDoc) -> bool:
        return bool(found.turn and found.turn.session == me)

    user = await (stores.users.edit_some(scope.key, begin) if takes_turns else stores.users.get(scope.key))
    if takes_turns and not is_mine(user):
        raise TryAgain(_TURN_WAIT)
    try:
        # The user first: an erasure that the session's document doesn't show yet raises `erasures` later.
        latest = await stores.sessions.get(doc.key)
        is_writable = latest.writable_scope and scope in latest.scopes
        is_unread = latest.user_memory.profiled == doc.user_memory.profiled
        if not (is_writable and is_unread and is_unchanged(doc, latest)):
            raise TryAgain
        # In these cases an erasure is about to say what must be read again.
        yield None if user.deleting or user.unread or latest.erasure.former_scopes else user
    finally:
        if takes_turns:
            await stores.users.edit_some(
                scope.key, lambda found: UserChanges(turn=None) if is_mine(found) else None
            )


async def read_batch(
    services: Services, transcript: Transcript, user: UserDoc | None, job: Job, goal: int, encoding: str
) -> Read:
    """Read the next batch up to `goal`. Save what it gives for the `user`, or for a group's speakers."""
    doc = transcript.doc
    record, profiled, private = doc.notes(), doc.user_memory.profiled, doc.user_memory.private
    start = record.read + 1
    saves = bool(user) or (doc.is_group and doc.adds_user_notes and uses_llm(services, doc))
    if ranges.subtract((profiled + 1, record.read), private):
        saves = False  # the users' notes lag after an erasure, and the profile job has them catch up
    if saves and min(start, profiled + 1) <= doc.handed_over:
        # What was said to a former agent goes into that agent's record, which the profile job sees to.
        saves, goal = False, min(goal, doc.handed_over) if start <= doc.handed_over else goal
    is_shared = saves and not ranges.touch(private, start, start)
    if saves:  # a batch is all private or all shared
        goal = (
            ranges.subtract((start, goal), private) if is_shared else ranges.within(private, start, goal)
        )[0][1]

    def may_show(note: Note) -> bool:
        """What the model reads may end up in the user's notes, so it is then shown nothing private."""
        spans = note.depends_on or [(note.first or 0, note.last or 0)]
        return not (is_shared and any(ranges.touch(private, *span) for span in spans))

    notes = list(filter(may_show, latest_notes(record)))
    shown = Task(
        "both" if is_shared else "session",
        summarized(notes),
        (),
        encoding=encoding,
        earlier=None
        if is_shared and ranges.touch(private, start - 1, start - 1)
        else await read_reply_before(transcript, start, reach=1),
        summary=record.summary if record.summary and may_show(record.summary) else None,
        values=[note for note in notes if note.section == "values"],
    )

    async def take(limit: int) -> tuple[Batch, Task]:
        batch = await next_batch(transcript, record.read, record.offset, goal, limit, encoding)
        return batch, replace(shown, messages=batch.shown)

    found = await summarize(services, doc, job, take)
    batch, reading = found.batch, found.reading
    changes = reading.changes if is_shared else []
    lasting = [each for each in changes if each.about == "user" and seq_of(each, batch) > profiled]
    reached: SessionChanges = {"profiled": max(batch.through, profiled), "profiled_part": None}
    if saves and user:
        summary = shared_summary(doc, reading.summary or (None if reading.forgets else record.summary))
        await save_for_user(services, doc, user, lasting, summary, reached)
    elif saves:
        await save_for_speakers(services, doc, found, lasting, reached)
    seen = {note.id for note in shown.notes} - found.forgotten
    copies = [
        _sessions_copy(note)
        for note in found.task.user_notes
        if note.origin == "llm" and note.session_id == found.task.session_id
        if start <= (note.last or 0) <= batch.through
    ]
    changes = [*copies, *reading.changes]
    if doc.is_group:  # a key names one speaker's fact, and in the group's record it would end another's
        changes = [c._replace(note=c.note and c.note.model_copy(update={"key": None})) for c in changes]
    return Read(batch, changes, reading.summary, found.blocklist, seen)


def _sessions_copy(note: Note) -> Change:
    """A user's note from a batch that is read again, as after an erasure. The model won't write it twice."""
    own = [(each.first, each.last) for each in note.sources if each.session_id == note.session_id]
    others = tuple(each for each in note.sources if each.session_id != note.session_id)
    return Change(
        note.model_copy(update={"sources": (), "depends_on": tuple(ranges.merge(own)), "borrowed": others})
    )


def shared_summary(doc: SessionDoc, summary: Note | None) -> Note | None:
    """A session's summary as a line of its owner's account, unless it covers private messages.

    After a hand-over it is for the present agent, who has the whole transcript, and never for a former one.
    """
    if not summary or doc.last_seq <= doc.handed_over:
        return None
    if any(ranges.touch(doc.user_memory.private, *span) for span in summary.depends_on):
        return None
    return with_sources(Change(summary), doc).note


async def save_for_user(
    services: Services,
    doc: SessionDoc,
    user: UserDoc,
    changes: Sequence[Change],
    account: AccountUpdate | Note | None,
    reached: SessionChanges,
) -> None:
    """Save changes to the owner's record, and then how far the session has been read for it."""
    stores, writes, owner = services.stores, bool(changes or account), doc.user_ref(doc.owner)
    if writes:
        if not await commit(stores, doc, owner, user, [with_sources(each, doc) for each in changes], account):
            raise TryAgain
        await spread_notes(stores, owner, services.settings.idle_after, source=doc.key)
    await _mark_read(stores, doc, reached)
    if writes and (await stores.users.get(user.key)).erasures != user.erasures:
        # It may have taken the new notes before the mark, when there was nothing to set back yet.
        await stores.sessions.unread(doc.key, doc.user_memory.profiled)


async def save_for_speakers(
    services: Services,
    doc: SessionDoc,
    found: Summarized[Any],
    changes: Sequence[Change],
    reached: SessionChanges,
) -> None:
    """The same for a group. Its summary tells of other people too, so no speaker's record gets that."""
    own = by_speaker(doc, changes, found.task.messages)
    if not await commit_all(services.stores, doc, own, found.blocklist, services.settings.idle_after):
        raise TryAgain
    await _mark_read(services.stores, doc, reached)


async def _mark_read(stores: Stores, doc: SessionDoc, reached: SessionChanges) -> None:
    profiled = doc.user_memory.profiled
    expected: Counters = {"generation": doc.generation, "version": doc.version, "profiled": profiled}
    await stores.sessions.mark(doc.key, expected, reached)


async def check_borrowed(stores: Stores, doc: SessionDoc, found: Read) -> None:
    """Call this after saving. An erasure that ran during the reading could not find these notes yet."""
    sources = found.borrowed
    names = {source.session_id for source in sources}
    docs = await asyncio.gather(*(stores.sessions.get(sibling_key(doc.namespace, name)) for name in names))
    lenders = {
        loads(each.id): each for each in docs if each.id and (each.is_group or each.owner == doc.owner)
    }

    def is_erased(source: Source) -> bool:
        lender = lenders.get(source.session_id)
        return (
            not lender
            or source.last > lender.last_seq
            or ranges.touch(lender.erasure.erased, source.first, source.last)
        )

    if erased := set(filter(is_erased, sources)):
        await remove_borrowed(stores, doc.key, erased.__contains__)
