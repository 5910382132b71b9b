"""The `usage` collection: counters for each namespace and day. A document holds no name and no text.

MongoDB may have no transactions, so messages are counted in two steps. The write that archives them also adds
them to their session's `uncounted`, and so does that exactly once. `settle` later moves such counts to the
days' documents, in numbered rounds. A round is recorded before it is carried out, and each document takes a
round only once, so anyone can finish or repeat it.
"""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta

from pymongo import UpdateMany, UpdateOne
from pymongo.errors import DuplicateKeyError

from memory_store.codec import dumps, hash_id
from memory_store.errors import Unavailable
from memory_store.storage import versions
from memory_store.storage.mongo.connection import Connection, Document, guarded, now
from memory_store.storage.races import Race

DAY = 86_400_000_000
"""In microseconds. A stamp divided by this numbers its day, in UTC."""
UNCOUNTED = "uncounted.tenant"
"""The field by which sessions with uncounted messages are found."""
_SESSIONS_A_ROUND = 1000
_SETTLED_EVERY = 60.0
"""Seconds. `usage` settles what it needs itself, so workers only keep that from piling up."""
_BILLS_REMEMBERED = 200
"""How many of its latest bills a day's document knows by id, so that one which is sent again adds nothing."""
_LATEST = {"_id": "latest"}


class Usage:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._collection = connection.collection("usage")
        self._rounds = connection.collection("usage_rounds")
        self._sessions = connection.collection("sessions")
        self._unsent: dict[int, tuple[str, Mapping[str, int]]] = {}
        self._settled_at = time.monotonic()

    async def add_today(self, namespace: str, counts: Mapping[str, int]) -> None:
        """Add a model's calls and tokens. If MongoDB doesn't confirm that, `keep_up` sends them again."""
        bill = int.from_bytes(os.urandom(7))
        self._unsent[bill] = _name(_tenant(namespace), _date(now() // DAY)), counts
        with suppress(Unavailable):
            await self._send(bill)

    async def send_unsent(self) -> None:
        for bill in list(self._unsent):
            await self._send(bill)

    async def keep_up(self) -> None:
        """Every worker calls this at each tick."""
        await self.send_unsent()
        if time.monotonic() - self._settled_at > _SETTLED_EVERY:
            await self.settle()
            self._settled_at = time.monotonic()

    @guarded
    async def _send(self, bill: int) -> None:
        if bill in self._unsent:
            name, counts = self._unsent[bill]
            remembered = {"bills": {"$each": [bill], "$slice": -_BILLS_REMEMBERED}}
            adding = UpdateOne({"_id": name, "bills": {"$ne": bill}}, {"$inc": counts, "$push": remembered})
            await self._collection.bulk_write([_creating(name), adding])
            self._unsent.pop(bill, None)

    async def settle(self, namespace: str | None = None) -> None:
        """Bring the days of a namespace, or of all, up to date with what has been archived."""
        await self._connection.prepare()
        query = {UNCOUNTED: {"$gt": ""} if namespace is None else _tenant(namespace)}
        with Race(self) as race:
            while True:
                # The round first: counts that are read while an earlier one is open may have been added.
                latest = await guarded(self._rounds.find_one)(_LATEST) or {"format": 0, "round": 0}
                versions.USAGE.check(latest["format"])
                if latest.get("sessions"):
                    await self._carry_out(latest["round"], latest["sessions"])
                if not (sessions := await self._uncounted(query)):
                    return
                if not await self._record(latest["round"] + 1, sessions):
                    await race.lost()
                    continue
                await self._carry_out(latest["round"] + 1, sessions)
                if len(sessions) < _SESSIONS_A_ROUND:
                    return

    @guarded
    async def _uncounted(self, query: Document) -> list[Document]:
        size = _SESSIONS_A_ROUND
        return await self._sessions.find(query, ["uncounted"], limit=size, batch_size=size + 1).to_list(None)

    @guarded
    async def _record(self, number: int, sessions: list[Document]) -> bool:
        """False if somebody else has recorded a round of this number."""
        # The days are made now, so that a late `_carry_out` can't bring back those of a deleted namespace.
        await self._collection.bulk_write([_creating(name, number - 1) for name in _by_day(sessions)])
        recorded = {"format": versions.FORMAT, "round": number, "sessions": sessions}
        try:
            await self._rounds.update_one({**_LATEST, "round": number - 1}, {"$set": recorded}, upsert=True)
        except DuplicateKeyError:
            return False
        return True

    @guarded
    async def _carry_out(self, number: int, sessions: list[Document]) -> None:
        is_new, taken = {"usage_round": {"$not": {"$gte": number}}}, {"$set": {"usage_round": number}}
        await self._collection.bulk_write(
            [
                UpdateOne({"_id": name, **is_new}, {"$inc": {"messages": count}, **taken})
                for name, count in _by_day(sessions).items()
            ]
        )
        alike: defaultdict[str, list[Document]] = defaultdict(list)
        for session in sessions:
            alike[dumps(session["uncounted"])].append(session)
        writes = []
        for some in alike.values():
            counted, query = some[0]["uncounted"], {"_id": {"$in": [each["_id"] for each in some]}, **is_new}
            less = {f"uncounted.days.{day}": -count for day, count in counted["days"].items()}
            writes += [
                UpdateMany(query | {"uncounted": counted}, {"$unset": {"uncounted": ""}, **taken}),
                UpdateMany(query, {"$inc": less, **taken}),  # those that have archived more meanwhile
            ]
        await self._sessions.bulk_write(writes)
        await self._rounds.update_one({**_LATEST, "round": number}, {"$unset": {"sessions": ""}})

    @guarded
    async def by_day(self, namespace: str, first: date, last: date) -> dict[date, Document]:
        """Call `settle` first."""
        query = _days(namespace, first, last)
        found = await self._collection.find(query, {"bills": False}, sort=[("_id", 1)]).to_list(None)
        for document in found:
            versions.USAGE.check(document.get("format"))
        used = (document for document in found if document.get("messages") or document.get("llm_calls"))
        return {date.fromisoformat(document["_id"].partition(".")[2]): document for document in used}

    async def remove(self, namespace: str) -> None:
        await self.settle(namespace)
        await guarded(self._collection.delete_many)(_days(namespace, date.min, date.max))


def uncounted(namespace: str, messages: Mapping[int, int]) -> Document:
    """The field for a new session's document. `messages` is by the number of the day."""
    return {"tenant": _tenant(namespace), "days": {str(day): count for day, count in messages.items()}}


def counting(update: Document, namespace: str, messages: Mapping[int, int]) -> Document:
    """An update of a session's document, which now also adds to that field."""
    more = {f"uncounted.days.{day}": count for day, count in messages.items()}
    return update | {
        "$set": {**update.get("$set", {}), UNCOUNTED: _tenant(namespace)},
        "$inc": {**update.get("$inc", {}), **more},
    }


def _by_day(sessions: list[Document]) -> Counter[str]:
    """By the name of the day's document."""
    counts: Counter[str] = Counter()
    for counted in (session["uncounted"] for session in sessions):
        for day, count in counted["days"].items():
            counts[_name(counted["tenant"], _date(int(day)))] += count
    return counts


def _tenant(namespace: str) -> str:
    return hash_id("usage", namespace)


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)


def _name(tenant: str, day: date) -> str:
    return f"{tenant}.{day.isoformat()}"


def _days(namespace: str, first: date, last: date) -> Document:
    tenant = _tenant(namespace)
    return {"_id": {"$gte": _name(tenant, first), "$lte": _name(tenant, last)}}


def _creating(name: str, last_round: int = 0) -> UpdateOne:
    update = {"$setOnInsert": {"format": versions.FORMAT}, "$max": {"usage_round": last_round}}
    return UpdateOne({"_id": name}, update, upsert=True)
