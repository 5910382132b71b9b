"""Reading whole sessions in bulk, for exports and imports.

Unlike `history`, this leaves an expired session out of Redis, which a bulk read would fill.
"""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from memory_store import ranges
from memory_store.codec import loads
from memory_store.messages.stored import Entry
from memory_store.names import GROUP, Ref
from memory_store.notes.record import Record
from memory_store.policy import Policy, stored_policy
from memory_store.session.open import open_transcript
from memory_store.session.rules import Caller, parties_of
from memory_store.session.transcript import Transcript
from memory_store.storage.stores import Stores


@dataclass(frozen=True, slots=True)
class StoredSession:
    """All that an export needs of a session, and that an import compares a file with."""

    key: str
    exists: bool
    user_id: str | None
    is_group: bool
    agent_id: str | None
    policy: Policy | None
    policy_fixed: bool
    encoding: str | None
    """None until the session has a message."""
    pins: dict[str, str | None]
    """A "system" pin of None means that the opening system messages were unpinned."""
    metadata: dict[str, Any]
    hand_overs: list[tuple[str | None, int]]
    """Each former agent, with the last seq that was said to it."""
    record: Record
    entries: AsyncIterator[Entry]
    last: int
    """The highest seq so far."""
    is_private: Callable[[int], bool]
    """Whether the message with a seq was said while user memory was off."""


async def stored_session(stores: Stores, ref: Ref) -> StoredSession:
    transcript = await stored_transcript(stores, ref)
    doc = await stores.sessions.get(ref.key, history=True)
    # MongoDB learns an append's policy and encoding only when it is archived.
    state = await stores.live.state(ref.key)
    policy = doc.policy_after(state.policy if state else "")
    encoding = state.encoding if state else doc.encoding
    parties = parties_of(state, doc)
    return StoredSession(
        key=ref.key,
        exists=bool(transcript.last or doc.id),
        user_id=loads(parties.owner or None),
        is_group=parties.owner == GROUP,
        agent_id=loads(parties.agent or None),
        policy=stored_policy(policy) if policy else None,
        policy_fixed=bool(doc.fixed_policy),
        encoding=encoding if transcript.last else None,
        pins=loads(doc.pins),
        metadata=loads(doc.metadata),
        hand_overs=[(loads(agent or None), last) for agent, last in doc.user_memory.hand_overs],
        record=doc.notes(),
        entries=(row.entry() async for row in transcript.scan(1, transcript.last, page=1000)),
        last=transcript.last,
        is_private=lambda seq: ranges.touch(transcript.doc.user_memory.private, seq, seq),
    )


async def why_missing(stores: Stores, ref: Ref) -> str | None:
    """A message that says there is no such session, or None if there is one."""
    transcript = await stored_transcript(stores, ref)
    if transcript.last or transcript.doc.id:
        return None
    return f"there is no session {loads(ref.id)!r} in the namespace {loads(ref.namespace)!r}"


async def stored_transcript(stores: Stores, ref: Ref) -> Transcript:
    if await stores.live.state(ref.key):
        return await open_transcript(stores, Caller(ref))
    doc = await stores.sessions.get(ref.key)
    return Transcript(stores, doc, await stores.messages.last_seq(doc) if doc.stored else 0)
