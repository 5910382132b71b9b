"""The compaction job: stub old tool results, fold one batch of messages into the record, and rebuild."""

import asyncio
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace

from memory_store.context.budget import Load, memory_cap
from memory_store.context.calibration import calibrated
from memory_store.context.pairing import paired
from memory_store.formats import RESULT, STUB_ABOVE
from memory_store.language.secrets import REDACTED
from memory_store.notes.erase import without_provisional
from memory_store.notes.record import Record
from memory_store.policy import Policy
from memory_store.session.held_rows import marked_rows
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
from memory_store.storage.redis.state import SessionState
from memory_store.storage.stores import Stores
from memory_store.tokens import load_tokenizer
from memory_worker.compaction.ahead import due_changes
from memory_worker.compaction.batches import Batch, next_batch
from memory_worker.compaction.extract_values import extract_values
from memory_worker.compaction.merge import Change, merge, with_checkpoint
from memory_worker.compaction.message_text import MessageText, read, read_reply_before
from memory_worker.compaction.outdated_values import end_outdated
from memory_worker.compaction.plan import Plan, plan
from memory_worker.jobs.base import AGAIN, DONE, Services
from memory_worker.jobs.read import (
    Read,
    TryAgain,
    check_borrowed,
    is_unchanged,
    owners_turn,
    read_batch,
    uses_llm,
)
from memory_worker.jobs.summarize import blocklist_of, readable
from memory_worker.runtime.leases import Outcome

_LEAST_RECORD = 600
"""Tokens of notes that a record keeps, even where a context shows fewer."""
_READINGS_A_STEP = 20
"""How many batches that were read earlier are folded at once."""
_SHOWN_EVERY = 2
"""Budgets of a backlog that are folded between rebuilds, each of which reads the whole window."""


async def compact_session(services: Services, key: str) -> Outcome:
    stores = services.stores
    doc = await stores.sessions.get(key)
    more = False
    if doc.last_seq and doc.current_policy.strategy != "window":
        try:
            more = await _compact(services, doc)
        except TryAgain as again:
            return Outcome(again_in=again.wait)
    if more and not phase_of(await stores.live.state(key), await stores.sessions.get(key)).needs_rebuild:
        return AGAIN
    # Also with nothing folded: it corrects the estimate that woke this job, and ends a run that died here.
    state = await rebuild(stores, key, wake=False)
    if state and not more and _is_under_way(doc.notes()):  # this step made no plan, so stubs may be left
        more = state.load.due(calibrated(doc.current_policy, state.calibration))
    return AGAIN if more else DONE


def _is_under_way(record: Record) -> bool:
    """Whether an earlier step has planned a compaction, and not finished it."""
    return record.goal > record.through


@dataclass(frozen=True, slots=True)
class _Step:
    """One step of a compaction."""

    transcript: Transcript
    encoding: str
    goal: int
    """The seq that the compaction folds up to."""
    stubbed: int
    """The seq that it makes stubs up to."""
    cap: int
    """Tokens that the context has for memory."""
    is_shown: bool
    """Whether a rebuild follows the step, even if it is not the last."""


async def _compact(services: Services, doc: SessionDoc) -> bool:
    """Take one step, and say whether another may be due."""
    stores, policy, record = services.stores, doc.current_policy, doc.notes()
    encoding = doc.encoding or policy.encoding
    await load_tokenizer(encoding)
    transcript = Transcript(stores, doc, doc.last_seq)
    summarizer = await services.summarizers.of(doc.namespace)
    batches_a_rebuild = policy.max_tokens * _SHOWN_EVERY / summarizer.batch_tokens
    # Planning reads the whole window, so it is done only when a compaction begins.
    state = await stores.live.state(doc.key) if _is_under_way(record) else None
    if state and _rebuild_would_make_room(state, record.through, calibrated(policy, state.calibration)):
        await rebuild(stores, doc.key, wake=False)
    planned, load = (Plan(), state.load) if state else await _plan(transcript, record, encoding)
    goal = max(planned.through, record.goal, record.through)
    if goal == record.through and planned.stubbed <= record.stubbed:
        return False
    is_shown = doc.revision - doc.shown_revision + 1 >= batches_a_rebuild
    step = _Step(transcript, encoding, goal, planned.stubbed, memory_cap(policy, load.room(policy)), is_shown)

    if record.read > record.through or goal == record.through:
        saved = await _fold(stores, step, await _already_read(transcript, record, goal, encoding), None)
    else:
        # With no LLM nothing is saved by reading for the owner here, so the profile job does that.
        async with (
            owners_turn(services, doc, "compact") if uses_llm(services, doc) else nullcontext() as user
        ):
            found = await read_batch(services, transcript, user, "compact", goal, encoding)
            saved = await _fold(stores, step, found.batch, found)
        await check_borrowed(stores, doc, found)
    reached = saved.notes()
    if saved.adds_user_notes and saved.user_memory.profiled < reached.through:
        await stores.work.wake("profile", [doc.key])
        await stores.work.make_due_now(("profile",), doc.key)
    return (
        reached.through < goal
        or reached.stubbed < planned.stubbed
        or reached.step == record.step
        or saved.version != doc.version
    )


def _rebuild_would_make_room(state: SessionState, through: int, policy: Policy) -> bool:
    """Whether contexts leave messages out, and would not if Redis showed the steps up to `through`."""
    load = state.load
    if load.tokens + load.memory <= load.room(policy):
        return False
    return load.tokens * (state.last - through) / max(load.messages, 1) <= load.trigger(policy)


async def _already_read(transcript: Transcript, record: Record, goal: int, encoding: str) -> Batch:
    """The next messages to fold, of those that have been read. It ends where a reading did, if it can."""
    ends = [batch.last for batch in record.ahead if batch.last <= min(goal, record.read)][:_READINGS_A_STEP]
    through = ends[-1] if ends else min(goal, record.read)
    if through == record.through:
        return Batch([], [], through)
    batch = await next_batch(transcript, record.through, 0, through, sys.maxsize, encoding)
    results = [row async for row in transcript.scan(through + 1, through + 1, kind=RESULT)]
    return replace(batch, between_steps=not results)


async def _fold(stores: Stores, step: _Step, batch: Batch, found: Read | None) -> SessionDoc:
    """Move the batch out of the window, and apply the changes that rest on it. `found` has just been read."""
    transcript, encoding = step.transcript, step.encoding
    doc, record = transcript.doc, transcript.doc.notes()
    stubbed = max(record.stubbed, step.stubbed if batch.through == step.goal else 0)
    results = await _results(transcript, max(step.goal, record.stubbed) + 1, stubbed)
    blocklist = found.blocklist if found else await blocklist_of(stores, doc)
    leaving = await readable(stores, doc, [*batch.finished, *results], blocklist)
    earlier = await read_reply_before(transcript, record.through + 1, reach=1)
    values = await asyncio.to_thread(extract_values, leaving, step.cap, encoding, earlier)
    values = [value for value in values if value.note and value.note.value != REDACTED]
    shows = batch.through >= step.goal or step.is_shown
    await marked_rows(transcript, batch.through)  # to save what it has searched, which rebuilds then skip
    to_show = await notes_to_show(stores, doc.owner_ref, doc) if doc.owner_ref and shows else None
    moved = {"through": batch.through, "stubbed": stubbed, "goal": step.goal}

    def decide(now: SessionDoc) -> SessionChanges | None:
        if not is_unchanged(doc, now, found):
            return None
        fresh, due = due_changes(found.added_to(now.notes()) if found else now.notes(), batch.through)
        changes = end_outdated(due, values, fresh.notes)
        progress: SessionChanges = {
            "unshown": None if shows else Unshown(now.shown_revision, now.revision + 1),
            "searched": transcript.searched or None,
            **(found.fields(now) if found else {}),
            **(showing(now, to_show) if to_show is not None else {}),
        }
        return {
            **progress,
            **record_fields(_stepped(fresh, changes, now, encoding, moved, batch.between_steps)),
        }

    return await stores.sessions.edit(doc.key, decide, heavy=True)


async def _plan(transcript: Transcript, record: Record, encoding: str) -> tuple[Plan, Load]:
    policy = calibrated(transcript.doc.current_policy, transcript.doc.compaction.calibration)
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
    # An erasure returns to a point between two readings, so that no note that stays has seen what is erased.
    splits_a_reading = bool(record.ahead) and record.ahead[0].first <= record.through
    return with_checkpoint(record) if whole and not splits_a_reading else record
