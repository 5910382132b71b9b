"""Applying what one reading of a session has found to its owner's record."""

from collections.abc import Sequence

from memory_store.codec import loads
from memory_store.names import UserRef
from memory_store.notes.blocklist import Blocklist
from memory_store.notes.erase import with_account_lines
from memory_store.notes.pages import rival_tags
from memory_store.notes.record import Note, Record, Source, speaker_and_words
from memory_store.storage.mongo.changes import UserChanges, record_fields, user_fields
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.stores import Stores
from memory_worker.compaction.merge import Change, ended, merge_for_user
from memory_worker.compaction.voice import may_be_owner
from memory_worker.user_memory.account import AccountUpdate, with_account_update
from memory_worker.user_memory.batch import ProfileBatch
from memory_worker.user_memory.latest_sessions import with_summary


def notes_of_guests(notes: list[Note], doc: SessionDoc, batch: ProfileBatch) -> tuple[str, ...]:
    """The notes of a speaker who passed for the owner until another name spoke."""
    if (names := batch.voice_after.speakers) == batch.voice.speakers:
        return ()
    picked = [note for note in notes if note.origin != "llm" and note.session_id == loads(doc.id)]
    speakers = {note.id: speaker_and_words(note.text)[0] for note in picked}
    return tuple(
        note_id
        for note_id, speaker in speakers.items()
        if not may_be_owner("" if speaker == "user" else speaker, loads(doc.owner), names)
    )


def with_sources(change: Change, doc: SessionDoc) -> Change:
    if not (note := change.note):
        return change
    spans = note.depends_on or [(note.first or 0, note.last or 0)]
    sources = [Source(session_id=loads(doc.id), first=first, last=last) for first, last in spans]
    moved = {"sources": (*note.borrowed, *sources), "depends_on": (), "borrowed": ()}
    return change._replace(note=note.model_copy(update=moved))


def _stepped(record: Record, changes: list[Change], account: AccountUpdate | Note | None) -> Record:
    if not isinstance(account, AccountUpdate):
        record = merge_for_user(record, changes) if changes else record
        return with_summary(record, account) if account else record
    if not changes:
        return with_account_update(record, account)
    # What the summarizer closed leaves the account too.
    closed = {note_id for change in changes if not change.note for note_id in change.ends}
    return with_account_update(merge_for_user(record, changes), account, with_account_lines(record, closed))


def _with_ended_copies(
    record: Record, changes: list[Change], shared: Sequence[Note], session_id: str
) -> Record:
    """An agent's record with a copy, in its history, of each shared note that these changes end.

    What an agent is told must not reach others, so the shared note itself stays. The copy rests on the
    message that ended it too, and so goes if that is erased.
    """
    held, copies = {note.id for note in record.all_notes}, {}
    for change in changes:
        heir = change.note
        sources = (
            heir.sources if heir else (Source(session_id=session_id, first=change.seq, last=change.seq),)
        )
        for note in shared:
            if note.id in change.ends and note.id not in held:
                copy = note.model_copy(update={"sources": (*sources, *note.sources)})
                copies[note.id] = ended(copy, "replaced" if heir else "closed", record.step, heir, change.at)
    return record.model_copy(update={"history": (*record.history, *copies.values())}) if copies else record


async def commit(
    stores: Stores,
    doc: SessionDoc,
    scope: UserRef,
    seen: UserDoc,
    changes: list[Change],
    account: AccountUpdate | Note | None,
) -> bool:
    """Merge into the user's record as it is now, so that sessions read at once lose no update.

    `account` tells of the session: in lines that code wrote, or in the LLM's summary.
    """
    accepted = False
    tags = {
        tag for change in changes for tag in (*change.ends, *(rival_tags(change.note) if change.note else ()))
    }
    shared: Sequence[Note] = ()
    if scope.agent:
        shared = (await stores.users.resident(scope.shared.key, lambda _: tags)).notes().notes

    def decide(user: UserDoc) -> UserChanges | None:
        nonlocal accepted
        before = user.notes()
        # If a turn ran out, an LLM may not have seen a note that it contradicts.
        blind = before.step != seen.notes().step and any(c.note and c.note.origin == "llm" for c in changes)
        accepted = user.erasures == seen.erasures and not blind
        if not accepted:
            return None
        allowed = _allowed(changes, before, seen.notes(), shared)
        after = _with_ended_copies(_stepped(before, allowed, account), allowed, shared, loads(doc.id))
        if after is before:
            return None
        saved: UserChanges = {
            **record_fields(after),
            **user_fields(scope),
        }
        kept = {note.id for note in after.all_notes}
        if dropped := {note.id for note in before.all_notes} - kept:
            saved["dropped"] = sorted(dropped)
        return saved

    await stores.users.edit_some(seen.key, decide, lambda _: tags)
    return accepted


def _allowed(changes: list[Change], record: Record, seen: Record, shared: Sequence[Note]) -> list[Change]:
    """The changes less those that would overrule a person's key, or that were forgotten meanwhile."""
    taken = {note.key for note in (*record.notes, *shared) if note.key and note.origin == "person"}
    subjects = set(Blocklist.of(record).subjects) - set(Blocklist.of(seen).subjects)

    def is_forgotten(note: Note) -> bool:
        return any(
            each.applies_to(note.at, note.last or 0, "user") and each.is_in(note.text) for each in subjects
        )

    return [c for c in changes if not (c.note and (c.note.key in taken or is_forgotten(c.note)))]
