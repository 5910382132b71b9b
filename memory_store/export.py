"""An export: a record for each session, then one for each of a user's records of notes.

The client, the command and the HTTP API all give these. They hold only JSON's types.
`memory_worker.transfer.readers.export` describes a record, and reads it back.
"""

from bisect import bisect_left
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

from memory_store import ranges
from memory_store.checks import check_id
from memory_store.codec import dumps, loads
from memory_store.errors import InvalidInput
from memory_store.messages.stored import Entry
from memory_store.names import Ref, UserRef, session_ref, user_ref
from memory_store.notes.blocklist import Blocklist
from memory_store.notes.erase import holding
from memory_store.notes.record import Record
from memory_store.session import browse, tenant
from memory_store.session.browse import Page
from memory_store.session.groups import groups_of, said_by
from memory_store.session.stored import stored_session, why_missing
from memory_store.session.user_notes import records_of
from memory_store.storage.mongo.session_filter import SessionFilter
from memory_store.storage.stores import Stores

FORMAT = 3
"""What an export is written in. Each older format has only fewer fields, and so is read in the same way."""
_PAGE = 1000
_Item = TypeVar("_Item")

Records = AsyncGenerator[dict[str, Any], None]


def export(stores: Stores, namespace: str, session_ids: Sequence[str] | None, user_id: str | None) -> Records:
    """The records of the sessions, or else of the user, or else of the namespace.

    The arguments are checked at once. The stores are first asked when the result is iterated.
    """
    if session_ids is None:
        user = None if user_id is None else user_ref(namespace, check_id(user_id, "user_id"))
        return _of_everyone_or(stores, namespace, user)
    if user_id is not None:
        raise InvalidInput("give session_ids or user_id, not both")
    if not isinstance(session_ids, list | tuple):
        raise InvalidInput("session_ids must be a list")
    checked = [check_id(name, f"session_ids[{index}]") for index, name in enumerate(session_ids)]
    return _of_sessions(stores, [session_ref(namespace, name) for name in dict.fromkeys(checked)])


async def _of_sessions(stores: Stores, refs: list[Ref]) -> Records:
    for ref in refs:
        if cause := await why_missing(stores, ref):
            raise InvalidInput(cause)
    for ref in refs:
        if record := await _session_record(stores, ref):
            yield record


async def _of_everyone_or(stores: Stores, namespace: str, user: UserRef | None) -> Records:
    listing = partial(browse.sessions, stores, SessionFilter(dumps(namespace), user), "created")
    session_ids = [info.session_id async for info in _every(listing)]
    for session_id in reversed(session_ids):
        found = await _session_record(stores, session_ref(namespace, session_id))
        # Since the listing, the id may have passed to another user's session.
        if found and (not user or found["user_id"] == loads(user.id)):
            yield found
    if user:
        users = [user]
        for key in await groups_of(stores, user):
            if part := await _speakers_part(stores, key, user):
                yield part
    else:
        listed = _every(partial(tenant.users, stores, dumps(namespace)))
        users = [user_ref(namespace, info.user_id) async for info in listed]
    for each in users:
        for record in await _user_records(stores, each):
            yield record


async def _every(call: Callable[[str | None, int], Awaitable[Page[_Item]]]) -> AsyncIterator[_Item]:
    cursor = None
    while True:
        page = await call(cursor, _PAGE)
        for item in page.items:
            yield item
        if (cursor := page.next) is None:
            return


async def _session_record(stores: Stores, ref: Ref) -> dict[str, Any] | None:
    """None if the session has been deleted since the export began."""
    session = await stored_session(stores, ref)
    if not session.exists:
        return None
    record = to_record(
        [entry async for entry in session.entries],
        session.record,
        session.agent_id,
        session_id=loads(ref.id),
        user_id=session.user_id,
        policy=session.policy.model_dump(mode="json") if session.policy else None,
        policy_fixed=session.policy_fixed,
        pins=session.pins,
        metadata=session.metadata,
    )
    for detail in record["details"]:
        if session.is_private(detail["seq"]):
            detail["private"] = True
        turn = bisect_left(session.hand_overs, detail["seq"], key=itemgetter(1))
        if turn < len(session.hand_overs):
            detail["agent_id"] = session.hand_overs[turn][0]
    return record


async def _speakers_part(stores: Stores, key: str, user: UserRef) -> dict[str, Any] | None:
    """A group's record with only this speaker's messages, the notes on them, and what they had forgotten."""
    doc = await stores.sessions.get(key, history=True)
    entries = [row.entry() async for rows in said_by(stores, doc, user) for row in rows]
    if not (doc.is_group and entries):
        return None
    whole, seqs = doc.notes(), {entry.seq for entry in entries}
    held = holding(whole, [note for note in whole.all_notes if note.speaker_id == loads(user.id)])
    forgotten = [each.entry for each in Blocklist.of(whole).subjects if each.only and each.only <= seqs]
    held = held.model_copy(update={"removed": {name: at for each in forgotten for name, at in each.items()}})
    record = to_record(entries, held, loads(doc.agent or None), session_id=loads(doc.id))
    for detail in record["details"]:
        if ranges.touch(doc.user_memory.private, detail["seq"], detail["seq"]):
            detail["private"] = True
        if former := doc.before_hand_over(detail["seq"]):
            detail["agent_id"] = loads(former.agent or None)
    return record


async def _user_records(stores: Stores, user: UserRef) -> list[dict[str, Any]]:
    """The user's shared record, and that of each agent, unless it is empty."""
    records = []
    for agent_id, held in (await records_of(stores, user)).items():
        refused = [] if agent_id else await _refused_messages(stores, user)
        if refused or held.all_notes or held.removed:
            records.append(to_record([], held, agent_id, user_id=loads(user.id), refused=refused))
    return records


async def _refused_messages(stores: Stores, user: UserRef) -> list[dict[str, Any]]:
    """What this user appended to sessions that turned out to belong to someone else."""
    return [
        {
            "session_id": loads(name),
            "at": row.said.isoformat(),
            "message": row.message,
            "metadata": loads(row.metadata),
        }
        for name, row in await stores.refused.of_user(user.key)
    ]


def to_record(
    entries: Sequence[Entry], held: Record, agent_id: str | None, **fields: object
) -> dict[str, Any]:
    notes = {
        "notes": [note.model_dump() for note in (*held.history, *held.notes)],
        "account": [line.model_dump() for line in held.account],
        "hidden": [note.model_dump() for notes in held.hidden.values() for note in notes],
        "removed": held.removed,
    }
    return {
        "format": FORMAT,
        "session_id": None,
        "user_id": None,
        "agent_id": agent_id,
        "policy": None,
        "policy_fixed": False,
        "pins": {},
        "metadata": {},
        **loads(dumps(notes)),  # Pydantic's JSON mode refuses half of a surrogate pair.
        "messages": [entry.message for entry in entries],
        "details": [_details(entry) for entry in entries],
    } | fields


def _details(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "seq": entry.seq,
        "at": entry.at and entry.at.isoformat(),
        "metadata": entry.metadata,
        "importance": entry.importance,
    } | ({"speaker_id": entry.speaker_id} if entry.speaker_id else {})
