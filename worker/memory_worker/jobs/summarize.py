"""Asking the summarizer, for both jobs that do: what it sees, bounded tries, the fallback, and the bill."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

from memory_store.codec import loads
from memory_store.notes.blocklist import Blocklist, ForgottenSubject
from memory_store.notes.record import Note, Record
from memory_store.search.notes import notes_bearing_on
from memory_store.session.namespace import settings_of
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import visible_record
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.stores import Stores
from memory_store.text import sentences
from memory_worker.compaction.ahead import latest_notes
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText, read_reply_before, redact_answers
from memory_worker.jobs.base import Services, log
from memory_worker.runtime import metrics
from memory_worker.runtime.fallbacks import record_fallback
from memory_worker.summarizers.base import Reading, Rejected, Summarizer, Task
from memory_worker.summarizers.extractive import Extractive
from memory_worker.summarizers.prompt import namespace_rules
from memory_worker.user_memory.forget import carry_out
from memory_worker.user_memory.speakers import known_of_speakers
from memory_worker.user_memory.withhold import applies_to, without_blocked

TRIES = 3
_BEARING = 40
"""How many of the user's notes that match a batch are shown with it, besides the core."""
_LEAST_BATCH = 200
_BEFORE_A_REQUEST = 2
"""Messages that say what "forget that" refers to."""
Batch = TypeVar("Batch")
Job = Literal["compact", "profile"]


@dataclass(frozen=True, slots=True)
class Summarized(Generic[Batch]):
    batch: Batch
    task: Task
    """Its `user_notes` are as the forgets have left them."""
    reading: Reading
    """Its forgets have been carried out."""
    blocklist: Blocklist
    """All that has been forgotten or removed, also at a request in this batch."""
    forgotten: set[str]
    """Ids of the notes that have just been removed, at a request in this batch."""


def summarized(notes: Sequence[Note]) -> list[Note]:
    """The notes that a summarizer may rewrite."""
    return [note for note in notes if note.origin not in ("code", "person") and note.kind != "provisional"]


async def readable(
    stores: Stores,
    doc: SessionDoc,
    messages: Sequence[MessageText],
    blocklist: Blocklist,
) -> Sequence[MessageText]:
    """The messages less what is forgotten, and less a secret that was asked for in the batch before."""
    if messages and messages[0].role == "user":
        question = await read_reply_before(Transcript(stores, doc, doc.last_seq), messages[0].seq)
        messages = await asyncio.to_thread(redact_answers, messages, question) if question else messages
    if not blocklist:
        return messages
    return await asyncio.to_thread(without_blocked, messages, blocklist)


async def summarize(
    services: Services, doc: SessionDoc, job: Job, take: Callable[[int], Awaitable[tuple[Batch, Task]]]
) -> Summarized[Batch]:
    """Summarize the batch that `take` gives for a number of tokens.

    After a useless reply the next try takes half as much, in case the size was the cause. Outages don't
    count as tries: they would hand a whole backlog to the fallback.
    """
    stores, tries = services.stores, doc.compaction.rejected.get(job, 0)
    summarizer = await services.summarizers.of(doc.namespace)
    keys: dict[str, str] = {}
    notes_expire, room = False, summarizer.batch_tokens
    if not isinstance(summarizer, Extractive):
        settings = await settings_of(stores, doc.namespace)
        keys, notes_expire = settings.profile_keys, bool(settings.max_age)
        # A third of its bytes is about the most tokens that a text takes.
        room = max(room - len(namespace_rules(keys, notes_expire).encode()) // 3, min(room, _LEAST_BATCH))
    try:
        batch, task = await take(room >> tries)
        task = replace(task, profile_keys=keys, notes_expire=notes_expire)
        summary = await _ask(stores, doc, summarizer, batch, task)
    except Rejected as error:
        if tries + 1 < TRIES:
            await stores.sessions.set_rejected(doc, job, tries + 1)
            raise
        log.warning("summarizer_fell_back", job=job, session=doc.key, cause=str(error))
        summary = await _ask(stores, doc, Extractive("fallback"), *await take(summarizer.batch_tokens))
        await stores.sessions.add_usage(doc, {"fallbacks": 1})
        await record_fallback(stores, str(error))
        metrics.record_fallback()
    if tries:
        await stores.sessions.set_rejected(doc, job, 0)
    return summary


async def _ask(
    stores: Stores, doc: SessionDoc, summarizer: Summarizer, batch: Batch, task: Task
) -> Summarized[Batch]:
    by_llm, session = not isinstance(summarizer, Extractive), doc.notes()
    blocklist = await blocklist_of(stores, doc)
    messages = await readable(stores, doc, task.messages, blocklist)
    if by_llm:
        # A request to forget stays legible, so that a job that died while carrying it out can finish.
        requests = {(subject.at, subject.seq) for subject in blocklist.subjects}
        pairs = zip(task.messages, messages, strict=True)
        messages = [whole if (whole.at, whole.seq) in requests else rest for whole, rest in pairs]
    earlier = without_blocked([task.earlier], blocklist)[0] if task.earlier else None
    if doc.is_group:
        shared = await known_of_speakers(stores, doc, messages) if task.scope != "session" else []
    else:
        shared = await _known_of_user(stores, doc, messages)
    task = _with_notes_of_user(replace(task, messages=messages, earlier=earlier), doc, session, shared)
    try:
        reading = await summarizer.summarize(task) if task.messages else Reading()
        if by_llm and reading.forgets:
            further = await _forget_further(stores, doc, summarizer, task, reading)
            reading.forgets += further.forgets
            reading.shown |= further.shown
    finally:
        bills = [stores.sessions.add_usage(doc, task.usage)] if task.usage else []
        if task.usage["llm_calls"]:
            spent = {name: count for name, count in task.usage.items() if name != "dropped_notes"}
            bills.append(stores.usage.add_today(doc.namespace, spent))
        await asyncio.gather(*bills)  # so that they share one wait for the journal
    forgotten: set[str] = set()
    if reading.forgets:
        covered = await carry_out(stores, doc, reading, task)
        blocklist = replace(blocklist, subjects=(*blocklist.subjects, *(each.subject for each in covered)))
        left = Record(notes=tuple(task.user_notes))
        for each in covered:
            left = each.cleared(left)
        task = replace(task, user_notes=left.notes)
        forgotten = {name for each in covered for name in each.ids}
    return Summarized(
        batch, task, _without_forgotten(reading, blocklist.subjects, messages), blocklist, forgotten
    )


async def blocklist_of(stores: Stores, doc: SessionDoc) -> Blocklist:
    shared = await visible_record(stores, doc.readable_scope) if doc.readable_scope else Record()
    return Blocklist.of(doc.notes(), shared)


async def _known_of_user(stores: Stores, doc: SessionDoc, messages: Sequence[MessageText]) -> list[Note]:
    if not (user := doc.readable_scope):
        return []
    text = "\n".join(said.text for said in messages if said.role != "tool")
    return await notes_bearing_on(stores, user, text, _BEARING, session_id=loads(doc.id))


def _with_notes_of_user(task: Task, doc: SessionDoc, session: Record, shared: Sequence[Note]) -> Task:
    """A note about the user is in both records, under one id. It is shown once, as the user's."""
    user_notes = summarized(shared)
    ids = {note.id for note in user_notes}
    return replace(
        task,
        owner=loads(doc.owner) if doc.owner_ref else "",
        is_group=doc.is_group,
        session_id=loads(doc.id),
        notes=[note for note in task.notes if note.origin != "llm" or note.id not in ids],
        user_notes=user_notes,
        added=[note for note in (*session.notes, *shared) if note.origin == "person"],
    )


async def _forget_further(
    stores: Stores, doc: SessionDoc, summarizer: Summarizer, task: Task, reading: Reading
) -> Reading:
    """Show the model the notes that it has not seen: a request may cover some that share no word with it."""
    session = (await stores.sessions.get(doc.key, history=True)).notes()
    shared = (
        await visible_record(stores, doc.readable_scope, history=True) if doc.readable_scope else Record()
    )

    def unseen(notes: Sequence[Note]) -> list[Note]:
        return [
            note for note in notes if note.id not in reading.shown and note.origin not in ("code", "person")
        ]

    # What a forgotten note replaced may be an older address, or only an older city. The model tells which.
    past = (*session.history, *shared.history, *reversed((*shared.account, *session.account)))
    ended = unseen([*{note.id: note for note in past}.values()])
    notes, user_notes = unseen(latest_notes(session)), unseen(shared.notes)
    if ended or notes or user_notes:
        seqs = {each.request.seq - back for each in reading.forgets for back in range(_BEFORE_A_REQUEST + 1)}
        messages = [said for said in task.messages if said.seq in seqs]
        wider = replace(
            task, messages=messages, notes=notes, user_notes=user_notes, ended=ended, forgetting=True
        )
        with suppress(Rejected):
            return await summarizer.summarize(replace(wider, added=(), values=(), summary=None))
    return Reading()


def _without_forgotten(
    reading: Reading, subjects: Sequence[ForgottenSubject], messages: Sequence[MessageText]
) -> Reading:
    """The reading less what is on a forgotten subject, unless the user has said it again since."""

    def is_forgotten(text: str, note: Note) -> bool:
        cited = [said for said in messages if (note.first or 0) <= said.seq <= (note.last or 0)]
        return any(
            subject.is_in(text)
            and any(applies_to(subject, said) for said in cited)
            and not any(subject.is_in(said.whole) for said in cited if not applies_to(subject, said))
            for subject in subjects
        )

    changes: list[Change] = []
    for change in reading.changes:
        if not (note := change.note) or not is_forgotten(f"{note.text}\n{note.quote}", note):
            changes.append(change)
        elif not is_forgotten(note.text, note):
            changes.append(change._replace(note=note.model_copy(update={"quote": ""})))
    if summary := reading.summary:
        kept = [each for each in sentences(summary.text) if not is_forgotten(each, summary)]
        if len(kept) < len(list(sentences(summary.text))):
            summary = summary.model_copy(update={"text": " ".join(kept)}) if kept else None
    return Reading(changes, reading.forgets, summary)
