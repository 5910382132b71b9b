"""`memory-store export`: a record for each session, then one for each user who has more than sessions."""

import sys
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from memory_store import Note
from memory_store.codec import loads
from memory_store.names import user_ref
from memory_store.policy import stored_policy
from memory_worker.cli.connect import Tenant, every, open_tenant
from memory_worker.cli.errors import CommandError
from memory_worker.cli.formats import Conversation, FileEntry, to_record
from memory_worker.cli.output import json_line, say


async def run(session_ids: list[str], user: str | None, namespace: str | None, as_array: bool) -> None:
    out, count = sys.stdout.buffer, 0
    async with open_tenant(namespace) as tenant:
        async for record in _records(tenant, session_ids, user):
            if as_array:
                out.write(b"," if count else b"[")
            out.write(json_line(record))
            count += 1
    if as_array:
        out.write(b"]\n" if count else b"[]\n")
    if not count:
        whose = "" if user is None else f" about the user {user!r}"
        say(f"The namespace {tenant.namespace!r} holds nothing{whose}.")


async def _records(tenant: Tenant, session_ids: list[str], user: str | None) -> AsyncIterator[dict[str, Any]]:
    users = [user]
    for session_id in session_ids:
        if cause := await tenant.why_missing(session_id):
            raise CommandError(cause)
    if not session_ids:
        found = [info async for info in every(partial(tenant.client().sessions, user_id=user))][::-1]
        session_ids = [info.session_id for info in found]
        users += [info.user_id for info in found]
    for session_id in dict.fromkeys(session_ids):
        yield to_record(await _session(tenant, session_id))
    for user_id in filter(None, dict.fromkeys(users)):
        record = await _user(tenant, user_id)
        if record["notes"] or record["refused"]:
            yield record


async def _session(tenant: Tenant, session_id: str) -> Conversation:
    transcript = await tenant.transcript(session_id)
    entries = [row.entry() async for row in transcript.scan(1, transcript.last, page=1000)]
    # Redis knows the owner and the policy of a session before MongoDB does.
    state = await tenant.stores.live.state(transcript.doc.key)
    doc = await tenant.stores.sessions.get(transcript.doc.key, history=True)
    policy = doc.fixed_policy or (state and state.policy) or doc.policy
    record = doc.notes()
    return Conversation(
        id=session_id,
        user_id=loads(doc.owner or (state and state.owner) or None),
        policy=stored_policy(policy).model_dump(mode="json") if policy else None,
        policy_fixed=bool(doc.fixed_policy),
        pins=loads(doc.pins),
        notes=_dumped([*record.history, *record.notes]),
        entries=[
            FileEntry(
                id=e.id, seq=e.seq, at=e.at, message=e.message, metadata=e.metadata, importance=e.importance
            )
            for e in entries
        ],
    )


async def _user(tenant: Tenant, user_id: str) -> dict[str, Any]:
    notes = await tenant.client().notes(user_id=user_id, history=True)
    refused = [
        {"session_id": loads(name), "at": row.said, "message": row.message, "metadata": loads(row.metadata)}
        for name, row in await tenant.stores.refused.of_user(user_ref(tenant.namespace, user_id).key)
    ]
    return to_record(Conversation(user_id=user_id, notes=_dumped(notes), entries=[])) | {"refused": refused}


def _dumped(notes: list[Note]) -> list[dict[str, Any]]:
    return [note.model_dump() for note in notes]
