"""The `segments` collection: the search index, as ranges of messages with their terms and vectors.

Content is only ever written into a document that exists already. So once an erasure has removed a
segment, or the place reserved for it, no late job can bring the text back.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pymongo import IndexModel, WriteConcern

from memory_store.codec import FORMAT, check_format
from memory_store.mongo_store.connection import Connection, Document, guarded
from memory_store.search.tiling import Head

_HEAD = Head._fields[1:]
_FETCHED_AT_ONCE = 64


class Content(NamedTuple):
    encoding: str
    passages: bytes
    terms: bytes
    lines: bytes
    vectors: bytes = b""


class Segments:
    def __init__(self, connection: Connection) -> None:
        indexes = IndexModel([("session", 1), ("life", 1)]), IndexModel("model")
        self._collection = connection.collection("segments", *indexes)
        # What a crash loses of these writes is indexed again. Removals must last, and stay journaled.
        self._quick = self._collection.with_options(write_concern=WriteConcern(w=1))

    @guarded
    async def heads(self, sessions: Sequence[str]) -> list[Head]:
        cursor = self._collection.find({"session": {"$in": list(sessions)}}, _HEAD, batch_size=100_000)
        return [_head(found) for found in await cursor.to_list(None)]

    async def fetch(self, heads: Sequence[Head], *, vectors: bool) -> list[tuple[Head, Content]]:
        """Those of the segments that are still there, as they are now."""
        found = []
        for start in range(0, len(heads), _FETCHED_AT_ONCE):
            found += await self._fetch(heads[start : start + _FETCHED_AT_ONCE], vectors)
        return found

    @guarded
    async def _fetch(self, heads: Sequence[Head], vectors: bool) -> list[tuple[Head, Content]]:
        cursor = self._collection.find(_these(heads), None if vectors else {"vectors": False})
        segments = []
        for found in await cursor.to_list(None):
            check_format(found["format"], "a search index in MongoDB")
            segments.append((_head(found), Content(*(found.get(name, b"") for name in Content._fields))))
        return segments

    @guarded
    async def reserve(self, head: Head) -> None:
        place = {name: getattr(head, name) for name in _HEAD if name not in ("size", "model")}
        await self._quick.insert_one({"_id": head.name, "format": FORMAT, **place})

    @guarded
    async def fill(self, head: Head, content: Content) -> bool:
        """Write the content, and say whether its place was still there."""
        values = {"size": head.size, "model": head.model, **content._asdict()}
        return bool((await self._quick.update_one(_this(head), {"$set": values})).matched_count)

    @guarded
    async def set_vectors(self, head: Head, model: str, vectors: bytes) -> None:
        await self._quick.update_one(_this(head), {"$set": {"model": model, "vectors": vectors}})

    @guarded
    async def remove(self, heads: Sequence[Head]) -> None:
        if heads:
            await self._collection.delete_many(_these(heads))

    @guarded
    async def remove_earlier_lives(self, session: str, life: int) -> None:
        await self._collection.delete_many({"session": session, "life": {"$lt": life}})

    @guarded
    async def without_model(self, model: str, limit: int) -> list[str]:
        """Keys of some sessions with a segment that this embedder has not seen."""
        query = {"$or": [{"model": {"$lt": model}}, {"model": {"$gt": model}}]}
        found = await self._collection.find(query, ["session"], limit=limit).to_list(None)
        return list({document["session"] for document in found})


def _this(head: Head) -> Document:
    return {"_id": head.name, "session": head.session}


def _these(heads: Sequence[Head]) -> Document:
    return {"_id": {"$in": [h.name for h in heads]}, "session": {"$in": list({h.session for h in heads})}}


def _head(found: Document) -> Head:
    return Head(found["_id"], **{name: found[name] for name in _HEAD if name in found})
