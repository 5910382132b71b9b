"""Talking to MongoDB: journaled writes, a timeout on every call, and one error for all faults.

A URL gets a motor client. A caller may also pass PyMongo's async one, so use only what the two share.
"""

import asyncio
import inspect
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

from motor.motor_asyncio import AsyncIOMotorClient, AsyncIOMotorCollection
from pymongo import AsyncMongoClient, IndexModel, ReadPreference, WriteConcern
from pymongo.errors import ConfigurationError, PyMongoError

from memory_store.errors import InvalidInput, Unavailable

Document = dict[str, Any]
_MotorClient: TypeAlias = "AsyncIOMotorClient[Document]"
Client: TypeAlias = "AsyncIOMotorClient[Document] | AsyncMongoClient[Document]"
Collection: TypeAlias = "AsyncIOMotorCollection[Document]"

TIMEOUT = 10.0
_DEFAULTS = {
    "appName": "memory-store",
    "serverSelectionTimeoutMS": 3000,
    "connectTimeoutMS": 3000,
    "socketTimeoutMS": int(TIMEOUT * 1000),
}
DATABASE = "memory_store"
DUPLICATE_KEY = 11000
# A standalone server loses acknowledged writes without j, and a replica set without the majority.
JOURNALED = WriteConcern(w="majority", j=True)
TOUCH: Document = {"$currentDate": {"changed": True}}
"""The update that dates a document, so that the workers' sweep compares it with Redis."""

_STORED_NAMES = {
    "generation": "life",
    "deleted_ranges": "struck",
    "pending_delete": "doomed",
    "idempotency_hash": "once",
    "shown_notes": "copies",
}
"""Fields whose name in the code is not the one that released versions store them under."""

_P = ParamSpec("_P")
_T = TypeVar("_T")


def guarded(call: Callable[_P, Awaitable[_T]]) -> Callable[_P, Coroutine[Any, Any, _T]]:
    """Bound a call in time, and raise `Unavailable` for any fault of the driver."""

    @wraps(call)
    async def bounded(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            async with asyncio.timeout(TIMEOUT):
                return await call(*args, **kwargs)
        except (PyMongoError, TimeoutError) as error:
            # The driver's full text can quote the documents of a failed write.
            cause = str(error).split(", full error")[0].split(", Topology")[0][:300]
            cause = cause or f"no answer in {TIMEOUT:g} s"
            raise Unavailable(f"MongoDB is unavailable: {type(error).__name__}: {cause}") from None

    return bounded


async def aggregate(collection: Collection, pipeline: list[Document]) -> list[Document]:
    """Motor returns the cursor, and PyMongo an awaitable of it."""
    cursor = collection.aggregate(pipeline)
    return await (await cursor if inspect.isawaitable(cursor) else cursor).to_list(None)


def stored_name(field: str) -> str:
    return _STORED_NAMES.get(field, field)


def known_fields(document: Document, fields: Iterable[str]) -> Document:
    """Those of the fields that the document has, under their names in the code."""
    return {
        field: document[name] for field in fields if (name := _STORED_NAMES.get(field, field)) in document
    }


def by_counter(counters: Mapping[str, int]) -> dict[int, list[str]]:
    """The keys that have each value. Few values differ, so a query needs few clauses for many sessions."""
    groups: dict[int, list[str]] = {}
    for key, value in counters.items():
        groups.setdefault(value, []).append(key)
    return groups


def before_generations(generations: Mapping[str, int]) -> Document:
    """A query for what these sessions stored before they reached these generations."""
    groups = by_counter(generations).items()
    return {"$or": [{"session": {"$in": keys}, "life": {"$lt": value}} for value, keys in groups]}


def now() -> int:
    """Microseconds since 1970, by this machine's clock."""
    return time.time_ns() // 1000


class Connection:
    def __init__(self, mongo: "str | Client") -> None:
        self._owned = isinstance(mongo, str)
        if not isinstance(mongo, str | AsyncIOMotorClient | AsyncMongoClient):
            raise InvalidInput(
                "mongo must be a URL, PyMongo's AsyncMongoClient or motor's AsyncIOMotorClient"
            )
        self.client = _connect(mongo) if isinstance(mongo, str) else cast("_MotorClient", mongo)
        self.database = self.client.get_default_database(
            DATABASE, write_concern=JOURNALED, read_preference=ReadPreference.PRIMARY
        )
        self._indexes: dict[str, Sequence[IndexModel]] = {}
        self._prepared = False
        self.answered = 0.0
        """When it last returned a page of messages, by the monotonic clock."""

    def collection(self, name: str, *indexes: IndexModel) -> Collection:
        if indexes:
            self._indexes[name] = indexes
        return self.database[name]

    @guarded
    async def prepare(self) -> None:
        """Create the indexes, once. Archiving relies on the unique one."""
        if not self._prepared:
            await asyncio.gather(
                *(self.database[n].create_indexes(list(i)) for n, i in self._indexes.items())
            )
            self._prepared = True

    @guarded
    async def clock(self) -> datetime:
        """The primary's time, which is what `changed` fields hold."""
        moment: datetime = (await self.database.command("hello"))["localTime"]
        return moment.replace(tzinfo=UTC)

    def close(self) -> None:
        if self._owned:
            self.client.close()


def _connect(url: str) -> _MotorClient:
    try:
        # After a bare "/" or "#" in a password, its start would be taken for a port, and shown in errors.
        if not url.startswith(("mongodb://", "mongodb+srv://")) or re.match(r"[^/]*//[^/?#]*[/#][^?]*@", url):
            raise ValueError
        options: Document = {
            name: value for name, value in _DEFAULTS.items() if name.lower() not in url.lower()
        }
        return AsyncIOMotorClient(url, **options)
    except (ConfigurationError, ValueError):
        # The parser's own message may quote a piece of the password.
        raise InvalidInput(
            "the MongoDB URL is not valid: expected mongodb:// or mongodb+srv://, with special characters "
            "in the password percent-encoded"
        ) from None
