"""`memory-store export`: a record for each session, then one for each of a user's records of notes."""

import sys
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from memory_store.service import Record, ServiceMemory
from memory_worker.cli.connect import every, open_memory, why_missing
from memory_worker.cli.errors import CommandError
from memory_worker.cli.formats import Conversation, FileEntry, to_record
from memory_worker.cli.output import json_line, say


async def run(session_ids: list[str], user: str | None, namespace: str | None, as_array: bool) -> None:
    out, count = sys.stdout.buffer, 0
    async with open_memory(namespace) as memory:
        async for record in _records(memory, session_ids, user):
            if as_array:
                out.write(b"," if count else b"[")
            out.write(json_line(record))
            count += 1
    if as_array:
        out.write(b"]\n" if count else b"[]\n")
    if not count:
        whose = "" if user is None else f" about the user {user!r}"
        say(f"The namespace {memory.namespace!r} holds nothing{whose}.")


async def _records(
    memory: ServiceMemory, session_ids: list[str], user: str | None
) -> AsyncIterator[dict[str, Any]]:
    users = [user]
    for session_id in session_ids:
        if cause := await why_missing(memory, session_id):
            raise CommandError(cause)
    if not session_ids:
        found = [info async for info in every(partial(memory.sessions, user_id=user))][::-1]
        session_ids = [info.session_id for info in found]
        users += [info.user_id for info in found]
    for session_id in dict.fromkeys(session_ids):
        yield to_record(await _session(memory, session_id))
    for user_id in filter(None, dict.fromkeys(users)):
        for agent_id, held in (await memory.user_records(user_id)).items():
            refused = [] if agent_id else await memory.refused_messages(user_id)
            if refused or held.notes or held.history or held.removed:
                notes = _dumped(held)
                about = Conversation(
                    user_id=user_id, agent_id=agent_id, notes=notes, removed=held.removed, entries=[]
                )
                yield to_record(about) | {"refused": refused}


async def _session(memory: ServiceMemory, session_id: str) -> Conversation:
    session = await memory.stored_session(session_id)
    return Conversation(
        id=session_id,
        user_id=session.user_id,
        policy=session.policy.model_dump(mode="json") if session.policy else None,
        policy_fixed=session.policy_fixed,
        pins=session.pins,
        notes=_dumped(session.record),
        removed=session.record.removed,
        agent_id=session.agent_id,
        entries=[
            FileEntry(
                id=e.id, seq=e.seq, at=e.at, message=e.message, metadata=e.metadata, importance=e.importance
            )
            async for e in session.entries
        ],
    )


def _dumped(record: Record) -> list[dict[str, Any]]:
    return [note.model_dump() for note in (*record.history, *record.notes)]
