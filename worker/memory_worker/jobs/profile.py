"""The profile job: read one batch of a session for what lasts, into its owner's notes."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from memory_store import tokens
from memory_store.codec import loads
from memory_store.formats.openai_chat import ASSISTANT, USER
from memory_store.messages.stored import StoredMessage
from memory_store.notes.record import Source
from memory_store.session.purge import TAKEOVER, remove_copies
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc, UserDoc, record_fields
from memory_store.storage.mongo.versioned import Changes
from memory_store.tokens import load_tokenizer
from memory_worker.compaction.batches import LINE_TOKENS, piece_of
from memory_worker.compaction.merge import Change, merge
from memory_worker.compaction.message_text import MessageText, read
from memory_worker.jobs.base import AGAIN, DONE, Services
from memory_worker.jobs.leases import Outcome
from memory_worker.jobs.summarize import summarize, summarized
from memory_worker.summarizers.base import Task

_CAP = 2000
"""Tokens of notes that a user's record keeps. They are counted alike for all of the user's sessions."""
_ENCODING = "o200k_base"
_REPLY_TOKENS = 60
"""The end of a reply is enough to make sense of the user's answer to it."""


class _Batch(NamedTuple):
    shown: list[MessageText]
    through: int
    part: list[int] | None = None
    """The session's next `profiled_part`, if the batch ends inside a message."""


async def profile_session(services: Services, key: str) -> Outcome:
    stores = services.stores
    owner = (await stores.sessions.get(key)).user
    if not owner:
        return DONE
    # The user first: an erasure that the session's document doesn't show yet then raises `erasures` later.
    user = await stores.users.get(owner)
    doc = await stores.sessions.get(key)
    if doc.user != owner or doc.profiled >= doc.last_seq or doc.current_policy.strategy == "window":
        return DONE
    if user.deleting or user.unread:
        return Outcome(again_in=0.5)  # an erasure is about to say what must be read again
    wait = services.settings.idle_after - (now() - doc.active) / 1e6
    if wait > 0 and doc.profiled >= max(doc.profile_wanted, doc.notes().through):
        return Outcome(again_in=wait)

    if not services.settings.llm_model:
        return await _read_batch(services, doc, user)

    # An LLM must see what the user's other sessions wrote, so they take turns instead of paying twice.
    def begin(found: UserDoc) -> Changes | None:
        holder, until = found.turn or (key, 0)
        free = holder == key or until < now()
        return {"turn": (key, now() + int(services.settings.llm_timeout * 1e6))} if free else None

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
    await load_tokenizer(_ENCODING)
    notes = summarized(user.notes().notes)

    async def take(limit: int) -> tuple[_Batch, Task]:
        batch = await _next_batch(Transcript(stores, doc, doc.last_seq), limit, user.erasures)
        return batch, Task("user", notes, batch.shown, _CAP, _ENCODING)

    (shown, through, part), changes = await summarize(services, doc, "profile", take)
    if changes and not await _commit(services, doc, user, [_sourced(c, doc, shown) for c in changes]):
        return AGAIN
    expected = {"generation": doc.generation, "version": doc.version, "profiled": doc.profiled}
    marked = await stores.sessions.mark(key, expected, {"profiled": through, "profiled_part": part})
    if changes and (await stores.users.get(user.key)).erasures != user.erasures:
        # It may have taken the new notes before the mark, when there was nothing to set back yet.
        await stores.sessions.unread(key, doc.profiled)
        return AGAIN
    return DONE if marked and through == doc.last_seq else AGAIN


async def _next_batch(transcript: Transcript, limit: int, erasures: int) -> _Batch:
    """What the user and the assistant said next; or, of a message that is larger, the next piece."""
    rows: list[StoredMessage] = []
    through, total = transcript.last, 0
    async for row in transcript.scan(transcript.doc.profiled + 1, transcript.last):
        if row.kind in (USER, ASSISTANT):
            total += LINE_TOKENS + (row.tokens if row.kind == USER else min(row.tokens, _REPLY_TOKENS))
            if rows and total > limit:
                through = row.seq - 1
                break
            rows.append(row)
    while rows and rows[-1].kind != USER:
        rows.pop()  # no note rests on the last reply, so regenerating it voids none

    def shortened(said: MessageText) -> MessageText:
        if said.role == "user":
            return said
        return replace(said, text=tokens.tail(said.text, _REPLY_TOKENS, _ENCODING))

    def build() -> _Batch:
        shown = [shortened(said) for said in read(rows)]
        if len(rows) != 1 or rows[0].tokens <= limit:
            return _Batch(shown, through)
        # An erasure may have taken the notes from the earlier pieces, so it starts the message again.
        said, place, before = shown[0], [rows[0].seq, erasures], transcript.doc.profiled_part
        start = before[2] if before[:2] == place else 0
        piece = replace(said, text=piece_of(said.text[start:], limit, _ENCODING))
        if (end := start + len(piece.text)) < len(said.text):
            return _Batch([piece], said.seq - 1, [*place, end])
        return _Batch([piece], through)

    return await asyncio.to_thread(build)


def _sourced(change: Change, doc: SessionDoc, shown: list[MessageText]) -> Change:
    """An LLM's note may rest on any message that it saw, whichever it cites."""
    if not (note := change.note):
        return change
    first, last = (shown[0].seq, shown[-1].seq) if note.origin == "llm" else (note.first or 0, note.last or 0)
    source = Source(session_id=loads(doc.id), first=first, last=last)
    return change._replace(note=note.model_copy(update={"sources": (*note.sources, source)}))


async def _commit(services: Services, doc: SessionDoc, seen: UserDoc, changes: list[Change]) -> bool:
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
        after = merge(before, changes, _CAP, _ENCODING)
        saved = record_fields(after) | {"namespace": doc.namespace, "id": doc.owner}
        # A note that leaves the history can't be traced by an erasure any more, so its copies go now.
        kept = {note.id for note in (*after.history, *after.notes)}
        if dropped := {note.id for note in (*before.history, *before.notes)} - kept:
            saved |= {"forgotten": sorted({*user.forgotten, *dropped}), "chore_at": now() + TAKEOVER}
        return saved

    await remove_copies(services.stores, await services.stores.users.edit(seen.key, decide, heavy=True))
    return accepted
