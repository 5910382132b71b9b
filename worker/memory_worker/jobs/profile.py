"""The profile job: read one batch of a session for what lasts, into its owner's notes.

Once all is read and the session is idle, it takes up what the owner has said in other sessions.
"""

import asyncio

from memory_store.codec import loads
from memory_store.erasure.purge import TAKEOVER, remove_copies
from memory_store.names import UserRef
from memory_store.notes.erase import with_echoes
from memory_store.notes.record import Note, Record, Source, speaker_and_words
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc, UserDoc, record_fields, user_fields
from memory_store.storage.mongo.versioned import Changes
from memory_store.tokens import load_tokenizer
from memory_store.user_memory.catch_up import catch_up, spread_notes
from memory_worker.compaction.merge import Change, merge
from memory_worker.jobs.base import AGAIN, DONE, Services
from memory_worker.jobs.profile_batch import ENCODING, ProfileBatch, next_profile_batch, stored_scene
from memory_worker.jobs.summarize import summarize, summarized
from memory_worker.runtime.leases import Outcome
from memory_worker.summarizers.account import News, news_in, with_news
from memory_worker.summarizers.base import Task

_CAP = 2000
"""Tokens of notes that a user's record keeps."""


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
    if doc.profiled >= doc.last_seq or not doc.writable_scope:
        if wait > 0 and doc.profile_wanted < doc.last_seq:
            return Outcome(again_in=wait)
        await catch_up(stores, key)
        return DONE
    if user.deleting or user.unread or doc.former_scopes:
        return Outcome(again_in=0.5)  # an erasure is about to say what must be read again
    if wait > 0 and doc.profiled >= max(doc.profile_wanted, doc.notes().through):
        return Outcome(again_in=wait)

    settings = services.summarizers.settings_of(doc.namespace)
    if not settings.llm_model:
        return await _read_batch(services, doc, user)

    # An LLM must see what the user's other sessions wrote, so they take turns instead of paying twice.
    def begin(found: UserDoc) -> Changes | None:
        holder, until = found.turn or (key, 0)
        free = holder == key or until < now()
        return {"turn": (key, now() + int(settings.llm_timeout * 1e6))} if free else None

    def mine(found: UserDoc) -> bool:
        return bool(found.turn and found.turn[0] == key)

    latest = await stores.users.edit(owner, begin)
    if not mine(latest):
        return Outcome(again_in=0.5)
    try:
        return await _read_batch(services, doc, latest) if latest.erasures == user.erasures else AGAIN
    finally:
        await stores.users.edit(owner, lambda found: {"turn": None} if mine(found) else None)


async def _read_batch(services: Services, doc: SessionDoc, user: UserDoc) -> Outcome:
    stores, key = services.stores, doc.key
    await load_tokenizer(ENCODING)
    notes = summarized(user.notes().notes)

    async def take(limit: int) -> tuple[ProfileBatch, Task]:
        batch = await next_profile_batch(Transcript(stores, doc, doc.last_seq), limit, user.erasures)
        return batch, Task(
            "user", notes, batch.shown, _CAP, ENCODING, earlier=batch.earlier, scene=batch.scene
        )

    summary = await summarize(services, doc, "profile", take)
    batch = summary.batch
    changes = [_sourced(change, doc) for change in summary.changes]
    news = await asyncio.to_thread(news_in, batch.turns, loads(doc.id), loads(doc.owner), batch.asked_at)
    news = news._replace(
        lines=[n for n in news.lines if not any(each.covers(n) for each in summary.subjects)]
    )
    if guests := _of_guests(notes, doc, batch):
        changes, news = [Change(ends=guests), *changes], news._replace(afresh=True)
    writes = bool(changes or news.lines or news.afresh)
    if writes and not await _commit(services, doc, user, changes, news):
        return AGAIN
    if writes and doc.owner_ref:
        await spread_notes(stores, doc.owner_ref, services.settings.idle_after, source=key)
    expected = {"generation": doc.generation, "version": doc.version, "profiled": doc.profiled}
    reached: Changes = {"profiled": batch.through, "profiled_part": batch.part}
    if not batch.part:
        reached = {**reached, "profiled_scene": stored_scene(batch.scene_after, batch.through, doc.version)}
    await stores.sessions.mark(key, expected, reached)
    if writes and (await stores.users.get(user.key)).erasures != user.erasures:
        # It may have taken the new notes before the mark, when there was nothing to set back yet.
        await stores.sessions.unread(key, doc.profiled)
        return AGAIN
    return AGAIN  # for the next batch, or else for the session to take up the user's newer notes


def _of_guests(notes: list[Note], doc: SessionDoc, batch: ProfileBatch) -> tuple[str, ...]:
    """The notes of a speaker who passed for the owner until another name spoke."""
    if batch.scene_after.speakers == batch.scene.speakers:
        return ()
    picked = [note for note in notes if note.origin != "llm" and note.session_id == loads(doc.id)]
    speakers = {note.id: speaker_and_words(note.text)[0] for note in picked}
    return tuple(
        note_id
        for note_id, speaker in speakers.items()
        if not batch.scene_after.is_owner("" if speaker == "user" else speaker, loads(doc.owner))
    )


def _sourced(change: Change, doc: SessionDoc) -> Change:
    if not (note := change.note):
        return change
    spans = note.depends_on or [(note.first or 0, note.last or 0)]
    sources = [Source(session_id=loads(doc.id), first=first, last=last) for first, last in spans]
    return change._replace(
        note=note.model_copy(update={"sources": (*note.sources, *sources), "depends_on": ()})
    )


def _stepped(record: Record, changes: list[Change], news: News) -> Record:
    if not changes:
        return with_news(record, news)
    # What the summarizer closed, perhaps because the user asked it to forget, leaves the account too.
    closed = {note_id for change in changes if not change.note for note_id in change.ends}
    return with_news(merge(record, changes, _CAP, ENCODING), news, with_echoes(record, closed))


async def _commit(
    services: Services, doc: SessionDoc, seen: UserDoc, changes: list[Change], news: News
) -> bool:
    """Merge into the user's record as it is now, so that sessions read at once lose no update."""
    accepted = False

    def decide(user: UserDoc) -> Changes | None:
        nonlocal accepted
        before = user.notes()
        # If a turn ran out, an LLM may not have seen a note that it contradicts.
        blind = before.step != seen.notes().step and any(c.note and c.note.origin == "llm" for c in changes)
        accepted = user.erasures == seen.erasures and not blind
        if not accepted:
            return None
        after = _stepped(before, changes, news)
        if after is before:
            return None
        saved = record_fields(after) | user_fields(UserRef(doc.namespace, doc.owner, doc.agent))
        # A note that leaves the history can't be traced by an erasure any more, so its copies go now.
        kept = {note.id for note in (*after.history, *after.notes)}
        if dropped := {note.id for note in (*before.history, *before.notes)} - kept:
            saved |= {"forgotten": sorted({*user.forgotten, *dropped}), "chore_at": now() + TAKEOVER}
        return saved

    await remove_copies(services.stores, await services.stores.users.edit(seen.key, decide, heavy=True))
    return accepted
