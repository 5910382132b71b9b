"""The `messages` collection: the transcript, with each message as its JSON text.

An erased message leaves a tombstone with its id and seq and no text. That keeps a paused worker or a
restored Redis from storing it again.
"""

import asyncio
import time
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Literal, NamedTuple

from pymongo import IndexModel
from pymongo.errors import BulkWriteError

from memory_store import ranges
from memory_store.errors import Damaged
from memory_store.messages.stored import StoredMessage, dated
from memory_store.names import UserRef
from memory_store.storage import versions
from memory_store.storage.mongo import mentions
from memory_store.storage.mongo.connection import (
    DUPLICATE_KEY,
    Connection,
    Document,
    aggregate,
    before_generations,
    guarded,
    known_fields,
    stored_name,
)
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_parts import Totals

_CONTENT = (
    "kind",
    "tokens",
    "json",
    "received",
    "at",
    "metadata",
    "importance",
    "idempotency_hash",
    "speaker",
)
_WITHOUT_IDS = {"ids": False}
_CHUNK = 5000
_SHORT_RANGE = 100
_INLINE_BYTES = 256 << 10


class Place(NamedTuple):
    seq: int
    erased: int
    """Stamp of the erasure, once the text is gone; else 0."""


class Dated(NamedTuple):
    seq: int
    kind: str
    said: int
    """A stamp: see `dated`."""


class Leftover(NamedTuple):
    """A message that an erasure has yet to remove."""

    name: str
    session: str
    idempotency_hash: str | None


class Messages:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        order = IndexModel([("session", 1), ("life", 1), ("seq", 1)], unique=True)
        by_speaker = IndexModel(
            [("user", 1), ("session", 1)], partialFilterExpression={"user": {"$exists": True}}
        )
        self._collection = connection.collection("messages", order, by_speaker, mentions.INDEX)

    async def insert(self, sessions: Sequence[tuple[SessionDoc, Sequence[StoredMessage]]]) -> set[str]:
        """Store rows in order. A session stops at a taken id or seq, and its key is returned."""
        await self._connection.prepare()

        def written() -> list[Document]:
            return [_document(doc, row) for doc, rows in sessions for row in rows]

        size = sum(len(row.json) for _, rows in sessions for row in rows)
        documents = written() if size <= _INLINE_BYTES else await asyncio.to_thread(written)
        if not documents or (index := await self._insert(documents)) is None:
            return set()
        # After a crash or a lost reply every session collides, so from here on each goes by itself:
        # sending all the rest again for each of them would take quadratic time.
        stopped = {documents[index]["session"]}
        for key, rest in groupby(documents[index:], itemgetter("session")):
            if key not in stopped and await self._insert(list(rest)) is not None:
                stopped.add(key)
        return stopped

    @guarded
    async def _insert(self, documents: list[Document]) -> int | None:
        try:
            await self._collection.insert_many(documents, ordered=True)
        except BulkWriteError as error:
            faults = error.details["writeErrors"]
            if error.details["writeConcernErrors"] or faults[0]["code"] != DUPLICATE_KEY:
                raise
            return int(faults[0]["index"])
        return None

    @guarded
    async def last_seq(self, doc: SessionDoc) -> int:
        """The highest seq in use, which is past the document's own if a worker died between two writes."""
        found = await self._collection.find_one(_of(doc), {"seq": True, "_id": False}, sort=[("seq", -1)])
        return max(doc.last_seq, found["seq"] if found else 0)

    @guarded
    async def places(self, doc: SessionDoc, ids: Sequence[str]) -> dict[str, Place]:
        """Where the messages with these ids are, erased ones included."""
        prefix, places = _prefix(doc), {}
        for start in range(0, len(ids), _CHUNK):
            query = {
                "_id": {"$in": [prefix + name for name in ids[start : start + _CHUNK]]},
                "session": doc.key,
            }
            for found in await self._collection.find(query, ["seq", "erased"]).to_list(None):
                places[found["_id"].removeprefix(prefix)] = Place(found["seq"], found.get("erased", 0))
        return places

    @guarded
    async def page(
        self,
        doc: SessionDoc,
        first: int,
        last: int,
        limit: int,
        *,
        reverse: bool = False,
        kind: str | None = None,
        matching: str = "",
    ) -> list[StoredMessage]:
        """The first messages of a seq range that are not erased and have this kind and match this pattern.

        It is one reply of MongoDB's, at most 16 MiB. So only an empty page says that there are no more.
        """
        query = _live(doc, first, last) | ({"kind": kind} if kind else {})
        if matching:
            query["json"] = {"$regex": matching}
        cursor = self._collection.find(
            query, _WITHOUT_IDS, sort=[("seq", -1 if reverse else 1)], limit=-limit, batch_size=limit
        )
        documents = await cursor.to_list(None)
        self._connection.answered = time.monotonic()
        return [_row(found) for found in documents]

    @guarded
    async def at(self, doc: SessionDoc, seqs: Sequence[int]) -> list[StoredMessage]:
        """Messages with these seqs that are not erased, in order."""
        query = _live(doc, min(seqs, default=0), max(seqs, default=0)) | {"seq": {"$in": list(seqs)}}
        cursor = self._collection.find(query, _WITHOUT_IDS, sort=[("seq", 1)], batch_size=len(seqs) + 1)
        return [_row(found) for found in await cursor.to_list(None)]

    @guarded
    async def of_sessions(
        self, spans: Sequence[tuple[SessionDoc, int, int]]
    ) -> dict[tuple[str, int], StoredMessage]:
        """By session key and seq, the messages of a range in each session, as far as one reply holds them."""
        query, most = {"$or": [_live(*span) for span in spans]}, sum(b - a + 1 for _, a, b in spans)
        found = await self._collection.find(query, _WITHOUT_IDS, limit=-most, batch_size=most).to_list(None)
        return {(each["session"], each["seq"]): _row(each) for each in found}

    @guarded
    async def groups_of(self, user: str) -> list[str]:
        """Keys of the sessions that hold text of the speaker with this key."""
        return await self._collection.distinct("session", {"user": user})

    @guarded
    async def of_speaker(self, doc: SessionDoc, user: str) -> dict[str, int]:
        """The seqs, by id, of this speaker's messages that still have their text."""
        found = await self._collection.find(_of(doc) | {"user": user}, ["seq"], batch_size=_CHUNK).to_list(
            None
        )
        return {each["_id"].removeprefix(_prefix(doc)): each["seq"] for each in found}

    @guarded
    async def totals(self, doc: SessionDoc, spans: ranges.Merged) -> Totals:
        """Of the messages in these ranges that still have their text, even if they are being erased."""
        if not spans:
            return {}
        query = _of(doc) | {"$or": _among(spans), "kind": {"$exists": True}}
        group = {"_id": "$kind", "messages": {"$sum": 1}, "tokens": {"$sum": "$tokens"}}
        pipeline: list[Document] = [{"$match": query}, {"$group": group}]
        found = await aggregate(self._collection, pipeline)
        return {total["_id"]: (total["messages"], total["tokens"]) for total in found}

    async def dates(self, doc: SessionDoc, first: int) -> list[Dated]:
        """Of the archived messages from this seq on that still have their text, in order."""
        found: list[Dated] = []
        while page := await self._dates(doc, found[-1].seq + 1 if found else first):
            found += page
            if len(page) < _CHUNK:
                break
        return found

    @guarded
    async def _dates(self, doc: SessionDoc, first: int) -> list[Dated]:
        query = _of(doc) | {"kind": {"$exists": True}, "seq": {"$gte": first, "$lte": doc.last_seq}}
        fields = {"_id": False, **dict.fromkeys(("seq", "kind", "at", "received"), True)}
        cursor = self._collection.find(query, fields, sort=[("seq", 1)], limit=_CHUNK, batch_size=_CHUNK + 1)
        found = await cursor.to_list(None)
        return [Dated(d["seq"], d["kind"], dated(d.get("at"), d["received"])) for d in found]

    @guarded
    async def having(
        self, field: Literal["kind", "idempotency_hash"], doc: SessionDoc, spans: ranges.Merged
    ) -> list[tuple[str, str | None]]:
        """Some messages of the ranges that still have their text, or a key: `_id` and idempotency hash."""
        if not spans:
            return []
        query = _of(doc) | {"$or": _among(spans), stored_name(field): {"$exists": True}}
        return [(each.name, each.idempotency_hash) for each in await self._leftovers(query)]

    @guarded
    async def deleted_with_keys(self, doc: SessionDoc) -> list[str]:
        """Ids of the messages that `delete_messages` erased, and that a retry with their key could bring."""
        if not doc.erasure.deleted_ranges:
            return []
        query = _of(doc) | {"$or": _among(doc.erasure.deleted_ranges), "once": {"$exists": True}}
        found = await self._collection.find(query, ["_id"], batch_size=_CHUNK).to_list(None)
        return [document["_id"].removeprefix(_prefix(doc)) for document in found]

    @guarded
    async def of_earlier_generations(self, generations: Mapping[str, int]) -> list[Leftover]:
        """Some messages from before these sessions were last deleted."""
        return await self._leftovers(before_generations(generations))

    async def _leftovers(self, query: Document) -> list[Leftover]:
        cursor = self._collection.find(query, ["session", "once"], limit=_CHUNK, batch_size=_CHUNK + 1)
        return [Leftover(d["_id"], d["session"], d.get("once")) for d in await cursor.to_list(None)]

    @guarded
    async def tombstone(self, doc: SessionDoc, names: Sequence[str], stamp: int) -> None:
        """Remove the text. The idempotency hash stays, until a rewind or a deletion frees the key."""
        update = {
            "$unset": {name: "" for name in (*_CONTENT, "user", "ids") if name != "idempotency_hash"},
            "$set": {"erased": stamp},
        }
        await self._collection.update_many({"_id": {"$in": list(names)}, "session": doc.key}, update)

    @guarded
    async def forget_keys(self, doc: SessionDoc, names: Sequence[str]) -> None:
        query = {"_id": {"$in": list(names)}, "session": doc.key}
        await self._collection.update_many(query, {"$unset": {"once": ""}})

    @guarded
    async def remove(self, found: Sequence[Leftover]) -> None:
        names, sessions = [each.name for each in found], list({each.session for each in found})
        await self._collection.delete_many({"_id": {"$in": names}, "session": {"$in": sessions}})

    @guarded
    async def remove_tombstones(self, doc: SessionDoc, ids: Sequence[str]) -> None:
        names = [_prefix(doc) + name for name in ids]
        await self._collection.delete_many({"_id": {"$in": names}, "session": doc.key, "erased": {"$gt": 0}})

    @guarded
    async def remove_tombstones_before(self, doc: SessionDoc, stamp: int) -> None:
        await self._collection.delete_many(_of(doc) | {"erased": {"$gt": 0, "$lte": stamp}})


def _prefix(doc: SessionDoc) -> str:
    return f"{doc.key}.{doc.generation}."


def _of(doc: SessionDoc) -> Document:
    return {"session": doc.key, "life": doc.generation}


def _live(doc: SessionDoc, first: int, last: int) -> Document:
    query = _of(doc) | {"kind": {"$exists": True}, "seq": {"$gte": first, "$lte": last}}
    if unpurged := ranges.within(doc.erasure.unpurged, first, last):
        query["$nor"] = _among(unpurged)
    return query


def _among(spans: ranges.Merged) -> list[Document]:
    """Clauses for `$or` or `$nor`. MongoDB tries each in turn, so the short ranges share one."""
    seqs = [seq for first, last in spans if last - first < _SHORT_RANGE for seq in range(first, last + 1)]
    long = [{"$gte": first, "$lte": last} for first, last in spans if last - first >= _SHORT_RANGE]
    return [{"seq": condition} for condition in (*long, *([{"$in": seqs}] if seqs else ()))]


def _document(doc: SessionDoc, row: StoredMessage) -> Document:
    document: Document = {
        "_id": f"{doc.key}.{doc.generation}.{row.id}",
        "format": versions.FORMAT,
        "session": doc.key,
        "life": doc.generation,
        "seq": row.seq,
        "kind": row.kind,
        "tokens": row.tokens,
        "json": row.json,
        "received": row.received,
    }
    if row.at or row.metadata or row.idempotency_hash or row.importance != 1:
        rare = {
            "at": row.at,
            "metadata": row.metadata,
            "once": row.idempotency_hash,
            "importance": row.importance,
        }
        document |= {name: value for name, value in rare.items() if value not in (None, 1)}
    if ids := mentions.first_ids(doc.namespace, row.json):
        document["ids"] = ids
    if row.speaker:
        document |= {"speaker": row.speaker, "user": UserRef(doc.namespace, row.speaker).key}
    return document


def _row(found: Document) -> StoredMessage:
    versions.MESSAGE.check(found.get("format"))
    try:
        return StoredMessage(found["_id"].rpartition(".")[2], found["seq"], **known_fields(found, _CONTENT))
    except (KeyError, TypeError):
        raise Damaged("a message in MongoDB is damaged: it lacks a field") from None
