"""The `users` collection: a document for each user, with the notes that their sessions share."""

from pymongo import IndexModel

from memory_store.storage.mongo.connection import Connection, guarded
from memory_store.storage.mongo.documents import UserDoc
from memory_store.storage.mongo.versioned import VersionedCollection


class Users(VersionedCollection[UserDoc]):
    def __init__(self, connection: Connection) -> None:
        indexes = IndexModel("chore_at", sparse=True), IndexModel("user", sparse=True)
        super().__init__(connection.collection("users", *indexes), UserDoc)

    @guarded
    async def of_agents(self, user: str) -> list[str]:
        """Keys of the records that agents have of a user."""
        return await self._keys({"user": user})
