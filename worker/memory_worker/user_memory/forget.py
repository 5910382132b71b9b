"""Carrying out a request to forget that a summarizer has found, in all that the asking session can see."""

from collections.abc import Sequence
from dataclasses import replace

from memory_store.codec import dumps, hash_id
from memory_store.names import UserRef
from memory_store.notes.blocklist import NO_MESSAGE, Blocklist, ForgottenSubject, undone_key
from memory_store.notes.forgetting import Covered, facts_of, phrases_of, with_past
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, normalized, wording_key
from memory_store.notes.speakers import as_own
from memory_store.session.archive import drain_all
from memory_store.session.user_notes import visible_record
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.stores import Stores
from memory_store.user_memory.forget import clear_groups, clear_session, clear_sessions, clear_user
from memory_store.user_memory.groups import covered_in
from memory_worker.summarizers.base import Forget, Reading, Task


async def carry_out(stores: Stores, doc: SessionDoc, reading: Reading, task: Task) -> list[Covered]:
    """Returns what each request covers. `doc` is as it was before the summarizer was asked.

    Each step can be repeated. The job's progress is saved after the last, so a crash loses no request.
    """
    record, done = doc.notes(), list[Covered]()
    guesses = {subject.guess for subject in Blocklist.of(record).subjects}
    known = (await stores.sessions.get(doc.key, history=True)).notes().all_notes
    if doc.readable_scope:
        known += (await visible_record(stores, doc.readable_scope, history=True)).all_notes
    for seq in sorted({forget.request.seq for forget in reading.forgets}):
        covered = _covered(seq, reading, task, known)
        # With no LLM a request is read twice: for the session's notes, and for the user's.
        guess = covered.subject.guess
        if guess and (undone_key(guess) in record.removed or (guess in guesses and not covered.ids)):
            continue
        speaker_id = next(each.request.speaker_id for each in reading.forgets if each.request.seq == seq)
        asker = doc.user_ref(dumps(speaker_id)) if speaker_id else doc.owner_ref
        reaches_asker = doc.current_policy.user_memory != "off"
        if asker and reaches_asker and not await _in_scope(stores, doc, asker, covered, task):
            return [*done, covered]
        latest = await stores.sessions.get(doc.key, history=True)
        here = await covered_in(stores, latest, asker, covered) if asker and speaker_id else covered
        if here and latest.generation == doc.generation:
            done.append(here)
            # The job that is writing to a record must not void its own work.
            await clear_session(stores, latest, here, voids_jobs=task.scope == "user")
    return done


async def _in_scope(stores: Stores, doc: SessionDoc, owner: UserRef, covered: Covered, task: Task) -> bool:
    """Clear the asker's other sessions, groups and records. False if the session or the user is gone."""
    await drain_all(stores, await stores.live.unarchived(owner.namespace, owner.id))
    sessions = await stores.sessions.of_user(owner.shared.key)
    others = [each.key for each in sessions if each.agent in ("", doc.agent) and each.key != doc.key]
    await clear_sessions(stores, others, owner.shared.key, covered)
    await clear_groups(stores, owner, covered, but=doc.key)
    # A former agent of this session may have noted the subject from these very messages.
    former = [owner._replace(agent=each.agent) for each in doc.user_memory.hand_overs if each.last]
    for scope in dict.fromkeys([*former, *owner.visible]):
        while True:
            # The user first: an erasure that the session's document doesn't show yet raises `erasures` later.
            user = await stores.users.get(scope.key)
            now = await stores.sessions.get(doc.key)
            # A speaker's deletion shows in a group only as an erasure.
            is_erased = doc.is_group and now.version != doc.version
            if now.generation != doc.generation or now.erasure.pending_delete or user.deleting or is_erased:
                return False
            voids_jobs = scope != owner or task.scope == "session"
            if await clear_user(stores, scope, covered, erasures=user.erasures, voids_jobs=voids_jobs):
                break
    return True


def _covered(seq: int, reading: Reading, task: Task, known: Sequence[Note]) -> Covered:
    """What the request in this message covers. `known` has all notes of the session and of its owner."""
    forgets = [forget for forget in reading.forgets if forget.request.seq == seq]
    listed = [as_own(note) for forget in forgets for note in forget.notes]
    rests = {forget.notes[0].id: forget.note for forget in forgets if forget.note}
    seen = (*task.notes, *task.user_notes)
    # The notes that the summarizer saw and left alone are meant to stay.
    stay = (reading.shown or {note.id for note in seen}) - _going(reading.forgets, task)
    asker = forgets[0].request.speaker_id  # in a group, another may have said the same of themselves
    kept = [
        *(note for note in seen if note.id in stay and (not asker or note.speaker_id == asker)),
        *rests.values(),
    ]
    # The messages behind a replaced note are withheld too. A summary tells of too much to define the subject.
    named = [as_own(note) for note in with_past(listed, known) if note.id not in stay and not note.in_account]

    request, words = forgets[0].request, [word for forget in forgets for word in forget.words]
    texts, quotes = [note.value or note.text for note in named], [note.quote for note in named]
    is_guess = all(forget.is_guess for forget in forgets)
    # A model may give the words and overlook the note that has them. Its request must still cover that.
    telling = facts_of([*texts, *words], kept) or facts_of(() if is_guess or named else words, ())
    meant = ForgottenSubject(request.at, request.seq, telling)
    # A quote has the user's own words, which may be in another language than the note.
    phrases = phrases_of([*texts, *quotes, *(word for word in words if not key_terms(word))])
    subject = replace(meant, facts=telling | facts_of(quotes, kept), phrases=phrases)
    ids, wordings = {note.id for note in listed}, set(map(wording_key, listed))
    guess = hash_id(normalized(request.text), str(request.at.timestamp()))[:12]
    if is_guess:
        return Covered(replace(subject, guess=guess), meant.covers, {note.id for note in named})

    def is_copy(note: Note) -> bool:
        return note.origin != "person" and note.at <= request.at and wording_key(note) in wordings

    def is_alike(note: Note) -> bool:
        return not (named and note.id in stay and note.status == "current") and meant.covers(note)

    # The messages are withheld for good, so the guess needs no terms of its own.
    hiding = ForgottenSubject(request.at, NO_MESSAGE, frozenset(), guess=guess)
    guessed = Covered(hiding, is_alike, {note.id for note in named} - ids, rests, spared=stay)
    return Covered(subject, is_copy, ids, rests, guessed, spared=stay)


def _going(forgets: Sequence[Forget], task: Task) -> set[str]:
    """Ids of the named notes, and of the user's notes that say the same as a named note of the session.

    A model that names a fact in one record may overlook it in the other.
    """
    named = [note for forget in forgets for note in forget.notes]
    facts = [terms for note in named if note not in task.user_notes and (terms := key_terms(note.text))]
    twins = [
        note
        for note in task.user_notes
        if (terms := key_terms(note.text)) and any(terms <= each or each <= terms for each in facts)
    ]
    return {note.id for note in (*named, *twins)}
