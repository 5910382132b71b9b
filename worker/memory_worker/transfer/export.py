"""An export: a record for each session, then one for each of a user's records of notes.

The command and the HTTP API both give these. `readers/export.py` describes a record, and reads it back.
"""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

from memory_store import Entry, InvalidInput
from memory_store.checks import check_id
from memory_store.service import Record, ServiceMemory
from memory_worker.lookup import every, why_missing
from memory_worker.transfer.readers.export import FORMAT

_DETAILS = ("id", "seq", "at", "metadata", "importance")


async def records(
    memory: ServiceMemory, session_ids: Sequence[str] | None, user_id: str | None
) -> AsyncIterator[dict[str, Any]]:
    """Those of the sessions, or else of the user, or else of the namespace."""
    users = [] if user_id is None else [user_id]
    if session_ids is None:
        found = [info async for info in every(partial(memory.sessions, user_id=user_id))]
        session_ids = [info.session_id for info in reversed(found)]
        users = users or [info.user_id async for info in every(memory.users)]
    elif users:
        raise InvalidInput("give session_ids or user_id, not both")
    elif not isinstance(session_ids, list):
        raise InvalidInput("session_ids must be a list")
    else:
        for index, session_id in enumerate(session_ids):
            if cause := await why_missing(memory, check_id(session_id, f"session_ids[{index}]")):
                raise InvalidInput(cause)
    for session_id in dict.fromkeys(session_ids):
        session = await memory.stored_session(session_id)
        record = to_record(
            [entry async for entry in session.entries],
            session.record,
            session.agent_id,
            session_id=session_id,
            user_id=session.user_id,
            policy=session.policy.model_dump(mode="json") if session.policy else None,
            policy_fixed=session.policy_fixed,
            pins=session.pins,
        )
        for detail in record["details"]:
            if session.is_private(detail["seq"]):
                detail["private"] = True
        yield record
    for user in users:
        for agent_id, held in (await memory.user_records(user)).items():
            refused = [] if agent_id else await memory.refused_messages(user)
            if refused or held.all_notes or held.removed:
                yield to_record([], held, agent_id, user_id=user, refused=refused)


def to_record(
    entries: Sequence[Entry], held: Record, agent_id: str | None, **fields: object
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "session_id": None,
        "user_id": None,
        "agent_id": agent_id,
        "policy": None,
        "policy_fixed": False,
        "pins": {},
        "notes": [note.model_dump() for note in (*held.history, *held.notes)],
        "account": [line.model_dump() for line in held.account],
        "hidden": [note.model_dump() for notes in held.hidden.values() for note in notes],
        "removed": held.removed,
        "messages": [entry.message for entry in entries],
        "details": [{name: getattr(entry, name) for name in _DETAILS} for entry in entries],
    } | fields
