"""The `note_pages` collection: the notes of a user that their document has no room for.

A page never changes, and counts only while the user's document lists it. A change writes new pages, saves the
document by compare-and-set, and then removes the old ones. So the document alone decides what a record holds,
and a late writer can't bring an erased note back.
"""

import os
import struct
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pydantic import ValidationError
from pymongo import IndexModel

from memory_store.codec import dumps, loads
from memory_store.errors import Damaged
from memory_store.notes.pages import tags_of, terms_of_note
from memory_store.notes.record import Note
from memory_store.storage import versions
from memory_store.storage.mongo.connection import Connection, Document, guarded
from memory_store.storage.mongo.documents import PageRef, UserDoc
from memory_store.storage.mongo.segments import ANALYSIS


class NoteTerms(NamedTuple):
    """What a search needs of some notes. It holds no text."""

    ids: list[str]
    heirs: list[str]
    """For each note, the id of the one that replaced it, if any."""
    counts: list[int]
    terms: bytes
    """The hashed terms of each note in turn, as 32-bit numbers, little-endian."""

    @classmethod
    def of(cls, notes: Sequence[Note]) -> "NoteTerms":
        from memory_store.language.terms import hashes  # a plain context loads no stemmer

        # A note that was only said again is neither current nor past: its heir says the same.
        each = [
            hashes(terms_of_note(note)) if note.until or note.status != "replaced" else [] for note in notes
        ]
        terms = [term for some in each for term in some]
        heirs = [note.replaced_by or "" for note in notes]
        return cls(
            [note.id for note in notes], heirs, [*map(len, each)], struct.pack(f"<{len(terms)}I", *terms)
        )


def new_page(seen: UserDoc, namespace: str, notes: Sequence[Note]) -> tuple[PageRef, Document]:
    """A page for the revision of the document that follows `seen`."""
    ref = PageRef(os.urandom(12).hex(), len(notes), sum(note.status == "current" for note in notes))
    return ref, {
        "_id": ref.id,
        "format": versions.FORMAT,
        "record": seen.key,
        "revision": seen.revision + 1,
        "tags": sorted({tag for note in notes for tag in tags_of(note, namespace)}),
        "notes": {note.id: dumps(note.model_dump(exclude_defaults=True)) for note in notes},
        "analysis": ANALYSIS,
        **NoteTerms.of(notes)._asdict(),
    }


class NotePages:
    def __init__(self, connection: Connection) -> None:
        self._collection = connection.collection("note_pages", IndexModel([("record", 1), ("tags", 1)]))

    @guarded
    async def insert(self, pages: Sequence[Document]) -> None:
        await self._collection.insert_many(pages)

    @guarded
    async def read(self, doc: UserDoc, tags: Collection[str] | None = None) -> dict[str, list[Note]]:
        """The pages that the document has not loaded yet, or only those with any of these tags."""
        wanted = {page.id for page in doc.pages} - doc.loaded.keys()
        query = (
            {"_id": {"$in": list(wanted)}} if tags is None else {"record": doc.key, "tags": {"$in": [*tags]}}
        )
        found = await self._collection.find(query, ["notes"], batch_size=len(wanted) + 1).to_list(None)
        return {page["_id"]: _notes_in(page) for page in found if page["_id"] in wanted}

    @guarded
    async def notes(self, page_ids: Collection[str], ids: Collection[str]) -> list[Note]:
        """Single notes of these pages, as far as the pages still exist."""
        query, fields = {"_id": {"$in": list(page_ids)}}, [f"notes.{name}" for name in ids]
        return [
            note
            for page in await self._collection.find(query, fields).to_list(None)
            for note in _notes_in(page)
        ]

    @guarded
    async def terms(self, page_ids: Sequence[str]) -> dict[str, NoteTerms]:
        """By page. Terms that another release made are made again."""
        query, size = {"_id": {"$in": list(page_ids)}}, len(page_ids) + 1
        cursor = self._collection.find(query | {"analysis": ANALYSIS}, NoteTerms._fields, batch_size=size)
        found = {page.pop("_id"): NoteTerms(**page) for page in await cursor.to_list(None)}
        if len(found) < len(page_ids):
            others = await self._collection.find(query | {"analysis": {"$ne": ANALYSIS}}, ["notes"]).to_list(
                None
            )
            found |= {page["_id"]: NoteTerms.of(_notes_in(page)) for page in others}
        return found

    @guarded
    async def remove_unlisted(self, doc: UserDoc) -> None:
        """Remove the pages that this revision doesn't list. Those for a later one may yet be listed."""
        listed = [page.id for page in doc.pages]
        await self._collection.delete_many(
            {"record": doc.key, "revision": {"$lte": doc.revision}, "_id": {"$nin": listed}}
        )


def _notes_in(page: Document) -> list[Note]:
    try:
        return [Note.model_validate(loads(text)) for text in page["notes"].values()]
    except (ValidationError, LookupError, TypeError, AttributeError):
        raise Damaged(f"{versions.USER.name} is damaged: a page of its notes is not readable") from None
