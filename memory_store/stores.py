"""Both stores, as the client and the workers use them."""

import asyncio

from redis.asyncio import Redis

from memory_store.mongo_store import connection as mongo_connection
from memory_store.mongo_store.messages import Messages
from memory_store.mongo_store.refused import Refused
from memory_store.mongo_store.segments import Segments
from memory_store.mongo_store.sessions import Sessions as StoredSessions
from memory_store.mongo_store.users import Users
from memory_store.redis_store import connection as redis_connection
from memory_store.redis_store.fleet import Fleet
from memory_store.redis_store.sessions import Sessions as LiveSessions
from memory_store.redis_store.work import Work


class Stores:
    def __init__(self, redis: "str | Redis", mongo: "str | mongo_connection.Client") -> None:
        self.redis = redis_connection.Connection(redis)
        self.live = LiveSessions(self.redis)
        self.work = Work(self.redis)
        self.fleet = Fleet(self.redis)

        self.mongo = mongo_connection.Connection(mongo)
        self.sessions = StoredSessions(self.mongo)
        self.messages = Messages(self.mongo)
        self.segments = Segments(self.mongo)
        self.users = Users(self.mongo)
        self.refused = Refused(self.mongo)

    async def close(self) -> None:
        """Close the connections that were made from URLs."""
        await asyncio.to_thread(self.mongo.close)  # it waits for a server that hangs
        await self.redis.close()
