"""Notes that a person or an agent adds, in a user's record or a session's."""

from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime

from memory_store.checks import check_text
from memory_store.codec import printable
from memory_store.errors import InvalidInput
from memory_store.language.secrets import redact_secrets
from memory_store.names import UserRef
from memory_store.notes.keys import MAX_KEY_LENGTH, holders, with_keyed
from memory_store.notes.pages import ANY_KEY, rival_tags
from memory_store.notes.record import Note, Section, new_id
from memory_store.session.edit import edit_session
from memory_store.session.rules import Caller
from memory_store.session.user_notes import joined
from memory_store.storage.mongo.changes import (
    RecordChanges,
    UserChanges,
    record_fields,
    user_fields,
)
from memory_store.storage.mongo.documents import UserDoc, Versioned
from memory_store.storage.stores import Stores
from memory_store.user_memory.agent_notes import agent_note, remembering, repeated
from memory_store.user_memory.catch_up import spread_notes

MAX_NOTE_LENGTH = 2000
MAX_ADDED_NOTES = 200
SECTIONS = ("goals", "done", "open")


async def add_note(
    stores: Stores, target: Caller | UserRef, text: str, section: Section, key: str | None = None
) -> Note:
    """Add a note to a session's record, or to a user's. One that is already there is returned."""
    if section not in SECTIONS:
        raise InvalidInput(f"section must be one of {', '.join(SECTIONS)}")
    if key is not None:
        key = printable(check_text(key, "key", MAX_KEY_LENGTH))
        if isinstance(target, Caller):
            raise InvalidInput("only a user's note can have a key: give user_id, and no session_id")
    words = redact_secrets(printable(check_text(text, "text", MAX_NOTE_LENGTH)))
    note = Note(id=new_id(), section=section, text=words, key=key, at=datetime.now(UTC), origin="person")

    stored = note

    def decide(doc: Versioned) -> RecordChanges | None:
        nonlocal stored
        record = doc.notes()
        added = [other for other in record.notes if other.origin == "person"]
        same = (n for n in added if (n.section, n.text) == (section, words) and key in (None, n.key))
        stored = next(same, note)
        if stored is not note:
            return None
        if sum(not key or other.key != key for other in added) >= MAX_ADDED_NOTES:
            raise InvalidInput(f"a record takes {MAX_ADDED_NOTES} added notes: remove one first")
        if key:
            return record_fields(with_keyed(record, note))
        return record_fields(record.model_copy(update={"notes": (*record.notes, note)}))

    await _edit_record(stores, target, decide, rival_tags(note))
    if stored is not note:
        stored = await _said_again(stores, target, stored, note.at)
    if isinstance(target, UserRef):
        await spread_notes(stores, target)
    return stored


async def remember(stores: Stores, user: UserRef, text: str, at: datetime) -> tuple[Note, bool]:
    """Add an agent's note to a user's record. Returns the note that holds the text, and whether it is new."""
    note = agent_note(redact_secrets(printable(check_text(text, "text", MAX_NOTE_LENGTH)).strip()), at)
    tags = rival_tags(note)
    shared = (
        (await stores.users.resident(user.shared.key, lambda _: tags)).notes().notes if user.agent else ()
    )
    held = note

    def decide(doc: UserDoc) -> UserChanges | None:
        nonlocal held
        record = doc.notes()
        # Looked for at each try, so that of two calls at once the loser finds the winner's note.
        if known := repeated((*shared, *record.notes), note):
            held = known
            return None
        return {**record_fields(remembering(record, note)), **user_fields(user)}

    await stores.users.edit_some(user.key, decide, lambda _: tags)
    if held is not note:
        held = await _said_again(stores, user, held, at)
    await spread_notes(stores, user)  # also for a repeat, which may be the retry of a call that failed here
    return held, held.id == note.id


async def _said_again(stores: Stores, target: Caller | UserRef, note: Note, at: datetime) -> Note:
    """Where notes expire, adding one again starts its time anew."""
    namespace = target.ref.namespace if isinstance(target, Caller) else target.namespace
    if not (await stores.namespaces.get(namespace)).max_age:
        return note
    renewed = note.model_copy(update={"at": max(at, note.at)})

    def decide(doc: Versioned) -> RecordChanges | None:
        record = doc.notes()
        notes = tuple(renewed if each == note else each for each in record.notes)
        return record_fields(record.model_copy(update={"notes": notes})) if note in record.notes else None

    await _edit_record(stores, target, decide, [note.id])
    return renewed


async def profile(stores: Stores, user: UserRef) -> dict[str, str]:
    record = (await stores.users.resident(user.shared.key, lambda _: [ANY_KEY])).notes()
    if user.agent:
        tags = [ANY_KEY, *(note.id for note in record.notes if note.key)]
        record = joined(record, (await stores.users.resident(user.key, lambda _: tags)).notes())
    held = holders(record.notes)
    return {key: held[key].text for key in sorted(held)}


async def keep_removed(stores: Stores, target: Caller | UserRef, removed: Mapping[str, datetime]) -> None:
    """Add to what a record keeps away: the `removed` of an exported record."""

    def decide(doc: Versioned) -> RecordChanges:
        record = doc.notes()
        return record_fields(record.model_copy(update={"removed": {**removed, **record.removed}}))

    await _edit_record(stores, target, decide)
    if isinstance(target, UserRef):
        await stores.user_stamps.announce_to_searches(target.shared.key)


async def _edit_record(
    stores: Stores,
    target: Caller | UserRef,
    decide: Callable[[Versioned], RecordChanges | None],
    tags: Collection[str] = (),
) -> None:
    if isinstance(target, Caller):
        await edit_session(stores, target, decide)
        return
    names = user_fields(target)

    def named(doc: UserDoc) -> UserChanges | None:
        return {**changes, **names} if (changes := decide(doc)) else None

    await stores.users.edit_some(target.key, named, lambda _: tags)
