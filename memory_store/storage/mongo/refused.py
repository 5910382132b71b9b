"""The `refused` collection: appends that turned out to name another user than the session's owner.

Redis can't know the owner of a session that has expired, so it acknowledges such an append. Its
messages are kept here, and never shown in the session.
"""

from collections.abc import Sequence

from pymongo import IndexModel, ReplaceOne

from memory_store.messages.stored import StoredMessage, dated
from memory_store.storage import versions
from memory_store.storage.mongo.connection import Connection, guarded

_FIELDS = ("id", "kind", "tokens", "json", "received", "at", "metadata", "importance")


class Refused:
    def __init__(self, connection: Connection) -> None:
        self._collection = connection.collection("refused", IndexModel("session"), IndexModel("user"))

    @guarded
    async def add(self, session: str, session_id: str, user: str, rows: Sequence[StoredMessage]) -> None:
        where = {
            "format": versions.FORMAT,
            "session": session,
            "session_id": session_id,
            "user": user,
        }
        writes = [
            ReplaceOne({"_id": session + row.id}, where | {f: getattr(row, f) for f in _FIELDS}, upsert=True)
            for row in rows
        ]
        await self._collection.bulk_write(writes)

    @guarded
    async def count(self, session: str) -> int:
        return await self._collection.count_documents({"session": session})

    @guarded
    async def among(self, session: str, ids: Sequence[str]) -> set[str]:
        """Those of the session's message ids that were refused."""
        query = {"_id": {"$in": [session + name for name in ids]}}
        return {found["id"] for found in await self._collection.find(query, ["id"]).to_list(None)}

    @guarded
    async def of_user(self, user: str) -> list[tuple[str, StoredMessage]]:
        """Each message, with the id of the session that it was meant for as JSON text."""
        found = await self._collection.find({"user": user}, sort=[("received", 1), ("id", 1)]).to_list(None)
        return [(d["session_id"], StoredMessage(seq=0, **{name: d[name] for name in _FIELDS})) for d in found]

    @guarded
    async def remove(self, field: str, keys: Sequence[str]) -> None:
        """Remove those of each "session" or of each "user"."""
        if keys:
            await self._collection.delete_many({field: {"$in": list(keys)}})

    @guarded
    async def remove_before(self, session: str, stamp: int) -> list[int]:
        """Remove those of a session that were said by then, and return when the others were."""
        found = await self._collection.find({"session": session}, ["at", "received"]).to_list(None)
        times = {each["_id"]: dated(each["at"], each["received"]) for each in found}
        if aged := [name for name, time in times.items() if time <= stamp]:
            await self._collection.delete_many({"_id": {"$in": aged}})
        return [time for time in times.values() if time > stamp]
