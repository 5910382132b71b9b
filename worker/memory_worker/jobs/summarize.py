"""Asking the summarizer, for both jobs that do: bounded tries, the fallback, and the bill."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from memory_store.codec import loads
from memory_store.notes.record import Note
from memory_store.storage.mongo.documents import SessionDoc
from memory_worker.compaction.merge import Change
from memory_worker.jobs.base import Services, log
from memory_worker.summarizers.base import Rejected, Summarizer, Task
from memory_worker.summarizers.extractive import Extractive

TRIES = 3
Batch = TypeVar("Batch")


def summarized(notes: Sequence[Note]) -> list[Note]:
    """The notes that a summarizer sees and may change."""
    return [note for note in notes if note.origin not in ("code", "person")]


async def summarize(
    services: Services,
    doc: SessionDoc,
    job: Literal["compact", "profile"],
    take: Callable[[int], Awaitable[tuple[Batch, Task]]],
) -> tuple[Batch, list[Change]]:
    """Summarize the batch that `take` gives for a number of tokens.

    After a useless reply the next try takes half as much, in case the size was the cause. Outages don't
    count as tries: they would hand a whole backlog to the fallback.
    """
    sessions, tries = services.stores.sessions, doc.rejected.get(job, 0)

    async def ask(summarizer: Summarizer, tokens: int) -> tuple[Batch, list[Change]]:
        batch, task = await take(tokens)
        task = replace(task, owner=loads(doc.owner) if doc.owner else "")
        try:
            return batch, await summarizer.summarize(task) if task.messages else []
        finally:
            if task.usage:
                await sessions.add_usage(doc, task.usage)

    try:
        outcome = await ask(services.summarizer, services.summarizer.batch_tokens >> tries)
    except Rejected as error:
        if tries + 1 < TRIES:
            await sessions.mark(doc.key, {"generation": doc.generation}, {f"rejected.{job}": tries + 1})
            raise
        log.warning("summarizer_fell_back", job=job, session=doc.key, cause=str(error))
        outcome = await ask(Extractive("fallback"), services.summarizer.batch_tokens)
    if tries:
        await sessions.mark(doc.key, {"generation": doc.generation}, {f"rejected.{job}": None})
    return outcome
