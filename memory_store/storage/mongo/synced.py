"""The `synced` collection: a document for each session whose app resends its conversation.

It holds short hashes of messages, and no text. It outlives the session, because the app may still send
the deleted conversation again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pymongo import IndexModel

from memory_store.messages.trace import Trace
from memory_store.storage import versions
from memory_store.storage.mongo.connection import Connection, Document, guarded, now

MOST_ERASED = 1000
"""How many of a session's erased messages are remembered. Earlier ones are known by standing before them."""
_MOST_CLUES = 50
_MOST_CHATS = 8


class Erased(NamedTuple):
    generation: int
    seq: int
    trace: Trace


class Synced:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._collection = connection.collection("synced", IndexModel("clues", sparse=True))

    @guarded
    async def enroll(self, key: str) -> None:
        await self._collection.update_one({"_id": key}, _new({}), upsert=True)

    @guarded
    async def among(self, keys: Sequence[str]) -> list[str]:
        found = await self._collection.find({"_id": {"$in": list(keys)}}, ["_id"]).to_list(None)
        return [document["_id"] for document in found]

    @guarded
    async def erased(self, key: str) -> list[Erased] | None:
        """In the order in which they were stored. None if the session is not enrolled."""
        if (found := await self._collection.find_one({"_id": key})) is None:
            return None
        versions.SESSION.check(found.get("format"))
        rows = found.get("erased", ())
        return sorted({Erased(generation, seq, Trace(*trace)) for generation, seq, *trace in rows})

    @guarded
    async def add_erased(self, key: str, messages: Sequence[Erased]) -> None:
        rows = [[generation, seq, *trace] for generation, seq, trace in sorted(messages)]
        push = {"erased": {"$each": rows, "$slice": -MOST_ERASED}}
        await self._collection.update_one({"_id": key}, {"$push": push})

    @guarded
    async def add_clue(self, key: str, chat: str, clue: int) -> None:
        """Have `chats` find the session, whose id the gateway has made up, by this hash."""
        update = {
            "$set": {"chat": chat, "used": now()},
            "$push": {"clues": {"$each": [clue], "$slice": -_MOST_CLUES}},
        }
        await self._collection.update_one({"_id": key}, _new(update), upsert=True)

    @guarded
    async def chats(self, clues: Sequence[int]) -> list[str]:
        """Ids of the sessions that have any of the clues, the last used first."""
        await self._connection.prepare()
        query = {"clues": {"$in": list(clues)}}
        cursor = self._collection.find(query, ["chat"], sort=[("used", -1)], limit=_MOST_CHATS)
        return [document["chat"] for document in await cursor.to_list(None)]


def _new(update: Document) -> Document:
    return update | {"$setOnInsert": {"format": versions.FORMAT}}
