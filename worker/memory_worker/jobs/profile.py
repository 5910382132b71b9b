"""The profile job: once a session is idle, read the next batch of it that no fold has read.

Once all is read, the session takes up what its owner has said in other sessions.
"""

import asyncio

from memory_store.codec import loads
from memory_store.notes.blocklist import Blocklist
from memory_store.notes.record import Note
from memory_store.session.rebuild import rebuild
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.changes import (
    Counters,
    SessionChanges,
    record_fields,
)
from memory_store.storage.mongo.connection import now
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.tokens import load_tokenizer
from memory_store.user_memory.catch_up import catch_up
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import read, read_reply_before
from memory_worker.jobs.base import AGAIN, DONE, Services
from memory_worker.jobs.read import (
    TryAgain,
    check_borrowed,
    is_unchanged,
    owners_turn,
    read_batch,
    save_for_speakers,
    save_for_user,
    shared_summary,
    uses_llm,
)
from memory_worker.jobs.summarize import summarize, summarized
from memory_worker.runtime.leases import Outcome
from memory_worker.summarizers.base import Task
from memory_worker.summarizers.trivial import is_trivial
from memory_worker.user_memory.account import AccountUpdate, account_update
from memory_worker.user_memory.batch import ENCODING, ProfileBatch, next_profile_batch, stored_voice
from memory_worker.user_memory.update import notes_of_guests
from memory_worker.user_memory.withhold import seqs_of_removed

_LONGEST_TAIL = 8
"""Messages. More than so many are never trivial."""
_ERASURE_WAIT = 0.5


async def profile_session(services: Services, key: str) -> Outcome:
    stores = services.stores
    doc = await stores.sessions.get(key)
    record, wanted = doc.notes(), doc.user_memory.profile_wanted
    profiled = doc.user_memory.profiled if doc.adds_user_notes else doc.last_seq
    # A session that adds to nobody's notes is read ahead of its folds only if `flush` asks for that.
    reads_ahead = uses_llm(services, doc) and doc.current_policy.strategy != "window"
    reached = (
        min(profiled, record.read)
        if reads_ahead and (doc.adds_user_notes or record.read < wanted)
        else profiled
    )
    wait = services.settings.idle_after - (now() - doc.active) / 1e6
    if reached < doc.last_seq and (wait <= 0 or reached < max(wanted, record.through)):
        try:
            if await _read_next(services, doc):
                return AGAIN
        except TryAgain as again:
            return Outcome(again_in=again.wait)
    expected: Counters = {
        "generation": doc.generation,
        "version": doc.version,
        "profiled": doc.user_memory.profiled,
        "profile_wanted": wanted,
    }
    is_busy = wait > 0 and wanted < doc.last_seq
    if doc.owner and not is_busy:
        await catch_up(stores, key)
    # This comes last, since `flush` takes it to mean that the job will write nothing more.
    if wanted and not await stores.sessions.mark(key, expected, {"profile_wanted": 0}):
        return AGAIN
    return Outcome(again_in=wait) if doc.owner and is_busy else DONE


async def _read_next(services: Services, doc: SessionDoc) -> bool:
    """False if what is left is not worth reading."""
    record, by_llm = doc.notes(), uses_llm(services, doc)
    former = doc.before_hand_over(doc.user_memory.profiled + 1) if doc.adds_user_notes else None
    async with owners_turn(services, former or doc, "profile") as user:
        if doc.writable_scope and not user:
            raise TryAgain(_ERASURE_WAIT)
        if former:
            await _read_for_user(services, former, user, former.last_seq)
            return True
        if doc.adds_user_notes and (not by_llm or doc.user_memory.profiled < record.read):
            await _read_for_user(services, doc, user, record.read if by_llm else doc.last_seq)
            return True
        return await _read_ahead(services, doc, user)


async def _read_ahead(services: Services, doc: SessionDoc, user: UserDoc | None) -> bool:
    """The LLM reads on from where the folds have got to. The session's context stays as it is."""
    stores, record = services.stores, doc.notes()
    encoding = doc.encoding or doc.current_policy.encoding
    await load_tokenizer(encoding)
    transcript = Transcript(stores, doc, doc.last_seq)
    if doc.last_seq - record.read <= _LONGEST_TAIL and not record.offset:
        rows = [row async for row in transcript.scan(record.read + 1, doc.last_seq)]
        earlier = await read_reply_before(transcript, record.read + 1, reach=1)
        tail = await asyncio.to_thread(read, rows)
        is_idle_talk = await asyncio.to_thread(is_trivial, tail, earlier) if tail else False
        if is_idle_talk:
            return False
    found = await read_batch(services, transcript, user, "profile", doc.last_seq, encoding)

    def decide(latest: SessionDoc) -> SessionChanges | None:
        if not (is_unchanged(doc, latest, found) or _has_only_folded(doc, latest)):
            return None
        fresh = latest.notes()
        after = found.added_to(fresh).model_copy(update={"step": fresh.step + 1})
        return {**record_fields(after), **found.fields(latest)}

    await stores.sessions.edit(doc.key, decide, heavy=True)
    await check_borrowed(stores, doc, found)
    await rebuild(stores, doc.key, wake=False)
    return True


def _has_only_folded(before: SessionDoc, after: SessionDoc) -> bool:
    """Folding what was read earlier takes no turn, so it may happen during a reading. It voids nothing."""

    def basis(doc: SessionDoc) -> tuple[object, ...]:
        record = doc.notes()
        session = doc.generation, doc.version, doc.agent
        return *session, record.read, record.offset, record.summary, record.removed

    return basis(before) == basis(after)


async def _read_for_user(services: Services, doc: SessionDoc, user: UserDoc | None, last: int) -> None:
    """Read for users' notes alone: with no LLM, for a former agent, or after an erasure has taken some.

    A group has no `user`.
    """
    await load_tokenizer(ENCODING)
    erasures = user.erasures if user else doc.version

    async def take(limit: int) -> tuple[ProfileBatch, Task]:
        batch = await next_profile_batch(Transcript(services.stores, doc, last), limit, erasures)
        return batch, Task(
            "user", (), batch.shown, encoding=ENCODING, earlier=batch.earlier, voice=batch.voice
        )

    found = await summarize(services, doc, "profile", take)
    batch, changes = found.batch, [change for change in found.reading.changes if change.about == "user"]
    reached: SessionChanges = {"profiled": batch.through, "profiled_part": batch.part}
    if not batch.part:
        reached["profiled_voice"] = stored_voice(batch.voice_after, batch.through, doc.version)
    if not user:
        await save_for_speakers(services, doc, found, changes, reached)
        return
    account: AccountUpdate | Note | None
    if uses_llm(services, doc):
        account = None if found.reading.forgets else shared_summary(doc, doc.notes().summary)
    else:
        lines = await asyncio.to_thread(_account_of, batch, doc, found.blocklist)
        if guests := notes_of_guests(summarized(user.notes().notes), doc, batch):
            changes, lines = [Change(ends=guests), *changes], lines._replace(drops_earlier=True)
        account = lines if changes or lines.lines else None
    await save_for_user(services, doc, user, changes, account, reached)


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
