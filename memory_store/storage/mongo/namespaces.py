"""The `namespaces` collection: a document for each namespace that has a setting of its own."""

from collections.abc import Mapping
from typing import Literal

import msgspec
from pymongo import IndexModel
from pymongo.errors import DuplicateKeyError

from memory_store.codec import hash_id
from memory_store.errors import Damaged
from memory_store.storage import versions
from memory_store.storage.mongo.connection import Connection, Document, guarded
from memory_store.storage.mongo.versioned import assign


class NamespaceDoc(msgspec.Struct, frozen=True):
    max_age: int | None = None
    """In microseconds."""
    max_bytes: int | None = None
    profile_keys: str | None = None
    """JSON text, since a key may hold any character."""


class Namespaces:
    """A namespace is given as JSON text."""

    def __init__(self, connection: Connection) -> None:
        indexes = (IndexModel(limit, sparse=True) for limit in ("max_age", "max_bytes"))
        self._collection = connection.collection("namespaces", *indexes)

    @guarded
    async def get(self, namespace: str) -> NamespaceDoc:
        if (found := await self._collection.find_one(_named(namespace))) is None:
            return NamespaceDoc()
        versions.NAMESPACE.check(found.get("format"))
        try:
            return msgspec.convert(found, NamespaceDoc)
        except msgspec.ValidationError:
            raise Damaged(f"{versions.NAMESPACE.name} is damaged: a setting has the wrong type") from None

    @guarded
    async def change(self, namespace: str, changes: Mapping[str, object], *, may_raise: bool = True) -> bool:
        """Set these fields, or with None remove them.

        Without `may_raise`, nothing changes if that would raise or lift `max_bytes`, and the result is False.
        """
        query = _named(namespace) | {"format": {"$not": {"$gt": versions.FORMAT}}}
        if "max_bytes" in changes and not may_raise:
            limit = changes["max_bytes"]
            query["max_bytes"] = {"$exists": False} if limit is None else {"$not": {"$lt": limit}}
        update = assign({**changes, "format": versions.FORMAT, "namespace": namespace})
        try:
            await self._collection.update_one(query, update, upsert=True)
        except DuplicateKeyError:  # the document doesn't match, or another call has just made it
            if not (await self._collection.update_one(query, update)).matched_count:
                await self.get(namespace)  # it raises if the cause is a newer format
                return False
        has_none = {name: {"$exists": False} for name in NamespaceDoc.__struct_fields__}
        await self._collection.delete_one(_named(namespace) | has_none | {"format": versions.FORMAT})
        return True

    @guarded
    async def limits(self, name: Literal["max_age", "max_bytes"]) -> dict[str, int]:
        """This limit of each namespace that has it."""
        query = {name: {"$gt": 0}, "namespace": {"$type": "string"}}
        found = await self._collection.find(query, ["namespace", name], batch_size=10_000).to_list(None)
        return {each["namespace"]: int(each[name]) for each in found}


def _named(namespace: str) -> Document:
    return {"_id": hash_id("namespace", namespace)}
