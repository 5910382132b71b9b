"""Asking the summarizer, for both jobs that do: what it sees, bounded tries, the fallback, and the bill."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

from memory_store.codec import loads
from memory_store.formats import ASSISTANT
from memory_store.notes.blocklist import Blocklist, ForgottenSubject
from memory_store.notes.record import Note, Record
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import visible_record
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.stores import Stores
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText, read, redact_answers
from memory_worker.jobs.base import Services, log
from memory_worker.runtime import metrics
from memory_worker.runtime.fallbacks import record_fallback
from memory_worker.summarizers.base import Forget, Reading, Rejected, Summarizer, Task
from memory_worker.summarizers.extractive import Extractive
from memory_worker.summarizers.forget_requests import requests_in
from memory_worker.user_memory.forget import Forgetting
from memory_worker.user_memory.withhold import applies_to, without_blocked

TRIES = 3
_QUESTION_REACH = 200
"""How many messages back the assistant's question is looked for."""
Batch = TypeVar("Batch")
Job = Literal["compact", "profile"]


@dataclass(frozen=True, slots=True)
class Summary(Generic[Batch]):
    batch: Batch
    changes: list[Change]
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
    *,
    keep_requests: bool = False,
) -> Sequence[MessageText]:
    """The messages less what is forgotten, and less a secret that was asked for in the batch before."""
    if messages and messages[0].role == "user":
        transcript = Transcript(stores, doc, doc.last_seq)
        last = messages[0].seq - 1
        async for row in transcript.scan(
            max(last - _QUESTION_REACH, 1), last, reverse=True, kind=ASSISTANT, page=1
        ):
            messages = await asyncio.to_thread(
                redact_answers, messages, *await asyncio.to_thread(read, [row])
            )
            break
    if not blocklist:
        return messages
    return await asyncio.to_thread(without_blocked, messages, blocklist, keep_requests=keep_requests)


async def summarize(
    services: Services, doc: SessionDoc, job: Job, take: Callable[[int], Awaitable[tuple[Batch, Task]]]
) -> Summary[Batch]:
    """Summarize the batch that `take` gives for a number of tokens.

    After a useless reply the next try takes half as much, in case the size was the cause. Outages don't
    count as tries: they would hand a whole backlog to the fallback.
    """
    stores, tries = services.stores, doc.compaction.rejected.get(job, 0)
    summarizer = await services.summarizers.of(doc.namespace)
    try:
        taken = await take(summarizer.batch_tokens >> tries)
        summary = await _ask(stores, doc, summarizer, *taken)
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
) -> Summary[Batch]:
    by_llm, owner = not isinstance(summarizer, Extractive), loads(doc.owner) if doc.owner else ""
    asked = by_llm and bool(await asyncio.to_thread(requests_in, task.messages, owner))
    user = doc.readable_scope
    session = (await stores.sessions.get(doc.key, history=True) if asked else doc).notes()
    shared = await visible_record(stores, user, history=asked) if user else Record()
    blocklist = Blocklist.of(session, shared)
    # Each job must see a request, since each may have noted what the other has not.
    messages = await readable(stores, doc, task.messages, blocklist, keep_requests=by_llm)
    task = replace(task, messages=messages, owner=owner, session_id=loads(doc.id))
    if by_llm:
        task = _with_other_notes(task, session, shared, loads(doc.id), asked)
    try:
        proposed = await summarizer.summarize(task) if task.messages else []
        if isinstance(proposed, Reading):
            proposed = [*proposed.forgets, *proposed.changes]
    finally:
        bills = [stores.sessions.add_usage(doc, task.usage)] if task.usage else []
        if task.usage["llm_calls"]:
            bills.append(stores.usage.add_today(doc.namespace, task.usage))
        await asyncio.gather(*bills)  # so that they share one wait for the journal
    forgotten: set[str] = set()
    if forgets := [each for each in proposed if isinstance(each, Forget)]:
        forgetting = Forgetting(forgets, task)
        await forgetting.carry_out(stores, doc)
        blocklist = replace(blocklist, subjects=(*blocklist.subjects, forgetting.subject))
        forgotten = forgetting.ids
    subjects = blocklist.subjects
    changes = [c for c in proposed if isinstance(c, Change) and not _brings_back(c, subjects, messages)]
    return Summary(batch, changes, blocklist, forgotten)


def _with_other_notes(task: Task, session: Record, shared: Record, session_id: str, asked: bool) -> Task:
    """The task with what the model must keep consistent or, if it is `asked` to forget, all that it could."""
    added = [note for note in (*session.notes, *shared.notes) if note.origin == "person"]
    values = [note for note in session.notes if note.section == "values"]
    if asked:
        beside = summarized((shared if task.scope == "session" else session).notes)
        ended = summarized([*session.history, *shared.history])
        ended += [note for note in session.notes if note.kind == "provisional"]
        return replace(task, added=added, beside=beside, values=values, ended=ended)
    if task.scope == "user":
        return replace(task, added=[note for note in shared.notes if note.origin == "person"])
    beside = [n for n in summarized(shared.notes) if {s.session_id for s in n.sources} != {session_id}]
    return replace(task, added=added, beside=beside, values=values)


def _brings_back(
    change: Change, subjects: Sequence[ForgottenSubject], messages: Sequence[MessageText]
) -> bool:
    """Whether its note is on a forgotten subject, and not drawn from what the user said afterwards."""
    if not (subjects and (note := change.note)):
        return False
    cited = [said for said in messages if (note.first or 0) <= said.seq <= (note.last or 0)]
    return any(
        subject.is_in(note.text)
        and any(applies_to(subject, said) for said in cited)
        and not any(subject.is_in(said.whole) for said in cited if not applies_to(subject, said))
        for subject in subjects
    )
