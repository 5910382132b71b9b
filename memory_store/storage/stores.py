"""Both stores, as the client and the workers use them."""

import asyncio

from memory_store.storage.migrations.documents import DocumentMigrator
from memory_store.storage.migrations.step import Database
from memory_store.storage.mongo import connection as mongo_connection
from memory_store.storage.mongo.mentions import Mentions
from memory_store.storage.mongo.messages import Messages
from memory_store.storage.mongo.namespaces import Namespaces
from memory_store.storage.mongo.note_sources import NoteSources
from memory_store.storage.mongo.refused import Refused
from memory_store.storage.mongo.segments import Segments
from memory_store.storage.mongo.sessions import Sessions as StoredSessions
from memory_store.storage.mongo.synced import Synced
from memory_store.storage.mongo.usage import Usage
from memory_store.storage.mongo.users import Users
from memory_store.storage.receipts import Receipts
from memory_store.storage.redis import connection as redis_connection
from memory_store.storage.redis.quotas import Quotas
from memory_store.storage.redis.sessions import Sessions as LiveSessions
from memory_store.storage.redis.users import Users as LiveUsers
from memory_store.storage.redis.work import Work


class Stores:
    def __init__(self, redis: str | redis_connection.Client, mongo: "str | mongo_connection.Client") -> None:
        self.redis = redis_connection.Connection(redis)
        self.live = LiveSessions(self.redis)
        self.user_stamps = LiveUsers(self.redis)
        self.work = Work(self.redis)
        self.quotas = Quotas(self.redis)
        self.receipts = Receipts()

        self.mongo = mongo_connection.Connection(mongo)
        database = Database(self.mongo, self.work)
        self.sessions = StoredSessions(self.mongo, DocumentMigrator(database, "sessions"))
        self.messages = Messages(self.mongo)
        self.mentions = Mentions(self.mongo)
        self.segments = Segments(self.mongo)
        self.users = Users(self.mongo, DocumentMigrator(database, "users"))
        self.note_sources = NoteSources(self.mongo)
        self.refused = Refused(self.mongo)
        self.synced = Synced(self.mongo)
        self.namespaces = Namespaces(self.mongo)
        self.usage = Usage(self.mongo)

    async def close(self) -> None:
        """Close the connections that were made from URLs."""
        await asyncio.to_thread(self.mongo.close)  # it waits for a server that hangs
        await self.redis.close()
