"""The `users` collection: a document for each user, with the notes that their sessions share."""

from pymongo import IndexModel

from memory_store.storage.mongo.connection import Connection
from memory_store.storage.mongo.documents import UserDoc
from memory_store.storage.mongo.versioned import VersionedCollection


class Users(VersionedCollection[UserDoc]):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection.collection("users", IndexModel("chore_at", sparse=True)), UserDoc)
