"""Carrying out a request to forget that a summarizer has found, in all that the asking session can see."""

from collections.abc import Sequence
from dataclasses import replace

from memory_store.codec import hash_id
from memory_store.names import UserRef
from memory_store.notes.blocklist import Blocklist, ForgottenSubject, undone_key
from memory_store.notes.forgetting import Covered, facts_of, phrases_of
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import normalized
from memory_store.session.archive import drain_all
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.stores import Stores
from memory_store.user_memory.forget import clear_session, clear_sessions, clear_user
from memory_worker.summarizers.base import Forget, Task


async def carry_out(stores: Stores, doc: SessionDoc, forgets: Sequence[Forget], task: Task) -> list[Covered]:
    """Returns what each request covers. `doc` is as it was before the summarizer was asked.

    Each step can be repeated. The job's progress is saved after the last, so a crash loses no request.
    """
    record, done = doc.notes(), []
    guesses = {subject.guess for subject in Blocklist.of(record).subjects}
    for seq in sorted({forget.request.seq for forget in forgets}):
        covered = _covered([forget for forget in forgets if forget.request.seq == seq], forgets, task)
        # With no LLM a request is read twice: for the session's notes, and for the user's.
        guess = covered.subject.guess
        if guess and (undone_key(guess) in record.removed or (guess in guesses and not covered.ids)):
            continue
        done.append(covered)
        if doc.readable_scope and not await _in_scope(stores, doc, doc.readable_scope, covered, task):
            break
        if (latest := await stores.sessions.get(doc.key, history=True)).generation == doc.generation:
            # The job that is writing to a record must not void its own work.
            await clear_session(stores, latest, covered, voids_jobs=task.scope == "user")
    return done


async def _in_scope(stores: Stores, doc: SessionDoc, owner: UserRef, covered: Covered, task: Task) -> bool:
    """Clear the owner's other sessions and their records. False if the session or the user is gone."""
    await drain_all(stores, await stores.live.unarchived(owner.namespace, owner.id))
    sessions = await stores.sessions.of_user(owner.shared.key)
    others = [each.key for each in sessions if each.agent in ("", doc.agent) and each.key != doc.key]
    await clear_sessions(stores, others, doc.user, covered)
    for scope in owner.visible:
        while True:
            # The user first: an erasure that the session's document doesn't show yet raises `erasures` later.
            user = await stores.users.get(scope.key)
            now = await stores.sessions.get(doc.key)
            if now.generation != doc.generation or now.erasure.pending_delete or user.deleting:
                return False
            voids_jobs = scope != owner or task.scope == "session"
            if await clear_user(stores, scope, covered, erasures=user.erasures, voids_jobs=voids_jobs):
                break
    return True


def _covered(forgets: Sequence[Forget], all_forgets: Sequence[Forget], task: Task) -> Covered:
    """What one request covers. The notes that the summarizer saw and left alone are meant to stay."""
    named = [note for forget in forgets for note in forget.notes]
    going = {name for forget in all_forgets for name in forget.ends}
    # A model that names a fact in one record may overlook it in the other.
    facts = [key_terms(note.text) for note in named]
    twins = {note.id for note in task.user_notes if any(_alike(key_terms(note.text), each) for each in facts)}
    rests = {forget.notes[0].id: forget.note for forget in forgets if forget.note}
    seen = (*task.notes, *task.user_notes)
    stay = (forgets[0].shown or {note.id for note in seen}) - going - twins
    kept = [*(note for note in seen if note.id in stay), *rests.values()]

    request, words = forgets[0].request, [word for forget in forgets for word in forget.words]
    texts, quotes = [note.value or note.text for note in named], [note.quote for note in named]
    is_guess = all(forget.is_guess for forget in forgets)
    guess = hash_id(normalized(request.text), str(request.at.timestamp()))[:12] if is_guess else ""
    # A model may give the words and overlook the note that has them. Its request must still cover that.
    telling = facts_of([*texts, *words], kept) or facts_of(() if is_guess or named else words, ())
    meant = ForgottenSubject(request.at, request.seq, telling, guess=guess)
    # A quote has the user's own words, which may be in another language than the note.
    subject = replace(
        meant, facts=meant.facts | facts_of(quotes, kept), phrases=phrases_of([*texts, *quotes])
    )
    return Covered(subject, meant.covers, {note.id for note in named}, rests)


def _alike(terms: set[str], others: set[str]) -> bool:
    return bool(terms and others) and (terms <= others or others <= terms)
