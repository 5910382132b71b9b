"""Bringing back, from an export, the notes of a user that no reading of their messages would write again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from memory_store.codec import printable
from memory_store.errors import InvalidInput
from memory_store.language.secrets import redact_secrets
from memory_store.names import UserRef
from memory_store.notes.blocklist import Blocklist
from memory_store.notes.erase import holding
from memory_store.notes.keys import MAX_KEY_LENGTH, holders
from memory_store.notes.record import Note, Record
from memory_store.storage.mongo.changes import UserChanges, record_fields, user_fields
from memory_store.storage.mongo.documents import UserDoc
from memory_store.storage.stores import Stores
from memory_store.user_memory.catch_up import spread_notes
from memory_store.user_memory.edit import MAX_ADDED_NOTES, MAX_NOTE_LENGTH

_FIELDS = (
    "id",
    "section",
    "text",
    "key",
    "at",
    "until",
    "origin",
    "status",
    "replaced_by",
    "weight",
    "by_agent",
)


def restorable(exported: Iterable[Mapping[str, Any]]) -> list[Note]:
    """Those that people and agents added, current or ended, if they are as an export writes them."""
    notes = []
    for given in (each for each in exported if each.get("origin") == "person" or each.get("by_agent")):
        with suppress(ValidationError):
            note = Note.model_validate({name: given[name] for name in _FIELDS if name in given})
            is_short = len(note.text) <= MAX_NOTE_LENGTH and len(note.key or "") <= MAX_KEY_LENGTH
            if is_short and note.id.isascii() and note.id.isalnum() and note.at.tzinfo:
                notes.append(note)
    return notes


async def restore_notes(
    stores: Stores, user: UserRef, notes: Sequence[Note], redact: Callable[[str], str]
) -> None:
    """They keep their ids and their dates, so doing this again adds nothing."""
    notes = [note.model_copy(update={"text": redact_secrets(printable(redact(note.text)))}) for note in notes]

    def decide(doc: UserDoc) -> UserChanges | None:
        before = doc.notes()
        after = _with_notes(before, notes)
        if sum(note.origin == "person" for note in after.notes) > MAX_ADDED_NOTES:
            raise InvalidInput(f"a record takes {MAX_ADDED_NOTES} added notes: remove some first")
        return None if after == before else {**record_fields(after), **user_fields(user), "oldest": None}

    await stores.users.edit(user.key, decide, heavy=True)
    await spread_notes(stores, user)


def _with_notes(record: Record, notes: Sequence[Note]) -> Record:
    ids, current = {note.id for note in record.all_notes}, {(n.section, n.text, n.key) for n in record.notes}
    subjects, hidden, new = Blocklist.of(record).subjects, dict(record.hidden), []
    for note in notes:
        guesses = [subject.guess for subject in subjects if subject.covers(note)]
        is_known = note.id in ids or (
            note.status == "current" and (note.section, note.text, note.key) in current
        )
        if is_known or record.blocks(note) or not all(guesses):
            continue
        new.append(note)
        if guesses:
            hidden[guesses[0]] = (*hidden.get(guesses[0], ()), note)
    record = holding(record.model_copy(update={"hidden": hidden}), [*record.all_notes, *new])
    held = holders(record.notes)
    overruled = {
        note.id: note.model_copy(update={"status": "replaced", "replaced_by": heir.id, "until": heir.at})
        for note in record.notes
        if note.key and (heir := held[note.key]) is not note
    }
    return holding(record, [overruled.get(note.id, note) for note in record.all_notes])
