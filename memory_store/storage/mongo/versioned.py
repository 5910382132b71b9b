"""What the collections of sessions and of users have in common."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from pymongo import IndexModel, ReturnDocument
from pymongo.errors import DuplicateKeyError

from memory_store.errors import Damaged
from memory_store.storage import versions
from memory_store.storage.migrations.documents import DocumentMigrator
from memory_store.storage.mongo.changes import RecordChanges, SessionChanges, UserChanges
from memory_store.storage.mongo.connection import TOUCH, Collection, Document, guarded, now, stored_name
from memory_store.storage.mongo.documents import SessionDoc, Versioned
from memory_store.storage.races import Race, a_few_at_once

Doc = TypeVar("Doc", bound=Versioned)
Changes = TypeVar("Changes", SessionChanges, UserChanges)

_RISING = ("last_seq", "active")
"""Fields that archiving raises without a new revision."""
BY_AGE = IndexModel([("namespace", 1), ("oldest", 1)])
_INDEX_PAGE = 1000
DATE_LAG = timedelta(seconds=3)
"""How long after the time that it carries a write may become visible."""


class VersionedCollection(Generic[Doc, Changes]):
    def __init__(self, collection: Collection, kind: type[Doc], migrator: DocumentMigrator) -> None:
        self._collection = collection
        self._kind = kind
        self.migrator = migrator

    async def _migrated(
        self, fetch: Callable[[], Awaitable[list[Document]]], salvage: bool
    ) -> list[Document]:
        """What `fetch` finds, once those of an older format have been migrated. Every read goes through here.

        Only the fetch is bounded in time, since migrating a long session may take longer than a call may.
        """

        async def migrate(key: str) -> None:
            with suppress(*([Damaged] if salvage else [])):
                await self.migrator.migrate(key)

        tried: set[str] = set()
        while True:
            found = await guarded(fetch)()
            older = {each["_id"] for each in found if versions.is_older(each.get("format", 1))} - tried
            if not older:
                return found
            await a_few_at_once(older, migrate)
            tried |= older

    async def get(self, key: str, *, history: bool = False, salvage: bool = False) -> Doc:
        """The document, or a blank one. Ask for `history` before writing its record back.

        `salvage` reads what it can of a damaged document, for deleting it.
        """

        async def fetch() -> list[Document]:
            found = await self._collection.find_one({"_id": key}, None if history else {"history": False})
            return [found] if found else []

        found = next(iter(await self._migrated(fetch, salvage)), None)
        return self._salvaged(key, found) if salvage else self._kind.read(key, found)

    def _salvaged(self, key: str, found: Document | None) -> Doc:
        if found and isinstance(found.get("format"), int):
            self._kind.kind.check(found["format"])
        return self._kind.read(key, found, salvage=True)

    async def save(self, seen: Doc, changes: Changes | RecordChanges) -> Doc | None:
        """Apply the changes and return the result, or None if the document is no longer the one seen."""
        return await self._update(seen, *compare_and_set(seen, changes))

    @guarded
    async def _update(self, seen: Doc, query: Document, update: Document) -> Doc | None:
        try:
            saved = await self._collection.find_one_and_update(
                query, update, upsert=not seen.stored, return_document=ReturnDocument.AFTER
            )
        except DuplicateKeyError:
            return None
        return None if saved is None else self._kind.read(seen.key, saved)

    async def edit(
        self,
        key: str,
        decide: Callable[[Doc], Changes | RecordChanges | None],
        *,
        heavy: bool = False,
        salvage: bool = False,
    ) -> Doc:
        """Read, decide and save, again after each lost race. Deciding on None leaves the document alone.

        A `heavy` decision is made in a thread.
        """
        with Race(self, key) as race:
            while True:
                seen = await self.get(key, history=True, salvage=salvage)
                changes = await asyncio.to_thread(decide, seen) if heavy else decide(seen)
                saved = seen if changes is None else await self.save(seen, changes)
                if saved is not None:
                    return saved
                await race.lost()

    @guarded
    async def of_namespace(self, namespace: str, limit: int, but: Iterable[str] = ()) -> list[str]:
        return await self._keys({"namespace": namespace, "_id": {"$nin": list(but)}}, limit)

    @guarded
    async def newer(self, keys: Sequence[str]) -> dict[str, str]:
        """The ids of those documents that have a newer format than this release reads, by key."""
        query = {"_id": {"$in": list(keys)}, "format": {"$gt": versions.FORMAT}}
        found = await self._collection.find(query, ["id"]).to_list(None)
        return {each["_id"]: str(each.get("id") or each["_id"]) for each in found}

    @guarded
    async def with_chores(self, limit: int) -> list[str]:
        return await self._keys({"chore_at": {"$lte": now()}}, limit)

    @guarded
    async def aged(self, cutoffs: Mapping[str, int], limit: int) -> list[tuple[str, str]]:
        """The keys and namespaces of documents that may hold something from before their namespace's time."""
        clauses = [{"namespace": name, "oldest": {"$not": {"$gt": at}}} for name, at in cutoffs.items()]
        query = {"$or": clauses, "format": {"$not": {"$gt": versions.FORMAT}}}
        cursor = self._collection.find(query, ["namespace"], limit=limit, batch_size=limit + 1)
        return [(found["_id"], found["namespace"]) for found in await cursor.to_list(None)]

    @guarded
    async def look_again(self, key: str, oldest: int, revision: int | None = None) -> None:
        """Set `oldest`, if the document still has this revision. It gets no new one."""
        query = {"_id": key} if revision is None else {"_id": key, "revision": revision}
        await self._collection.update_one(query, {"$set": {"oldest": oldest}})

    async def _keys(self, query: Document, limit: int = 0) -> list[str]:
        return [
            found["_id"] for found in await self._collection.find(query, ["_id"]).limit(limit).to_list(None)
        ]

    async def _distinct(self, field: str, namespace: str, after: str, count: int) -> list[str]:
        """The next values of a field in a namespace, in order. It reads only an index on the two."""
        values: dict[str, None] = {}
        while len(values) < count:
            query = {"namespace": namespace, field: {"$gt": after}}
            cursor = self._collection.find(query, {field: True, "_id": False}, sort=[(field, 1)])
            found = await cursor.limit(_INDEX_PAGE).batch_size(_INDEX_PAGE).to_list(None)
            values |= dict.fromkeys(document[field] for document in found)
            if len(found) < _INDEX_PAGE:
                break
            after = found[-1][field]
        return list(values)[:count]

    async def _read(
        self, query: Document, fields: Sequence[str], *, salvage: bool = True, **options: Any
    ) -> list[Doc]:
        """Some fields of many documents. With `salvage`, one that can't be read doesn't fail the others."""
        names = [*map(stored_name, fields), "format"]
        found = await self._migrated(
            lambda: self._collection.find(query, names, **options).to_list(None), salvage
        )
        return [self._kind.read(document["_id"], document, salvage=salvage) for document in found]

    async def changed_since(
        self, moment: datetime, after_key: str, fields: Sequence[str], limit: int
    ) -> tuple[list[Doc], datetime]:
        """A page of the documents changed since a time, and the time of its last one."""
        query = {"$or": [{"changed": moment, "_id": {"$gt": after_key}}, {"changed": {"$gt": moment}}]}
        names, order = [*map(stored_name, fields), "format", "changed"], [("changed", 1), ("_id", 1)]
        found = await self._migrated(
            lambda: self._collection.find(query, names, sort=order, limit=limit).to_list(None), salvage=True
        )
        docs = [self._kind.read(each["_id"], each, salvage=True) for each in found]
        return docs, found[-1]["changed"] if found else moment


def compare_and_set(seen: Versioned, changes: Mapping[str, object]) -> tuple[Document, Document]:
    """The query and the update that apply the changes, unless the document has changed since it was seen."""
    rising = {name: changes[name] for name in _RISING if changes.get(name)}
    others = {name: value for name, value in changes.items() if name not in rising}
    query: Document = {"_id": seen.key, "revision": seen.revision}
    if "last_seq" in rising and isinstance(seen, SessionDoc):
        query["last_seq"] = counter(seen.last_seq)  # whoever raises it counts those messages as used
    update = {**assign(others | {"format": versions.FORMAT}), "$inc": {"revision": 1}, **TOUCH}
    return query, update | ({"$max": rising} if rising else {})


def counter(value: object) -> object:
    """A query for a counter, which is missing until it first rises."""
    return value or {"$in": [0, None]}


def assign(changes: Mapping[str, object]) -> Document:
    """The update operators for these changes."""
    update = {
        "$set": {stored_name(name): value for name, value in changes.items() if value is not None},
        "$unset": {stored_name(name): "" for name, value in changes.items() if value is None},
    }
    return {operator: values for operator, values in update.items() if values}
