"""Which sessions a listing has, as a query that an index serves."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pymongo import IndexModel

from memory_store.language.exact_ids import ExactId
from memory_store.names import UserRef
from memory_store.storage.mongo.connection import Document
from memory_store.storage.mongo.versioned import counter

Order = Literal["created", "active"]
"""The time by which sessions are listed."""

INDEXES = [
    IndexModel([*fields, (order, -1), ("_id", -1)], partialFilterExpression=having)
    for order in ("created", "active")
    for fields, having in (
        ([("namespace", 1), ("agent", 1)], {"agent": {"$gt": ""}}),
        ([("metadata_hashes", 1)], {"metadata_hashes": {"$exists": True}}),
    )
]


class SessionFilter(NamedTuple):
    """A session must meet all that is given. The namespace and the agent are JSON text."""

    namespace: str
    user: UserRef | None = None
    agent: str = ""
    metadata: Sequence[str] = ()
    """Hashes: see `session.metadata`."""
    containing: str = ""
    """It must stand, in any case, in the JSON text of a session's id or of its owner's."""
    speaker: UserRef | None = None
    mentions: ExactId | None = None
    keys: Sequence[str] | None = None
    """The query leaves the two before to `browse.matching`, which finds these keys for them in messages."""

    def query(self, order: Order, before: tuple[int, str] | None) -> Document:
        """Of the sessions that have had a message, a pin or metadata, those after a place in the order."""
        query: Document = {"created": {"$gt": 0}}
        # A user's key and the hashes include the namespace. Naming it too would offer MongoDB an index on
        # all of its sessions, and a plan that was cached for a common value would be used for a rare one.
        if self.user:
            query["user"] = self.user.key
        elif self.agent or not self.metadata:
            query["namespace"] = self.namespace
        if self.agent:
            query["agent"] = self.agent
        if self.metadata:
            query["metadata_hashes"] = {"$all": list(self.metadata)}
        if self.keys is not None:
            query["_id"] = {"$in": list(self.keys)}
        if before:  # a session with no append has no `active`, which sorts last and fails any comparison
            query.setdefault(order, {})["$not"] = {"$gt": before[0]}
            query["$nor"] = [{order: counter(before[0]), "_id": {"$gte": before[1]}}]
        if self.containing:
            pattern = {"$regex": re.escape(self.containing), "$options": "i"}
            query["$or"] = [{"id": pattern}, {"owner": pattern}]
        return query
