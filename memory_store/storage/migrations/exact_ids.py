"""Formats 1 and 2 had no index of exact ids."""

from memory_store.storage.migrations.step import Database
from memory_store.storage.mongo.connection import Document, guarded
from memory_store.storage.mongo.mentions import MAY_HAVE_IDS, waiting_mark

_SEQS_AT_ONCE = 5000


async def mark_for_indexing(database: Database, session: Document) -> None:
    """Mark the messages that may have an id. The index job does the rest."""
    messages, last = database.mongo.collection("messages"), session.get("last_seq", 0)
    unindexed = {
        "session": session["_id"],
        "life": session.get("life", 0),
        "ids": {"$exists": False},
        "json": {"$regex": MAY_HAVE_IDS.pattern},
    }
    mark = {"$set": {"ids": waiting_mark(session.get("namespace", ""))}}
    for first in range(0, last, _SEQS_AT_ONCE):
        some = {"seq": {"$gt": first, "$lte": first + _SEQS_AT_ONCE}}
        await guarded(messages.update_many)(unindexed | some, mark)
    if last:
        await database.work.wake("index", [session["_id"]])
