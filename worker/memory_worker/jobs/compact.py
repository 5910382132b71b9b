"""The compaction job: stub old tool results, fold one batch of messages into the record, and rebuild."""

import asyncio

from memory_store.context.budget import Load, memory_cap
from memory_store.context.pairing import paired
from memory_store.formats import ASSISTANT, RESULT, STUB_ABOVE
from memory_store.language.secrets import REDACTED
from memory_store.notes.erase import without_provisional
from memory_store.notes.record import Record
from memory_store.session.phases import phase_of
from memory_store.session.prebuild import prebuild
from memory_store.session.rebuild import rebuild
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import notes_to_show, showing
from memory_store.storage.mongo.changes import (
    SessionChanges,
    record_fields,
)
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_parts import (
    Unshown,
)
from memory_store.tokens import load_tokenizer
from memory_worker.compaction.batches import Batch, next_batch
from memory_worker.compaction.extract_values import extract_values
from memory_worker.compaction.merge import Change, merge, with_checkpoint
from memory_worker.compaction.message_text import MessageText, read
from memory_worker.compaction.outdated_values import end_outdated
from memory_worker.compaction.plan import Plan, plan
from memory_worker.jobs.base import AGAIN, DONE, Services
from memory_worker.jobs.summarize import readable, summarize, summarized
from memory_worker.runtime.leases import Outcome
from memory_worker.summarizers.base import Task

_LEAST_RECORD = 600
"""Tokens of notes that a record keeps, even where a context shows fewer."""
_PROSE_SHARE = 0.65
"""What the summarizer is asked to stay within, so that exact values have the rest."""
_SHOWN_EVERY = 0.25
"""The share of the budget that a compaction folds between rebuilds, each of which reads the whole window."""


async def compact_session(services: Services, key: str) -> Outcome:
    stores = services.stores
    doc = await stores.sessions.get(key)
    more = False
    if doc.last_seq and doc.current_policy.strategy != "window":
        more = await _compact(services, doc)
    if more and not phase_of(await stores.live.state(key), await stores.sessions.get(key)).needs_rebuild:
        return AGAIN
    # Also with nothing folded: it corrects the estimate that woke this job, and ends a run that died here.
    await rebuild(stores, key, wake=False)
    return AGAIN if more else DONE


async def _compact(services: Services, doc: SessionDoc) -> bool:
    """Take one step, and say whether another may be due."""
    stores, policy, record = services.stores, doc.current_policy, doc.notes()
    encoding = doc.encoding or policy.encoding
    await load_tokenizer(encoding)
    transcript = Transcript(stores, doc, doc.last_seq)
    summarizer = await services.summarizers.of(doc.namespace)
    batches_a_rebuild = policy.max_tokens * _SHOWN_EVERY / summarizer.batch_tokens
    # Planning reads the whole window, so a large one is planned only when its compaction begins.
    keeps_plan = batches_a_rebuild > 1 and record.goal > record.through
    state = await stores.live.state(doc.key) if keeps_plan else None
    planned, load = (Plan(), state.load) if state else await _plan(transcript, record, encoding)
    goal = max(planned.through, record.goal, record.through + bool(record.offset))
    if goal == record.through and planned.stubbed <= record.stubbed:
        return False
    cap = memory_cap(policy, load.room(policy))
    notes = summarized(record.notes)
    last_reply = [row async for row in transcript.scan(record.through, record.through, kind=ASSISTANT)]
    earlier = next(iter(read(last_reply)), None)

    async def take(limit: int) -> tuple[Batch, Task]:
        batch = await next_batch(transcript, record.through, record.offset, goal, limit, encoding)
        prose = max(int(cap * _PROSE_SHARE), 100)
        return batch, Task("session", notes, batch.shown, prose, encoding, earlier=earlier)

    summary = await summarize(services, doc, "compact", take)
    batch = summary.batch
    stubbed = max(record.stubbed, planned.stubbed if batch.through == goal else 0)
    results = await _results(transcript, max(goal, record.stubbed) + 1, stubbed)
    leaving = await readable(stores, doc, [*batch.finished, *results], summary.blocklist)
    values = await asyncio.to_thread(extract_values, leaving, cap, encoding, earlier)
    values = [value for value in values if value.note and value.note.value != REDACTED]
    changes = end_outdated(summary.changes, values, record.notes)
    seen = {note.id for note in notes} - summary.forgotten
    shows = batch.through >= goal or doc.revision - doc.shown_revision + 1 >= batches_a_rebuild
    to_show = await notes_to_show(stores, doc.owner_ref, doc) if doc.owner_ref and shows else None
    moved = {"through": batch.through, "offset": batch.offset, "stubbed": stubbed, "goal": goal}

    def decide(now: SessionDoc) -> SessionChanges | None:
        fresh = now.notes()
        # Another worker was quicker, or something that the summarizer saw has been removed since.
        changed = (now.generation, now.version, fresh.step) != (doc.generation, doc.version, record.step)
        if changed or not seen <= {note.id for note in fresh.notes}:
            return None
        progress: SessionChanges = {
            "unshown": None if shows else Unshown(now.shown_revision, now.revision + 1),
            "searched": transcript.searched or None,
        }
        if to_show is not None:
            progress |= showing(now, to_show)
        return {
            **progress,
            **record_fields(_stepped(fresh, changes, now, encoding, moved, batch.between_steps)),
        }

    saved = await stores.sessions.edit(doc.key, decide, heavy=True)
    if doc.writable_scope and doc.user_memory.profiled < batch.through:
        await stores.work.wake("profile", [doc.key])
        await stores.work.make_due_now(("profile",), doc.key)
    reached = saved.notes()
    return (
        reached.through < goal
        or state is not None  # this step made no plan, so stubs may be left to make
        or reached.stubbed < stubbed
        or reached.step == record.step
        or saved.version != doc.version
    )


async def _plan(transcript: Transcript, record: Record, encoding: str) -> tuple[Plan, Load]:
    policy = transcript.doc.current_policy
    built = await prebuild(transcript, policy, encoding)
    if not built.load.due(policy):
        return Plan(), built.load
    lean = built.window
    if RESULT in lean.kinds:
        lean = await transcript.window(record.through, transcript.last, policy, encoding)
    return plan(built.window.split()[1], paired(lean.split()[1], encoding), built.load, policy), built.load


async def _results(transcript: Transcript, first: int, last: int) -> list[MessageText]:
    """The tool results of a range that become stubs. Their calls are read for the tools' names."""
    rows = [row async for row in transcript.scan(first, last)]
    large = {row.seq for row in rows if row.kind == RESULT and row.tokens > STUB_ABOVE}
    return [said for said in await asyncio.to_thread(read, rows) if said.seq in large] if large else []


def _stepped(
    record: Record, changes: list[Change], doc: SessionDoc, encoding: str, moved: dict[str, int], whole: bool
) -> Record:
    # Sized without pins and reserve: those can go again, and what is condensed can't come back.
    policy = doc.current_policy
    cap = max(memory_cap(policy, policy.max_tokens), _LEAST_RECORD)
    record = merge(without_provisional(record, moved["through"]), changes, cap, encoding).model_copy(
        update=moved
    )
    return with_checkpoint(record) if whole else record
