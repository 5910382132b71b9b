"""The index of exact ids: the field `ids` of a message, with a hash of each key that its text has.

The hashes include the namespace, and an erasure removes them in the same write as the text. Archiving must
stay quick, so it only marks a long message, and the index job fills in its hashes. A lookup also reads the
marked messages, and so misses nothing meanwhile. Where the index is of no help, MongoDB scans the messages.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b

from pymongo import IndexModel, UpdateOne

from memory_store import ranges
from memory_store.codec import loads
from memory_store.errors import Damaged
from memory_store.formats import content_of
from memory_store.language.exact_ids import ExactId, keys_in
from memory_store.storage.mongo.connection import Connection, Document, aggregate, guarded
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.races import a_few_at_once

_ORDER = [("ids", 1), ("session", 1), ("life", 1), ("seq", 1)]
INDEX = IndexModel(_ORDER, partialFilterExpression={"ids": {"$exists": True}})
MAY_HAVE_IDS = re.compile("[0-9@０-９＠]")

_WAITING, _TOO_MANY = " waiting", " too many"
"""The marks, which stand in place of a message's keys. No key has a space."""
_QUICK_CHARACTERS, _QUICK_KEYS = 4096, 32
_MOST_KEYS = 50_000
"""A message with more stays marked, and every lookup in its namespace reads it."""
_MOST_SESSIONS, _MOST_MESSAGES = 10_000, 100_000
_PAGE = 100


def _hash(namespace: str, key: str) -> int:
    return int.from_bytes(blake2b((namespace + key).encode(), digest_size=8).digest(), signed=True)


def waiting_mark(namespace: str) -> list[int]:
    return [_hash(namespace, _WAITING)]


def first_ids(namespace: str, json: str) -> list[int]:
    """The `ids` that a message is stored with."""
    if len(json) > _QUICK_CHARACTERS:
        return waiting_mark(namespace)
    if not MAY_HAVE_IDS.search(json):
        return []
    keys = keys_in(_text(json))
    return waiting_mark(namespace) if len(keys) > _QUICK_KEYS else [_hash(namespace, key) for key in keys]


def _text(json: str) -> str:
    """What a message says, with its tool calls. A damaged one is reported when it is read as a message."""
    with suppress(Damaged, AttributeError, LookupError, TypeError):
        return content_of(loads(json)).whole
    return ""


class Mentions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._collection = connection.collection("messages")

    async def candidates(self, namespace: str, wanted: ExactId) -> list[str] | None:
        """Keys of the sessions that may mention the id. None if it has no key, or if too many may."""
        if not wanted.key:
            return None
        await self._connection.prepare()
        # The marks are read first, so that a message which is indexed meanwhile is still found.
        marked = await self._sessions([_hash(namespace, mark) for mark in (_WAITING, _TOO_MANY)])
        indexed = await self._sessions([_hash(namespace, wanted.key)])
        return None if marked is None or indexed is None else list({*marked, *indexed})

    @guarded
    async def _sessions(self, hashes: list[int]) -> list[str] | None:
        """None if there are too many."""
        pipeline: list[Document] = [
            {"$match": {"ids": {"$in": hashes}}},
            {"$limit": _MOST_MESSAGES + 1},
            {"$group": {"_id": "$session", "messages": {"$sum": 1}}},
        ]
        found = await aggregate(self._collection, pipeline)
        if len(found) > _MOST_SESSIONS or sum(each["messages"] for each in found) > _MOST_MESSAGES:
            return None
        return [each["_id"] for each in found]

    async def among(self, docs: Sequence[SessionDoc], wanted: ExactId, *, scan: bool) -> list[SessionDoc]:
        """Those of one namespace's sessions in which a message that is not erased mentions the id."""
        if not docs:
            return []
        having: Document
        if scan or not wanted.key:
            having = {"json": {"$regex": wanted.pattern}}
            query = having | {"session": {"$in": [doc.key for doc in docs]}}
            keys = set(await guarded(self._collection.distinct)("session", query))
            docs = [doc for doc in docs if doc.key in keys]
        else:
            having = _with_any(docs[0].namespace, _WAITING, _TOO_MANY, wanted.key)
        verdicts = await a_few_at_once(range(len(docs)), lambda n: self._is_in(docs[n], wanted, having))
        return [doc for n, doc in enumerate(docs) if verdicts[n]]

    async def _is_in(self, doc: SessionDoc, wanted: ExactId, having: Document) -> bool:
        after, limit = 0, 1  # the first message nearly always has it
        while page := await self._page(doc, having, after, limit):
            for found in page:
                is_erased = ranges.touch(doc.erasure.erased, found["seq"], found["seq"])
                if not is_erased and await _mentions(found["json"], wanted):
                    return True
            after, limit = page[-1]["seq"], _PAGE
        return False

    async def index_waiting(self, doc: SessionDoc) -> bool:
        """Index some of the session's marked messages, and say whether there were any."""
        await self._connection.prepare()
        page = await self._page(doc, _with_any(doc.namespace, _WAITING), 0, _PAGE)
        writes: list[UpdateOne] = []
        count = 0
        for found in page:
            hashes = await asyncio.to_thread(_all_ids, doc.namespace, found["json"])
            # A message that has been erased meanwhile has lost its mark, and so gets nothing.
            still_marked = {"_id": found["_id"], "session": doc.key, "ids": _hash(doc.namespace, _WAITING)}
            change = {"$set": {"ids": hashes}} if hashes else {"$unset": {"ids": ""}}
            writes.append(UpdateOne(still_marked, change))
            if (count := count + len(hashes)) >= _MOST_KEYS:
                break
        if writes:
            await guarded(self._collection.bulk_write)(writes, ordered=False)
        return bool(writes)

    @guarded
    async def _page(self, doc: SessionDoc, having: Document, after: int, limit: int) -> list[Document]:
        """One reply of MongoDB's, at most 16 MiB. So only an empty page says that there are no more."""
        query = having | {"session": doc.key, "life": doc.generation, "seq": {"$gt": after}}
        hint = _ORDER if "ids" in having else None
        cursor = self._collection.find(
            query, ["seq", "json"], sort=[("seq", 1)], hint=hint, limit=-limit, batch_size=limit
        )
        return await cursor.to_list(None)


def _with_any(namespace: str, *keys: str) -> Document:
    return {"ids": {"$in": [_hash(namespace, key) for key in keys]}}


def _all_ids(namespace: str, json: str) -> list[int]:
    keys = keys_in(_text(json))
    return [_hash(namespace, key) for key in (keys if len(keys) <= _MOST_KEYS else [_TOO_MANY])]


async def _mentions(json: str, wanted: ExactId) -> bool:
    def look() -> bool:
        return wanted.is_in(_text(json))

    return look() if len(json) <= _QUICK_CHARACTERS else await asyncio.to_thread(look)
