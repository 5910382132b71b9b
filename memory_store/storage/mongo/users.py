"""The `users` collection: a document for each user, with the notes that their sessions share."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import cast

from pymongo import IndexModel

from memory_store.errors import Damaged
from memory_store.notes import pages
from memory_store.notes.record import Record
from memory_store.storage import versions
from memory_store.storage.migrations.documents import DocumentMigrator
from memory_store.storage.mongo.changes import RecordChanges, UserChanges, record_fields
from memory_store.storage.mongo.connection import Connection, Document, guarded
from memory_store.storage.mongo.documents import PageRef, UserDoc
from memory_store.storage.mongo.note_pages import NotePages, new_page
from memory_store.storage.mongo.versioned import BY_AGE, VersionedCollection
from memory_store.storage.races import Race

Tags = Callable[[Record], Collection[str]]
"""Gives the tags of the pages that are needed, by the notes that are loaded so far: see `pages.tags_of`."""
_HAS_REMOVALS = {"removed_at": {"$gt": 0}}


class Users(VersionedCollection[UserDoc, UserChanges]):
    """`get` with `history`, and `edit`, load all of a user's notes. `resident` and `edit_some` load only the
    pages that are asked for, and so cost the same for any user. Saving a record changes only what was loaded.
    """

    def __init__(self, connection: Connection, migrator: DocumentMigrator) -> None:
        indexes = (
            IndexModel("chore_at", sparse=True),
            IndexModel("user", sparse=True),
            IndexModel("changed", partialFilterExpression=_HAS_REMOVALS),
            IndexModel([("namespace", 1), ("id", 1)]),
            BY_AGE,
        )
        super().__init__(connection.collection("users", *indexes), UserDoc, migrator)
        self.pages = NotePages(connection)

    async def get(self, key: str, *, history: bool = False, salvage: bool = False) -> UserDoc:
        """Without `history`, the document has only the current notes that are in no page."""
        doc = await super().get(key, history=history, salvage=salvage)
        while history and doc.pages:
            with suppress(*[Damaged] * salvage):
                doc.loaded = await self.pages.read(doc)
            if len(doc.loaded) == len(doc.pages):
                break
            latest = await super().get(key, history=True, salvage=salvage)
            if latest.pages != doc.pages:
                doc = latest
            elif salvage:
                break
            else:
                raise Damaged(f"{versions.USER.name} is damaged: a page of its notes is missing")
        return doc

    async def resident(self, key: str, tags: Tags | None = None) -> UserDoc:
        """The document with its ended notes, and with the pages that have these tags."""
        while True:
            doc, asked = await super().get(key, history=True), set[str]()
            while doc.pages and tags and (wanted := set(tags(doc.notes())) - asked):
                doc.loaded |= await self.pages.read(doc, wanted)
                asked |= wanted
            # A page that was replaced meanwhile would be missing.
            if not asked or (await self._read({"_id": key}, ["pages"]))[0].pages == doc.pages:
                return doc

    async def edit_some(
        self, key: str, decide: Callable[[UserDoc], UserChanges | None], tags: Tags | None = None
    ) -> UserDoc:
        """`edit` on the `resident` notes. With `tags`, the decision is made in a thread."""
        with Race(self, key) as race:
            while True:
                seen = await self.resident(key, tags)
                if tags and _lacks_core(seen):
                    seen = await self.get(key, history=True)
                changes = await asyncio.to_thread(decide, seen) if tags else decide(seen)
                saved = seen if changes is None else await self.save(seen, changes)
                if saved is not None:
                    return saved
                await race.lost()

    async def save(self, seen: UserDoc, changes: UserChanges | RecordChanges) -> UserDoc | None:
        if "record" not in changes:
            return await super().save(seen, changes)
        paged, new = await asyncio.to_thread(_paged, seen, cast(UserChanges, changes))
        if new:
            await self.pages.insert(new)
        saved = await super().save(seen, paged)
        if new or "pages" in paged:
            await self.pages.remove_unlisted(saved or await super().get(seen.key))
        return saved

    @guarded
    async def of_agents(self, user: str) -> list[str]:
        """Keys of the records that agents have of a user."""
        return await self._keys({"user": user})

    async def removals_since(self, moment: datetime) -> list[UserDoc]:
        """The `removed_at` of the records that have one, and have changed since then by MongoDB's clock."""
        return await self._read({"changed": {"$gte": moment}, **_HAS_REMOVALS}, ("user", "removed_at"))

    async def removals_of(self, users: Sequence[str]) -> list[UserDoc]:
        """The same for all records of the users with these keys."""
        query = {"$or": [{"_id": {"$in": list(users)}}, {"user": {"$in": list(users)}}]}
        return [doc for doc in await self._read(query, ("user", "removed_at")) if doc.removed_at]

    @guarded
    async def ids(self, namespace: str, after: str, count: int) -> list[str]:
        return await self._distinct("id", namespace, after, count)

    async def records(self, namespace: str, ids: Sequence[str]) -> list[UserDoc]:
        """These users' records, the shared ones and those of every agent, with only their notes."""
        query = {"namespace": namespace, "id": {"$in": list(ids)}}
        return await self._read(query, ("id", "record", "history", "pages"))


def _lacks_core(doc: UserDoc) -> bool:
    """Whether so many of the weightiest notes have gone that others should come back from the pages."""
    return any(page.current for page in doc.pages) and len(doc.notes().notes) < pages.RESIDENT * 3 // 4


def _paged(seen: UserDoc, changes: UserChanges) -> tuple[UserChanges, list[Document]]:
    """The changes, less the notes that belong in pages, and the pages to write first."""
    if changes["record"] is None:
        return {**changes, "pages": None}, []
    record = replace(seen, record=changes["record"], history=changes["history"] or "[]", loaded={}).notes()
    division = pages.divide(record, seen.loaded)
    if division.record is record:
        return changes, []
    namespace = changes.get("namespace") or seen.namespace
    listed: list[PageRef] = []
    new = []
    for page in (*(division.rewritten.get(each.id, each) for each in seen.pages), *division.added):
        if isinstance(page, PageRef):
            listed.append(page)
        elif page:
            ref, document = new_page(seen, namespace, page)
            listed.append(ref)
            new.append(document)
    while sum(page.notes for page in listed) > pages.MOST_NOTES:
        del listed[0]
    changes = {**changes, **record_fields(division.record)}
    return (changes if listed == seen.pages else {**changes, "pages": listed}), new
