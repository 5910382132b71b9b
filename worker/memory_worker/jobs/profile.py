"""The profile job: read one batch of a session for what lasts, into its owner's notes.

Once all is read and the session is idle, it takes up what the owner has said in other sessions.
"""

import asyncio

from memory_store.codec import loads
from memory_store.notes.blocklist import Blocklist
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.changes import (
    Counters,
    SessionChanges,
    UserChanges,
)
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import ReadingTurn, SessionDoc, UserDoc
from memory_store.tokens import load_tokenizer
from memory_store.user_memory.catch_up import catch_up, spread_notes
from memory_worker.compaction.merge import Change
from memory_worker.jobs.base import AGAIN, DONE, Services
from memory_worker.jobs.summarize import summarize, summarized
from memory_worker.runtime.leases import Outcome
from memory_worker.summarizers.base import Task
from memory_worker.user_memory.account import AccountUpdate, account_update
from memory_worker.user_memory.batch import ENCODING, ProfileBatch, next_profile_batch, stored_voice
from memory_worker.user_memory.update import CAP, commit, notes_of_guests, with_sources
from memory_worker.user_memory.withhold import seqs_of_removed


async def profile_session(services: Services, key: str) -> Outcome:
    stores = services.stores
    scope = (await stores.sessions.get(key)).owner_ref
    if not scope:
        return DONE
    # The user first: an erasure that the session's document doesn't show yet then raises `erasures` later.
    owner = scope.key
    user = await stores.users.get(owner)
    doc = await stores.sessions.get(key)
    if doc.owner_ref != scope:
        return AGAIN
    wait = services.settings.idle_after - (now() - doc.active) / 1e6
    if doc.user_memory.profiled >= doc.last_seq or not doc.writable_scope:
        if wait > 0 and doc.user_memory.profile_wanted < doc.last_seq:
            return Outcome(again_in=wait)
        await catch_up(stores, key)
        return DONE
    if user.deleting or user.unread or doc.erasure.former_scopes:
        return Outcome(again_in=0.5)  # an erasure is about to say what must be read again
    if wait > 0 and doc.user_memory.profiled >= max(doc.user_memory.profile_wanted, doc.notes().through):
        return Outcome(again_in=wait)

    settings = services.summarizers.settings_of(doc.namespace)
    if not settings.llm_model:
        return await _read_batch(services, doc, user)

    # An LLM must see what the user's other sessions wrote, so they take turns instead of paying twice.
    def begin(found: UserDoc) -> UserChanges | None:
        holder, until = found.turn or (key, 0)
        free = holder == key or until < now()
        return {"turn": ReadingTurn(key, now() + int(settings.llm_timeout * 1e6))} if free else None

    def mine(found: UserDoc) -> bool:
        return bool(found.turn and found.turn.session == key)

    latest = await stores.users.edit(owner, begin)
    if not mine(latest):
        return Outcome(again_in=0.5)
    try:
        return await _read_batch(services, doc, latest) if latest.erasures == user.erasures else AGAIN
    finally:
        await stores.users.edit(owner, lambda found: UserChanges(turn=None) if mine(found) else None)


async def _read_batch(services: Services, doc: SessionDoc, user: UserDoc) -> Outcome:
    stores, key = services.stores, doc.key
    await load_tokenizer(ENCODING)
    notes = summarized(user.notes().notes)

    async def take(limit: int) -> tuple[ProfileBatch, Task]:
        batch = await next_profile_batch(Transcript(stores, doc, doc.last_seq), limit, user.erasures)
        return batch, Task(
            "user",
            notes,
            batch.shown,
            CAP,
            ENCODING,
            earlier=batch.earlier,
            voice=batch.voice,
            user_notes=notes,
        )

    summary = await summarize(services, doc, "profile", take)
    batch = summary.batch
    changes = [with_sources(change, doc) for change in summary.changes]
    account = await asyncio.to_thread(_account_of, batch, doc, summary.blocklist)
    if guests := notes_of_guests(notes, doc, batch):
        changes, account = [Change(ends=guests), *changes], account._replace(drops_earlier=True)
    writes = bool(changes or account.lines or account.drops_earlier)
    if writes and not await commit(stores, doc, user, changes, account):
        return AGAIN
    if writes and doc.owner_ref:
        await spread_notes(stores, doc.owner_ref, services.settings.idle_after, source=key)
    expected: Counters = {
        "generation": doc.generation,
        "version": doc.version,
        "profiled": doc.user_memory.profiled,
    }
    reached: SessionChanges = {"profiled": batch.through, "profiled_part": batch.part}
    if not batch.part:
        reached = {**reached, "profiled_voice": stored_voice(batch.voice_after, batch.through, doc.version)}
    await stores.sessions.mark(key, expected, reached)
    if writes and (await stores.users.get(user.key)).erasures != user.erasures:
        # It may have taken the new notes before the mark, when there was nothing to set back yet.
        await stores.sessions.unread(key, doc.user_memory.profiled)
        return AGAIN
    return AGAIN  # for the next batch, or else for the session to take up the user's newer notes


def _account_of(batch: ProfileBatch, doc: SessionDoc, blocklist: Blocklist) -> AccountUpdate:
    """What the batch adds to the account, less the lines that could repeat a forgotten or removed note."""
    found = account_update(batch.turns, loads(doc.id), loads(doc.owner), batch.asked_at)
    removed = seqs_of_removed([turn.said for turn in batch.turns], blocklist)
    lines = [
        line
        for line in found.lines
        if not any(subject.covers(line) for subject in blocklist.subjects)
        and not any((line.first or 0) <= seq <= (line.last or 0) for seq in removed)
    ]
    return found._replace(lines=lines)
