"""Asking the summarizer, for both jobs that do: bounded tries, the fallback, and the bill."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from memory_store.codec import loads
from memory_store.formats.openai_chat import ASSISTANT
from memory_store.notes.record import Note
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.documents import SessionDoc
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText, read, redact_answers
from memory_worker.jobs.base import Services, log
from memory_worker.summarizers.base import Rejected, Summarizer, Task
from memory_worker.summarizers.extractive import Extractive

TRIES = 3
Batch = TypeVar("Batch")


def summarized(notes: Sequence[Note]) -> list[Note]:
    """The notes that a summarizer sees and may change."""
    return [note for note in notes if note.origin not in ("code", "person")]


async def without_answers(
    services: Services, doc: SessionDoc, messages: Sequence[MessageText]
) -> Sequence[MessageText]:
    """A batch may begin with a secret that the assistant asked for in the batch before."""
    if messages and messages[0].role == "user":
        transcript = Transcript(services.stores, doc, doc.last_seq)
        async for row in transcript.scan(1, messages[0].seq - 1, reverse=True, kind=ASSISTANT, page=1):
            return await asyncio.to_thread(redact_answers, messages, *await asyncio.to_thread(read, [row]))
    return messages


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
        messages = await without_answers(services, doc, task.messages)
        task = replace(task, messages=messages, owner=loads(doc.owner) if doc.owner else "")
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
