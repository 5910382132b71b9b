"""Forgetting a subject in a user's records and sessions, and undoing a guess.

Each step can be repeated. The user's records come after their sessions, since they say what is to go. So a
call that fails halfway can be made again.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby

from memory_store import ranges
from memory_store.checks import check_text
from memory_store.codec import loads
from memory_store.erasure.purge import erase_from_user, removal_journal
from memory_store.errors import InvalidInput, Unreadable
from memory_store.messages.stored import Entry, StoredMessage
from memory_store.names import UserRef, sibling_key
from memory_store.notes.blocklist import NO_MESSAGE, SENTENCE, Blocklist, ForgottenSubject, hashed_terms
from memory_store.notes.forgetting import (
    Covered,
    facts_of,
    mentions,
    notes_about,
    phrases_of,
    unhidden,
    with_past,
)
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, Record
from memory_store.notes.render import words_of
from memory_store.notes.speakers import as_own
from memory_store.notes.values import value_of
from memory_store.session import bulk
from memory_store.session.archive import drain_all
from memory_store.session.groups import said_by
from memory_store.session.rebuild import rebuild
from memory_store.session.transcript import Transcript
from memory_store.storage.mongo.changes import RecordChanges, UserChanges, record_fields, user_fields
from memory_store.storage.mongo.documents import SessionDoc, UserDoc
from memory_store.storage.races import a_few_at_once
from memory_store.storage.stores import Stores
from memory_store.user_memory.catch_up import spread_notes
from memory_store.user_memory.groups import covered_in, notes_on, readable_groups

MAX_ABOUT_LENGTH = 500
_MOST_SENTENCES = 20
"""With no note on a subject, so many of the user's newest sentences on it say what its repetitions are."""


@dataclass(frozen=True, slots=True)
class WithheldMessage(Entry):
    session_id: str


@dataclass(frozen=True, slots=True)
class Forgotten:
    """What `forget` or `unforget` covers."""

    notes: list[Note]
    """Of the user and of their sessions, with ended notes and summaries."""
    messages: list[WithheldMessage]
    """They stay in the transcript either way."""


async def forget(stores: Stores, user: UserRef, about: str, *, dry_run: bool) -> Forgotten:
    about = _checked(about)
    records, sessions = await _all_of(stores, user)
    groups = await readable_groups(stores, user)
    every = [doc.notes() for doc in (*records, *sessions)]
    notes = [note for record in every for note in record.all_notes]
    notes += [note for doc in groups for note in notes_on(doc, user)]
    named = await asyncio.to_thread(notes_about, [note for note in notes if not note.in_account], about)
    named = with_past(named, notes)
    texts = [note.value or note.text for note in named]

    def says_it(row: StoredMessage) -> bool:
        return row.content.role == "user" and mentions(row.content.text, about)

    said: list[str] = []
    if not any(note.origin != "code" for note in named):
        said = [
            sentence
            async for _, row in _rows(stores, [*groups, *sessions], user, says_it)
            for sentence in SENTENCE.findall(row.content.text)
            if mentions(sentence, about)
        ][-_MOST_SENTENCES:]
    times = await bulk.last_said(stores, [*sessions, *groups])
    at = max([*times, *(note.at for note in named if note.first)], default=datetime.now(UTC))

    def decide() -> tuple[Covered, list[Note]]:
        ids, quotes = {note.id for note in named}, [note.quote for note in named]
        kept = [note for doc in records for note in doc.notes().notes if note.id not in ids]
        facts = ForgottenSubject(at, NO_MESSAGE, facts_of(texts, kept))

        def is_meant(note: Note) -> bool:
            """A reading may have written further notes since they were searched."""
            return facts.covers(note) or (bool(note.first) and note.at <= at and mentions(note.text, about))

        wider = facts.facts | facts_of([*quotes, *said], kept)
        subject = replace(facts, facts=wider, phrases=phrases_of([about, *texts, *quotes]))
        covered = Covered(subject, is_meant, ids)
        return covered, [note for record in every for note in covered.going(record)]

    covered, going = await asyncio.to_thread(decide)
    values = await a_few_at_once(range(len(sessions)), lambda n: _values_beside(stores, sessions[n], covered))
    going += [note for some in values.values() for note in some]
    narrowed = [(doc, some) for doc in groups if (some := await covered_in(stores, doc, user, covered))]
    for group, some in narrowed:
        going += map(as_own, (*some.going(group.notes()), *await _values_beside(stores, group, some)))
    withheld = await _withheld(stores, [*sessions, *groups], user, [covered.subject])
    found = Forgotten(_distinct(going), withheld)
    if not dry_run and (found.notes or found.messages):
        for group, some in narrowed:
            await clear_session(stores, group, some)
        await clear_sessions(stores, [doc.key for doc in sessions], user.key, covered)
        for doc in records:
            await clear_user(stores, UserRef(user.namespace, user.id, doc.agent), covered)
    return found


async def unforget(stores: Stores, user: UserRef, about: str | None, *, dry_run: bool) -> Forgotten:
    """Undo the guesses that hid something which mentions `about`, or all of them."""
    about = None if about is None else _checked(about)
    records, sessions = await _all_of(stores, user)
    every = [doc.notes() for doc in (*records, *sessions)]
    guesses = {subject for subject in Blocklist.of(*every).subjects if subject.guess}
    # Only now, since a group also holds the guesses of its other speakers.
    sessions += await readable_groups(stores, user)
    subjects, notes, messages = list[ForgottenSubject](), list[Note](), list[WithheldMessage]()
    for guess in sorted({subject.guess for subject in guesses}):
        forms = [subject for subject in guesses if subject.guess == guess]
        hidden = [note for record in every for note in record.hidden.get(guess, ())]
        withheld = await _withheld(stores, sessions, user, forms)
        texts = [*(note.text for note in hidden), *(str(each.message) for each in withheld)]
        if about is None or any(mentions(text, about) for text in texts):
            subjects, notes, messages = subjects + forms, notes + hidden, messages + withheld
    if subjects and not dry_run:

        def restored(doc: SessionDoc | UserDoc) -> Record:
            record = unhidden(doc.notes(), subjects)
            return record.model_copy(update={"step": record.step + 1})

        def decide(doc: SessionDoc | UserDoc) -> RecordChanges | None:
            return record_fields(restored(doc)) if doc.id else None

        own = await asyncio.to_thread(lambda: [(doc, restored(doc)) for doc in sessions if not doc.is_group])
        missed = await bulk.save_records(stores, user.key, own)
        for key in (*missed, *(doc.key for doc in sessions if doc.is_group)):
            await stores.sessions.edit(key, decide)
            await rebuild(stores, key)
        for doc in records:
            await stores.users.edit(doc.key, decide, heavy=True)
        await spread_notes(stores, user)
        for each in messages:  # some were withheld before they had been read for the user's notes
            key = sibling_key(user.namespace, each.session_id)
            await stores.sessions.unread(key, each.seq - 1)
            await stores.work.wake("profile", [key])
    return Forgotten(_distinct(notes), list({(each.session_id, each.id): each for each in messages}.values()))


async def clear_sessions(stores: Stores, keys: Sequence[str], user: str | None, covered: Covered) -> None:
    """Those of the sessions that belong to the user with this key. One that can't be read shows nothing."""
    docs = [doc for doc in await bulk.documents(stores, keys) if user and doc.user == user]

    async def find_values(index: int) -> None:
        with suppress(Unreadable):
            covered.ids.update(note.id for note in await _values_beside(stores, docs[index], covered))

    async def clear(key: str) -> None:
        with suppress(Unreadable):
            if (doc := await stores.sessions.get(key, history=True)).user == user:
                await clear_session(stores, doc, covered)

    await a_few_at_once(range(len(docs)), find_values)
    records = await asyncio.to_thread(
        lambda: [(doc, _cleared(doc, covered, voids_jobs=True)) for doc in docs]
    )
    await a_few_at_once(await bulk.save_records(stores, user or "", records), clear)


def _cleared(doc: SessionDoc, covered: Covered, *, voids_jobs: bool) -> Record:
    record = covered.cleared(doc.notes())
    return record.model_copy(update={"step": record.step + voids_jobs})


async def clear_groups(stores: Stores, user: UserRef, covered: Covered, *, but: str) -> None:
    """The groups that the user has spoken in and that their agent may see, but for the one with this key."""
    for doc in await readable_groups(stores, user):
        is_reached = doc.key != but and doc.agent in ("", user.agent)
        if is_reached and (some := await covered_in(stores, doc, user, covered)):
            await clear_session(stores, doc, some)


async def clear_session(
    stores: Stores, seen: SessionDoc, covered: Covered, *, voids_jobs: bool = True
) -> None:
    """With `voids_jobs`, a reading that is under way starts again: it read its messages before this."""
    covered.ids.update(note.id for note in await _values_beside(stores, seen, covered))

    def decide(doc: SessionDoc) -> RecordChanges | None:
        if doc.generation != seen.generation or not doc.id:
            return None
        return record_fields(_cleared(doc, covered, voids_jobs=voids_jobs))

    await stores.sessions.edit(seen.key, decide, heavy=True)
    await rebuild(stores, seen.key)


async def clear_user(
    stores: Stores, scope: UserRef, covered: Covered, *, erasures: int | None = None, voids_jobs: bool = True
) -> bool:
    """False if the record's count of erasures is no longer the one given. Nothing has changed then."""
    is_done = False

    def decide(doc: UserDoc) -> UserChanges | None:
        nonlocal is_done
        is_done = erasures in (None, doc.erasures)
        if not is_done or doc.deleting:
            return None
        record = doc.notes()
        after = covered.cleared(record)
        left = {note.id for note in after.all_notes} - (after.hidden_ids - record.hidden_ids)
        journal = removal_journal(doc, {note.id for note in record.all_notes} - left)
        if not voids_jobs:
            del journal["erasures"]
        return {**record_fields(after), **journal, **user_fields(scope)}

    await erase_from_user(stores, scope.key, decide)
    return is_done


def _checked(about: object) -> str:
    text = check_text(about, "about", MAX_ABOUT_LENGTH)
    if not key_terms(text):
        raise InvalidInput("about must name a subject: a word of three letters, or two Chinese characters")
    return text


async def _all_of(stores: Stores, user: UserRef) -> tuple[list[UserDoc], list[SessionDoc]]:
    """The user's records, the shared one last, and their sessions, the oldest first."""
    await drain_all(stores, await stores.live.unarchived(user.namespace, user.id))
    keys = [*await stores.users.of_agents(user.key), user.key]
    records = [await stores.users.get(key, history=True) for key in keys]
    found = await bulk.documents(stores, await stores.sessions.keys_of_user(user.key, ""))
    sessions = sorted(found, key=lambda doc: doc.created)
    return [doc for doc in records if doc.agent or doc.key == user.key], sessions


async def _rows(
    stores: Stores, docs: Sequence[SessionDoc], user: UserRef, is_wanted: Callable[[StoredMessage], bool]
) -> AsyncIterator[tuple[SessionDoc, StoredMessage]]:
    """In the order of the sessions. Of a group, only the user's own messages."""

    async def pages() -> AsyncIterator[tuple[SessionDoc, list[StoredMessage]]]:
        for is_group, some in groupby(docs, lambda doc: doc.is_group):
            if is_group:
                for group in some:
                    async for rows in said_by(stores, group, user):
                        yield group, rows
            else:
                async for page in bulk.pages(stores, list(some)):
                    yield page

    async for doc, rows in pages():
        for row in await asyncio.to_thread(list, filter(is_wanted, rows)):
            yield doc, row


async def _withheld(
    stores: Stores, sessions: Sequence[SessionDoc], user: UserRef, subjects: Sequence[ForgottenSubject]
) -> list[WithheldMessage]:
    def is_withheld(row: StoredMessage) -> bool:
        terms = hashed_terms((content := row.content).whole)
        return any(subject.withholds(row.said, row.seq, content.role, terms) for subject in subjects)

    entries = [(row.entry(), loads(doc.id)) async for doc, row in _rows(stores, sessions, user, is_withheld)]
    return [
        WithheldMessage(e.id, e.seq, e.at, e.message, e.metadata, e.importance, name, speaker_id=e.speaker_id)
        for e, name in entries
    ]


async def _values_beside(stores: Stores, doc: SessionDoc, covered: Covered) -> list[Note]:
    """The values that were taken from a sentence on the subject: a dose says nothing of its drug."""
    subject, transcript = covered.subject, Transcript(stores, doc, doc.last_seq)
    values = [note for note in doc.notes().all_notes if note.origin == "code" and note.first]
    spans = ranges.of(sorted({note.first or 0 for note in values}))
    rows = [row for span in spans async for row in transcript.scan(*span)]

    def find() -> list[Note]:
        texts: dict[int | None, tuple[str, str]] = {}
        for row in rows:
            if subject.applies_to(row.said, row.seq, (content := row.content).role):
                rest = SENTENCE.sub(lambda found: "…" if subject.is_in(found[0]) else found[0], content.whole)
                texts[row.seq] = content.whole, rest
        words = {note.id: value_of(note) or words_of(note.text) for note in values}
        return [
            note
            for note in values
            if note.first in texts and [words[note.id] in text for text in texts[note.first]] == [True, False]
        ]

    return await asyncio.to_thread(find) if rows else []


def _distinct(notes: Sequence[Note]) -> list[Note]:
    """A note that several records have counts once."""
    return list({(note.text, note.at): note for note in reversed(notes)}.values())[::-1]
