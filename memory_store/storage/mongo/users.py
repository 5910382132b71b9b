"""The `users` collection: a document for each user, with the notes that their sessions share."""

from collections.abc import Sequence

from pymongo import IndexModel

from memory_store.storage.migrations.documents import DocumentMigrator
from memory_store.storage.mongo.changes import UserChanges
from memory_store.storage.mongo.connection import Connection, guarded
from memory_store.storage.mongo.documents import UserDoc
from memory_store.storage.mongo.versioned import VersionedCollection


class Users(VersionedCollection[UserDoc, UserChanges]):
    def __init__(self, connection: Connection, migrator: DocumentMigrator) -> None:
        indexes = (
            IndexModel("chore_at", sparse=True),
            IndexModel("user", sparse=True),
            IndexModel([("namespace", 1), ("id", 1)]),
        )
        super().__init__(connection.collection("users", *indexes), UserDoc, migrator)

    @guarded
    async def of_agents(self, user: str) -> list[str]:
        """Keys of the records that agents have of a user."""
        return await self._keys({"user": user})

    @guarded
    async def ids(self, namespace: str, after: str, count: int) -> list[str]:
        return await self._distinct("id", namespace, after, count)

    async def records(self, namespace: str, ids: Sequence[str]) -> list[UserDoc]:
        """These users' records, the shared ones and those of every agent, with only their notes."""
        query = {"namespace": namespace, "id": {"$in": list(ids)}}
        return await self._read(query, ("id", "record", "history"))
