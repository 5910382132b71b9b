"""Looking at a whole namespace: its users, and what it has used."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import date, datetime

from memory_store.checks import check_number
from memory_store.codec import loads
from memory_store.errors import Damaged, InvalidInput
from memory_store.messages.stored import moment
from memory_store.names import UserRef
from memory_store.session.archive import drain_all
from memory_store.session.browse import MAX_PAGE, Page
from memory_store.storage.stores import Stores

_USERS_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class UserInfo:
    user_id: str
    sessions: int
    """With every agent."""
    notes: int
    """The current notes on the user: the shared ones, and those of every agent."""
    active_at: datetime | None
    """When one of the sessions was last appended to. None if there is no session."""


@dataclass(frozen=True, slots=True)
class Usage:
    day: date
    """In UTC."""
    messages: int
    """Those that were appended on this day, whatever `at` they came with."""
    llm_calls: int
    llm_input_tokens: int
    llm_output_tokens: int


async def users(stores: Stores, namespace: str, cursor: str | None, limit: int) -> Page[UserInfo]:
    check_number(limit, "limit", 1, MAX_PAGE)
    after = "" if cursor is None else _id_in(cursor)
    await stores.mongo.prepare()
    if cursor is None:
        await drain_all(stores, await stores.live.unarchived(namespace))
    found: list[tuple[str, UserInfo]] = []
    while len(found) <= limit:
        count = min(limit + 1, _USERS_AT_ONCE)
        owners = await stores.sessions.owners(namespace, after, count)
        if not (ids := sorted({*owners, *await stores.users.ids(namespace, after, count)})[:count]):
            return Page([info for _, info in found], None)
        found += await _described(stores, namespace, ids)
        after = ids[-1]
    return Page([info for _, info in found[:limit]], found[limit - 1][0].encode().hex())


def _id_in(cursor: str) -> str:
    with suppress(TypeError, ValueError):
        if (stored := bytes.fromhex(cursor).decode()).startswith('"'):
            return stored
    raise InvalidInput("cursor must be the `next` of an earlier page")


async def _described(stores: Stores, namespace: str, ids: list[str]) -> list[tuple[str, UserInfo]]:
    """Those of the users who have a session or a note, current or ended."""
    keys = {name: UserRef(namespace, name).key for name in ids}
    activity = await stores.sessions.activity_of(list(keys.values()))
    notes: Counter[str] = Counter()
    for doc in await stores.users.records(namespace, ids):
        try:
            if (record := doc.notes()).notes or record.history or doc.pages:
                notes[doc.id] += len(record.notes) + sum(page.current for page in doc.pages)
        except Damaged:
            notes[doc.id] += 0  # listed, so that it can be found and deleted
    described = []
    for name, key in keys.items():
        sessions, active = activity.get(key, (0, 0))
        if sessions or name in notes:
            info = UserInfo(loads(name), sessions, notes[name], moment(active) if sessions else None)
            described.append((name, info))
    return described


async def usage(stores: Stores, namespace: str, since: date | None, until: date | None) -> list[Usage]:
    for name, day in (("since", since), ("until", until)):
        if day is not None and (not isinstance(day, date) or isinstance(day, datetime)):
            raise InvalidInput(f"{name} must be a date, not {type(day).__name__}")
    if since and until and since > until:
        raise InvalidInput("since must not be after until")
    await drain_all(stores, await stores.live.unarchived(namespace))
    await stores.usage.settle(namespace)
    days = await stores.usage.by_day(namespace, since or date.min, until or date.max)
    counters = [field.name for field in fields(Usage)[1:]]
    return [Usage(day, *(counts.get(name, 0) for name in counters)) for day, counts in days.items()]
