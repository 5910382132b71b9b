"""Carrying out a user's request to forget, in their record and in those of the sessions concerned."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from functools import partial

from memory_store import ranges
from memory_store.erasure.purge import erase_from_user, removal_journal
from memory_store.names import UserRef, sibling_key
from memory_store.notes.blocklist import MOST_TERMS, Blocklist, ForgottenSubject, hashed
from memory_store.notes.erase import blocking, without
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, Record
from memory_store.notes.render import value_of, words_of
from memory_store.session.rebuild import rebuild
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.changes import (
    RecordChanges,
    UserChanges,
    record_fields,
    user_fields,
)
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.stores import Stores
from memory_worker.compaction.message_text import read
from memory_worker.summarizers.base import Forget, Task
from memory_worker.user_memory.withhold import without_blocked


class Forgetting:
    """Each step can be repeated. The job's progress is saved after the last, so a crash loses no request."""

    def __init__(self, forgets: Sequence[Forget], task: Task) -> None:
        self.ids = {name for forget in forgets for name in forget.ends}
        """Of the notes that go. It grows as records are gone through."""
        self._rests = {forget.notes[0].id: forget.note for forget in forgets if forget.note}
        self._scope = task.scope
        # A model that names a fact in one record may overlook it in the other.
        facts = [key_terms(note.text) for forget in forgets for note in forget.notes]
        twins = {note.id for note in task.user_notes if any(_alike(key_terms(note.text), f) for f in facts)}
        kept = forgets[0].shown - self.ids - twins
        self.subject = _subject_of(
            forgets, (note for note in (*task.notes, *task.user_notes) if note.id in kept)
        )

    async def carry_out(self, stores: Stores, doc: SessionDoc) -> None:
        """`doc` is as it was before the model was asked. The request reaches every record that it sees."""
        for scope in doc.readable_scope.visible if doc.readable_scope else ():
            if not await self._in_scope(stores, doc, scope):
                return
        await self._in_session(stores, await stores.sessions.get(doc.key, history=True), doc)

    async def _in_scope(self, stores: Stores, doc: SessionDoc, scope: UserRef) -> bool:
        """False if the session or the user has been deleted meanwhile."""
        while True:
            # The user first: an erasure that the session's document doesn't show yet raises `erasures` later.
            user = await stores.users.get(scope.key, history=True)
            now = await stores.sessions.get(doc.key)
            if now.generation != doc.generation or now.erasure.pending_delete or user.deleting:
                return False
            sources = (source for note in self._going(user.notes()) for source in note.sources)
            # Sessions come first, since only the user's notes tell which they are.
            for key in {sibling_key(doc.namespace, source.session_id) for source in sources} - {doc.key}:
                await self._in_session(stores, await stores.sessions.get(key, history=True), doc)
            if await self._in_user(stores, scope, user, scope == doc.owner_ref):
                return True

    async def _in_user(self, stores: Stores, scope: UserRef, seen: UserDoc, own: bool) -> bool:
        done = False

        def decide(user: UserDoc) -> UserChanges | None:
            nonlocal done
            if not (done := user.erasures == seen.erasures):
                return None
            record = user.notes()
            journal = removal_journal(user, {note.id for note in self._going(record)})
            # The job that is writing to this record is the one that forgets, and must not void its own work.
            if own and self._scope != "session":
                del journal["erasures"]
            return {**record_fields(self._cleared(record)), **journal, **user_fields(scope)}

        await erase_from_user(stores, seen.key, decide)
        return done

    async def _in_session(self, stores: Stores, seen: SessionDoc, asking: SessionDoc) -> None:
        if seen.user != asking.user or (seen.key == asking.key and seen.generation != asking.generation):
            return
        self.ids |= await _values_beside(self.subject, Transcript(stores, seen, seen.last_seq))
        own_fold = self._scope != "user" and seen.key == asking.key
        await stores.sessions.edit(seen.key, partial(self._decide, seen, own_fold), heavy=True)
        await rebuild(stores, seen.key)

    def _decide(self, seen: SessionDoc, own_fold: bool, now: SessionDoc) -> RecordChanges | None:
        if now.generation != seen.generation or not now.id:
            return None
        record = self._cleared(now.notes())
        # A new step voids a fold that is under way, which read its messages before this.
        return record_fields(record if own_fold else record.model_copy(update={"step": record.step + 1}))

    def _going(self, record: Record) -> list[Note]:
        """The notes on the subject, and all that they replaced."""
        notes = record.all_notes
        rests = {note.id for note in self._rests.values()}
        ids = {n.id for n in notes if n.id in self.ids or (n.id not in rests and self.subject.covers(n))}
        while older := {note.id for note in record.history if note.replaced_by in ids} - ids:
            ids |= older
        return [note for note in notes if note.id in ids]

    def _cleared(self, record: Record) -> Record:
        ids = {note.id for note in self._going(record)}
        self.ids |= ids
        rests = [
            note.model_copy(update={"id": rest.id, "text": rest.text, "quote": "", "key": None})
            for note in record.notes
            if (rest := self._rests.get(note.id))
        ]
        record = without(record, ids, revive=False)
        return blocking(record.model_copy(update={"notes": (*record.notes, *rests)}), self.subject.entry)


def _subject_of(forgets: Sequence[Forget], kept: Iterable[Note]) -> ForgottenSubject:
    """Terms that a `kept` note has too don't tell what is to be forgotten."""
    rests = [forget.note for forget in forgets if forget.note]
    common = {term for note in (*kept, *rests) for term in key_terms(note.text)}
    texts = [text for each in forgets for text in (*(n.value or n.text for n in each.notes), *each.words)]
    facts = [sorted(key_terms(text) - common)[:MOST_TERMS] for text in texts]
    facts += [[term] for fact in facts for term in fact if re.search(r"\d{5}|\d[a-z]+\d", term)]
    request = max((forget.request for forget in forgets), key=lambda said: said.seq)
    return ForgottenSubject(request.at, request.seq, hashed(facts))


def _alike(terms: set[str], others: set[str]) -> bool:
    return bool(terms and others) and (terms <= others or others <= terms)


async def _values_beside(subject: ForgottenSubject, transcript: Transcript) -> set[str]:
    """Ids of the values that were taken from a sentence on the subject: a dose says nothing of its drug."""
    record = transcript.doc.notes()
    values = [note for note in record.all_notes if note.origin == "code" and note.first]
    spans = ranges.of(sorted({note.first or 0 for note in values}))
    rows = [row for span in spans async for row in transcript.scan(*span)]

    def find() -> set[str]:
        before = read(rows)
        texts = {
            a.seq: (a.whole, b.whole)
            for a, b in zip(before, without_blocked(before, Blocklist((subject,), {})), strict=True)
        }
        found = set()
        for note in values:
            whole, rest = texts.get(note.first or 0, ("", ""))
            if (words := value_of(note) or words_of(note.text)) in whole and words not in rest:
                found.add(note.id)
        return found

    return await asyncio.to_thread(find)
