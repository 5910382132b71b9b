"""The `usage` collection: counters for each namespace and day. A document holds no name and no text."""

from collections.abc import Mapping
from datetime import date, timedelta

from pymongo import UpdateOne, WriteConcern

from memory_store.codec import hash_id
from memory_store.storage import versions
from memory_store.storage.mongo.connection import Connection, Document, guarded, now

DAY = 86_400_000_000
"""In microseconds. A stamp divided by this numbers its day, in UTC."""


class Usage:
    def __init__(self, connection: Connection) -> None:
        self._collection = connection.collection("usage")
        # Counting is part of every batch that is archived, which must not wait for the journal once more.
        self._quick = self._collection.with_options(write_concern=WriteConcern(w=1))

    @guarded
    async def add_messages(self, counts: Mapping[tuple[str, int], int]) -> None:
        """`counts` is by namespace and number of the day."""
        if counts:
            writes = [_adding(*where, {"messages": count}) for where, count in counts.items()]
            await self._quick.bulk_write(writes, ordered=False)

    @guarded
    async def add_today(self, namespace: str, counts: Mapping[str, int]) -> None:
        await self._collection.bulk_write([_adding(namespace, now() // DAY, counts)])

    @guarded
    async def by_day(self, namespace: str, first: date, last: date) -> dict[date, Document]:
        found = await self._collection.find(_days(namespace, first, last), sort=[("_id", 1)]).to_list(None)
        for document in found:
            versions.USAGE.check(document.get("format"))
        return {date.fromisoformat(document["_id"].partition(".")[2]): document for document in found}

    @guarded
    async def remove(self, namespace: str) -> None:
        await self._collection.delete_many(_days(namespace, date.min, date.max))


def _name(namespace: str, day: date) -> str:
    return f"{hash_id('usage', namespace)}.{day.isoformat()}"


def _days(namespace: str, first: date, last: date) -> Document:
    return {"_id": {"$gte": _name(namespace, first), "$lte": _name(namespace, last)}}


def _adding(namespace: str, day: int, counts: Mapping[str, int]) -> UpdateOne:
    update = {"$inc": dict(counts), "$setOnInsert": {"format": versions.FORMAT}}
    return UpdateOne({"_id": _name(namespace, date(1970, 1, 1) + timedelta(day))}, update, upsert=True)
