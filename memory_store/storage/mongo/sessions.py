"""The `sessions` collection: a document for each session, with its long-term record."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from pymongo import IndexModel, InsertOne, UpdateMany, UpdateOne
from pymongo.errors import BulkWriteError

from memory_store.errors import Unreadable
from memory_store.names import GROUP
from memory_store.storage import versions
from memory_store.storage.migrations.documents import DocumentMigrator
from memory_store.storage.mongo.changes import (
    Counters,
    RecordChanges,
    SessionChanges,
)
from memory_store.storage.mongo.connection import (
    DUPLICATE_KEY,
    TOUCH,
    Connection,
    Document,
    aggregate,
    by_counter,
    guarded,
    stored_name,
)
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_filter import INDEXES, Order, SessionFilter
from memory_store.storage.mongo.usage import UNCOUNTED, counting, uncounted
from memory_store.storage.mongo.versioned import (
    BY_AGE,
    DATE_LAG,
    VersionedCollection,
    assign,
    compare_and_set,
    counter,
)

PROGRESS = ("revision", "unshown", "generation", "last_seq")
"""What tells whether Redis is up to date with a document."""
_FOR_ARCHIVING = (
    *PROGRESS,
    "id",
    "owner",
    "agent",
    "policy",
    "fixed_policy",
    "calibration",
    "created",
    "profiled",
    "private",
    "indexed",
    "tally",
    "expires",
    "oldest",
)
_NEW = {"format": versions.FORMAT, "revision": 0}
_FOR_LISTING = (
    "namespace",
    "agent",
    "id",
    "owner",
    "created",
    "active",
    "generation",
    "version",
    "last_seq",
    "erased",
    "summary",
    "metadata",
)


class Advance(NamedTuple):
    """What archiving adds to a session's document."""

    doc: SessionDoc
    last_seq: int
    active: int
    oldest: int
    used: Mapping[int, int]
    """How many of the messages were appended on each day, by its number."""
    changes: SessionChanges


class Sessions(VersionedCollection[SessionDoc, SessionChanges]):
    def __init__(self, connection: Connection, migrator: DocumentMigrator) -> None:
        newest_first = [("created", -1), ("_id", -1)]
        indexes = (
            IndexModel([("namespace", 1), *newest_first]),
            IndexModel([("namespace", 1), ("active", -1), ("_id", -1)]),
            IndexModel([("user", 1), *newest_first], partialFilterExpression={"user": {"$exists": True}}),
            IndexModel([("user", 1), ("changed", 1)], partialFilterExpression={"user": {"$exists": True}}),
            IndexModel([("namespace", 1), ("owner", 1)], partialFilterExpression={"owner": {"$gt": ""}}),
            IndexModel("namespace", partialFilterExpression={"lineage": {"$exists": True}}),
            IndexModel("user", name="forks_by_user", partialFilterExpression={"lineage": {"$exists": True}}),
            IndexModel([("changed", 1), ("_id", 1)]),
            IndexModel("chore_at", sparse=True),
            IndexModel("expires", sparse=True),
            IndexModel(UNCOUNTED, sparse=True),
            BY_AGE,
            IndexModel("borrowed_from", sparse=True),
            *INDEXES,
        )
        super().__init__(connection.collection("sessions", *indexes), SessionDoc, migrator)
        self._connection = connection

    async def for_archiving(self, keys: Sequence[str]) -> dict[str, SessionDoc]:
        """A few fields of each document, or a blank one."""
        found = await self._read({"_id": {"$in": list(keys)}}, _FOR_ARCHIVING, salvage=False)
        return {key: SessionDoc(key) for key in keys} | {doc.key: doc for doc in found}

    @guarded
    async def advance(self, advances: Sequence[Advance]) -> set[str]:
        """Record archived messages. Returns the keys of sessions that another has deleted or advanced."""
        # Inserting new documents takes a fraction of the time of upserts, but an insert can't date them.
        new = [advance for advance in advances if not advance.doc.stored]
        started = time.monotonic()
        dated = {"changed": await self._connection.clock()} if new else {}
        taken = await self._collisions([InsertOne(_first_document(advance) | dated) for advance in new])
        made = {advance.doc.key for index, advance in enumerate(new) if index not in taken}
        others = [advance for advance in advances if advance.doc.key not in made]
        # After a slow insert, the sweep may have passed that date before the documents were there.
        is_late = time.monotonic() - started > DATE_LAG.total_seconds() / 3
        dating = [UpdateMany({"_id": {"$in": list(made)}}, TOUCH)] if made and is_late else []
        return {others[index].doc.key for index in await self._collisions([*map(_upsert, others), *dating])}

    async def save_used(
        self, seen: SessionDoc, changes: SessionChanges, namespace: str, used: Mapping[int, int]
    ) -> SessionDoc | None:
        """`save`, which also counts messages as `advance` does."""
        query, update = compare_and_set(seen, changes)
        return await self._update(seen, query, counting(update, namespace, used) if used else update)

    async def _collisions(self, writes: Sequence[InsertOne[Document] | UpdateOne | UpdateMany]) -> set[int]:
        """Make the writes, and return the indexes of those whose `_id` was taken."""
        try:
            if writes:
                await self._collection.bulk_write(writes, ordered=False)
        except BulkWriteError as error:
            faults = error.details["writeErrors"]
            if error.details["writeConcernErrors"] or any(f["code"] != DUPLICATE_KEY for f in faults):
                raise
            return {fault["index"] for fault in faults}
        return set()

    @guarded
    async def mark(self, key: str, expect: Counters, values: SessionChanges) -> bool:
        """Set a worker's own bookkeeping, such as `indexed`, if counters are as expected. No new revision."""
        query = {stored_name(name): counter(value) for name, value in expect.items()}
        return bool((await self._collection.update_one({"_id": key, **query}, assign(values))).matched_count)

    @guarded
    async def set_rejected(self, doc: SessionDoc, job: str, tries: int) -> None:
        query = {"_id": doc.key, "life": counter(doc.generation)}
        await self._collection.update_one(query, assign({f"rejected.{job}": tries or None}))

    @guarded
    async def add_usage(self, doc: SessionDoc, counts: Mapping[str, int]) -> None:
        query = {"_id": doc.key, "life": counter(doc.generation)}
        await self._collection.update_one(query, {"$inc": {f"usage.{k}": v for k, v in counts.items()}})

    @guarded
    async def unread(self, key: str, seq: int) -> None:
        """Have the session read again for its owner's notes, after this seq."""
        await self._collection.update_one({"_id": key, "profiled": {"$gt": seq}}, {"$set": {"profiled": seq}})

    @guarded
    async def want_profiled(self, doc: SessionDoc) -> None:
        """Have the session read up to its present end, without waiting until it is idle."""
        query = {"_id": doc.key, "life": counter(doc.generation)}
        await self._collection.update_one(query, {"$max": {"profile_wanted": doc.last_seq}})

    @guarded
    async def borrowers(self, keys: Collection[str]) -> list[str]:
        """Keys of the sessions whose notes may have words from these sessions."""
        return await self._keys({"borrowed_from": {"$in": list(keys)}})

    async def page(
        self, wanted: SessionFilter, order: Order, before: tuple[int, str] | None, limit: int
    ) -> list[SessionDoc]:
        """The latest sessions that pass the filter, with the fields for a listing."""
        sort, hint = [(order, -1), ("_id", -1)], None if wanted.keys is None else "_id_"
        return await self._read(wanted.query(order, before), _FOR_LISTING, sort=sort, limit=limit, hint=hint)

    async def listed(self, keys: Sequence[str]) -> list[SessionDoc]:
        """Those of these sessions that have a document, with the fields for a listing."""
        return await self._read({"_id": {"$in": list(keys)}}, _FOR_LISTING)

    async def of_user(
        self, user: str, changed_since: datetime | None = None, or_among: Collection[str] = ()
    ) -> list[SessionDoc]:
        """A user's sessions, empty ones too, with the fields for a listing. The time is MongoDB's."""
        query: Document = {"user": user} | ({"changed": {"$gte": changed_since}} if changed_since else {})
        if or_among:  # with the user in this clause, MongoDB may choose to scan all of their sessions
            query = {"$or": [query, {"_id": {"$in": list(or_among)}}]}
        more = "user", "revision", "policy", "fixed_policy", "unpurged", "indexed", "lineage", "private"
        return [doc for doc in await self._read(query, (*_FOR_LISTING, *more)) if doc.user == user]

    @guarded
    async def owners(self, namespace: str, after: str, count: int) -> list[str]:
        # `GROUP` sorts after every id.
        return [name for name in await self._distinct("owner", namespace, after, count) if name != GROUP]

    @guarded
    async def activity_of(self, users: Sequence[str]) -> dict[str, tuple[int, int]]:
        """By user's key: how many sessions a listing has of them, and when one was last active."""
        latest = {"$max": {"$max": ["$active", "$created"]}}
        pipeline: list[Document] = [
            {"$match": {"user": {"$in": list(users)}, "created": {"$gt": 0}}},
            {"$group": {"_id": "$user", "sessions": {"$sum": 1}, "active": latest}},
        ]
        found = await aggregate(self._collection, pipeline)
        return {total["_id"]: (total["sessions"], total["active"]) for total in found}

    @guarded
    async def keys_of_user(self, user: str, agent: str) -> list[str]:
        """With an agent, only its sessions."""
        return await self._keys({"user": user} | _of_agent(agent))

    @guarded
    async def handed_over_by(self, user: str, agent: str) -> list[str]:
        """Keys of the user's sessions that once had this agent."""
        return await self._keys({"user": user, "hand_overs": {"$elemMatch": {"0": agent}}})

    @guarded
    async def forks_of(self, sources: Mapping[str, Collection[str]]) -> list[str]:
        """Keys of the sessions that descend from these, which are given by their user's key."""
        keys = [key for some in sources.values() for key in some]
        lineage = {"$exists": True, "$elemMatch": {"0": {"$in": keys}}}
        query = {"user": {"$in": list(sources)}, "lineage": lineage}
        return await self._keys(query) if keys else []

    @guarded
    async def descendants(self, namespace: str, key: str) -> list[str]:
        """Keys of the forks of a session, and of their forks. It reads all of the namespace's forks."""
        lineage = {"$exists": True, "$elemMatch": {"0": key}}
        return await self._keys({"namespace": namespace, "lineage": lineage})

    @guarded
    async def mark_pending_delete(self, user: str, agent: str) -> None:
        await self._collection.update_many({"user": user} | _of_agent(agent), {"$set": {"doomed": True}})

    @guarded
    async def pending_deletes(self, user: str) -> list[str]:
        return await self._keys({"user": user, "doomed": True})

    async def for_deleting(self, keys: Sequence[str]) -> list[SessionDoc]:
        """Each document less its text. A damaged one is salvaged, but one of a newer release is refused."""
        text = dict.fromkeys(("record", "history", "summary", "pins"), False)
        query = {"_id": {"$in": list(keys)}}
        found = await self._migrated(
            lambda: self._collection.find(query, text, batch_size=len(keys) + 1).to_list(None), salvage=True
        )
        return [self._salvaged(each["_id"], each) for each in found]

    async def whole(self, keys: Sequence[str]) -> list[SessionDoc]:
        """The documents of these sessions, less any that are damaged or of a newer release."""
        query, docs = {"_id": {"$in": list(keys)}}, []
        for each in await self._migrated(
            lambda: self._collection.find(query, batch_size=len(keys) + 1).to_list(None), salvage=True
        ):
            with suppress(Unreadable):
                if not versions.is_older(each.get("format", 1)):  # or its migration has failed
                    docs.append(SessionDoc.read(each["_id"], each))
        return docs

    @guarded
    async def save_all(self, changed: Sequence[tuple[SessionDoc, SessionChanges | RecordChanges]]) -> int:
        """`save` stored documents in one call, and return how many. The others had changed meanwhile."""
        writes = [UpdateOne(*compare_and_set(doc, changes)) for doc, changes in changed]
        return (await self._collection.bulk_write(writes, ordered=False)).matched_count

    @guarded
    async def clear_journals(self, docs: Sequence[SessionDoc], chore_at: int | None) -> None:
        """A newer erasure has a newer version, and its own caller clears the journal for both."""
        groups = by_counter({doc.key: doc.version for doc in docs}).items()
        if seen := [{"_id": {"$in": keys}, "version": counter(version)} for version, keys in groups]:
            done: SessionChanges = {
                "unpurged": [],
                "former_owners": [],
                "former_scopes": None,
                "chore_at": chore_at,
            }
            await self._collection.update_many({"$or": seen}, assign(done))

    @guarded
    async def half_deleted(self, namespace: str, owner: str) -> list[str]:
        """Keys of a namespace's or an owner's sessions whose deletion is journaled, and not yet finished."""
        whose = [namespace, owner] if owner else {"$elemMatch": {"0": namespace}}
        return await self._keys({"chore_at": {"$gt": 0}, "former_owners": whose})

    @guarded
    async def expired(self, stamp: int, limit: int) -> list[str]:
        """Keys of the sessions whose retention has ended by this time on the clock of Redis."""
        return await self._keys({"expires": {"$lte": stamp}}, limit)


def _first_document(advance: Advance) -> Document:
    given = {stored_name(name): value for name, value in advance.changes.items() if value is not None}
    given |= {"oldest": advance.oldest, "uncounted": uncounted(advance.doc.namespace, advance.used)}
    return {"_id": advance.doc.key, **_NEW, "last_seq": advance.last_seq, "active": advance.active, **given}


def _upsert(advance: Advance) -> UpdateOne:
    """If the session has another generation or last seq by now, this collides with its `_id`."""
    doc, last_seq, active, oldest, used, changes = advance
    update = {
        "$max": {"last_seq": last_seq, "active": active},
        "$min": {"oldest": oldest},
        **assign(changes),
        **TOUCH,
        "$setOnInsert": {name: value for name, value in _NEW.items() if name not in changes},
    }
    seen = {"_id": doc.key, "life": counter(doc.generation), "last_seq": counter(doc.last_seq)}
    return UpdateOne(seen, counting(update, doc.namespace, used), upsert=True)


def _of_agent(agent: str) -> Document:
    return {"agent": agent} if agent else {}
