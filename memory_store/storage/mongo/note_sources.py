"""The `note_sources` collection: which messages of a group went into which speaker's notes.

A speaker's note may rest on the messages of others too. An erasure in a group looks here for the few records
that it must reach, and leaves those of all other speakers alone.
"""

from collections.abc import Mapping, Sequence

from bson import ObjectId
from pymongo import IndexModel

from memory_store import ranges
from memory_store.names import UserRef
from memory_store.storage import versions
from memory_store.storage.mongo.connection import Connection, Document, before_generations, guarded
from memory_store.storage.mongo.documents import SessionDoc


class NoteSources:
    def __init__(self, connection: Connection) -> None:
        indexes = IndexModel([("session", 1), ("life", 1), ("last", 1)]), IndexModel("user")
        self._collection = connection.collection("note_sources", *indexes)

    @guarded
    async def add(self, doc: SessionDoc, spans: Mapping[UserRef, ranges.Merged]) -> dict[UserRef, ObjectId]:
        """Call this before the notes are written. Returns what `withdraw` takes."""
        where = {"format": versions.FORMAT, "session": doc.key, "life": doc.generation}
        documents = [
            where | {"user": user.shared.key, "record": user, "spans": some, "last": some[-1][1]}
            for user, some in spans.items()
        ]
        return dict(zip(spans, (await self._collection.insert_many(documents)).inserted_ids, strict=True))

    @guarded
    async def withdraw(self, ids: Sequence[ObjectId]) -> None:
        """For notes that were not written after all."""
        await self._collection.delete_many({"_id": {"$in": list(ids)}})

    @guarded
    async def drawing_on(self, doc: SessionDoc, erased: ranges.Merged) -> set[UserRef]:
        """The records that may have notes from these seq ranges of the group."""
        query = {"session": doc.key, "life": doc.generation, "last": {"$gte": erased[0][0]}}
        return {
            UserRef(*found["record"])
            for found in await self._collection.find(query, ["record", "spans"]).to_list(None)
            if any(ranges.touch(erased, *span) for span in found["spans"])
        }

    @guarded
    async def of_deleted(self, generations: Mapping[str, int]) -> set[tuple[UserRef, str]]:
        """Each record that may have notes from before these groups were last deleted, with that group."""
        found = self._collection.find(before_generations(generations), ["record", "session"])
        return {(UserRef(*each["record"]), each["session"]) for each in await found.to_list(None)}

    @guarded
    async def remove_deleted(self, generations: Mapping[str, int]) -> None:
        await self._collection.delete_many(before_generations(generations))

    @guarded
    async def remove_user(self, user: UserRef) -> None:
        """With an agent, only what went into that agent's record."""
        query: Document = {"user": user.shared.key}
        await self._collection.delete_many(query | {"record": user} if user.agent else query)
