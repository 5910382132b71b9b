"""The `segments` collection: the search index, as ranges of messages with their terms and vectors.

Content is only ever written into a document that exists already. So once an erasure has removed a
segment, or the empty document reserved for it, no running job can bring the text back.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pymongo import IndexModel, WriteConcern

from memory_store import ranges
from memory_store.storage import versions
from memory_store.storage.mongo.connection import (
    Connection,
    Document,
    before_generations,
    guarded,
    known_fields,
    stored_name,
)

ANALYSIS = 3
"""The version of how messages become passages and terms. Segments that record none have version 1.

Readers skip a segment of an older analysis, and index its messages themselves until a worker has renewed it.
Renewal is a job and not a migration, since it takes as long as indexing. It keeps the vectors.
"""


class SegmentInfo(NamedTuple):
    """What is known of a segment without its content."""

    name: str
    session: str
    generation: int
    first: int
    last: int
    erased: int
    """How many seqs of the range had been erased when it was built."""
    size: int | None = None
    """Its passages. None while its document is reserved but empty."""
    model: str = ""
    """The embedder that its vectors come from, if it has any."""
    analysis: int = 1
    draft_model: str = ""
    """The embedder that has given vectors for only some of its passages so far."""


def erased_within(erased: ranges.Merged, first: int, last: int) -> int:
    return sum(high - low + 1 for low, high in ranges.within(erased, first, last))


def is_stale(info: SegmentInfo, generation: int, erased: ranges.Merged) -> bool:
    """Whether it may hold a message that has been erased since."""
    if info.generation != generation:
        return info.generation < generation
    return info.erased < erased_within(erased, info.first, info.last)


_INFO_FIELDS = SegmentInfo._fields[1:]

_FILLED_IN = ("size", "model", "draft_model")

_FETCHED_AT_ONCE = 64


class Content(NamedTuple):
    encoding: str
    passages: bytes
    terms: bytes
    lines: bytes
    vectors: bytes = b""
    traits: bytes = b""
    words: bytes = b""
    draft: bytes = b""
    """Vectors of `draft_model`, with NaN for those that are still to come."""


class Segments:
    def __init__(self, connection: Connection) -> None:
        indexes = IndexModel([("session", 1), ("life", 1)]), IndexModel("model"), IndexModel("analysis")
        self._collection = connection.collection("segments", *indexes)
        # Segments lost in a crash are built again, so writes skip the journal. Removals wait for it.
        self._quick = self._collection.with_options(write_concern=WriteConcern(w=1))

    @guarded
    async def infos(self, sessions: Sequence[str]) -> list[SegmentInfo]:
        cursor = self._collection.find(
            {"session": {"$in": list(sessions)}}, [*map(stored_name, _INFO_FIELDS)], batch_size=100_000
        )
        return [_info(found) for found in await cursor.to_list(None)]

    async def fetch(
        self, infos: Sequence[SegmentInfo], *, vectors: bool
    ) -> list[tuple[SegmentInfo, Content]]:
        """Those of the segments that are still there, as they are now."""
        found = []
        for start in range(0, len(infos), _FETCHED_AT_ONCE):
            found += await self._fetch(infos[start : start + _FETCHED_AT_ONCE], vectors)
        return found

    @guarded
    async def _fetch(self, infos: Sequence[SegmentInfo], vectors: bool) -> list[tuple[SegmentInfo, Content]]:
        cursor = self._collection.find(_these(infos), None if vectors else {"vectors": False, "draft": False})
        # One from a newer release is passed over, so that readers index its messages themselves.
        return [
            (_info(found), Content(*(found.get(name, b"") for name in Content._fields)))
            for found in await cursor.to_list(None)
            if found.get("format") in range(1, versions.FORMAT + 1)
        ]

    @guarded
    async def reserve(self, info: SegmentInfo) -> None:
        place = {stored_name(name): getattr(info, name) for name in _INFO_FIELDS if name not in _FILLED_IN}
        await self._quick.insert_one({"_id": info.name, "format": versions.FORMAT, **place})

    @guarded
    async def fill(self, info: SegmentInfo, content: Content) -> bool:
        """Write the content, and say whether the reserved document was still there."""
        values = {name: getattr(info, name) for name in _FILLED_IN} | content._asdict()
        return bool((await self._quick.update_one(_this(info), {"$set": values})).matched_count)

    @guarded
    async def set_vectors(self, info: SegmentInfo, model: str, vectors: bytes) -> None:
        values = {"model": model, "vectors": vectors, "draft_model": "", "draft": b""}
        await self._quick.update_one(_this(info), {"$set": values})

    @guarded
    async def set_draft(self, info: SegmentInfo, model: str, vectors: bytes) -> None:
        await self._quick.update_one(_this(info), {"$set": {"draft_model": model, "draft": vectors}})

    @guarded
    async def remove(self, infos: Sequence[SegmentInfo]) -> None:
        if infos:
            await self._collection.delete_many(_these(infos))

    @guarded
    async def remove_earlier_generations(self, generations: Mapping[str, int]) -> None:
        await self._collection.delete_many(before_generations(generations))

    @guarded
    async def outdated(self, model: str, limit: int) -> list[str]:
        """Keys of some sessions with a segment of an older analysis, or without this embedder's vectors."""
        cases: list[Document] = [{"analysis": None}, {"analysis": {"$lt": ANALYSIS}}]
        if model:
            cases += [{"model": {"$lt": model}}, {"model": {"$gt": model}}]
        found = await self._collection.find({"$or": cases}, ["session"], limit=limit).to_list(None)
        return list({document["session"] for document in found})


def _this(info: SegmentInfo) -> Document:
    return {"_id": info.name, "session": info.session}


def _these(infos: Sequence[SegmentInfo]) -> Document:
    return {
        "_id": {"$in": [info.name for info in infos]},
        "session": {"$in": list({info.session for info in infos})},
    }


def _info(found: Document) -> SegmentInfo:
    return SegmentInfo(found["_id"], **known_fields(found, _INFO_FIELDS))
