"""What the client package offers to `memory_worker`'s HTTP API and commands, beyond the public calls.

This is not for backends, and may change in any release. Add to it only what no public call can do.
"""

import copy
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from memory_store import ranges
from memory_store.checks import check_id, check_text
from memory_store.client import Memory
from memory_store.codec import dumps, loads
from memory_store.context.system_message import STORED as SYSTEM_PIN
from memory_store.errors import InvalidInput
from memory_store.formats import (
    OPTIONAL_FIELDS,
    ROLES,
    content_of,
    fields_in,
    recognize,
    vercel_parts,
    vercel_steps,
)
from memory_store.inspector import Inspector
from memory_store.language.secrets import redact_secrets
from memory_store.messages.stored import Entry
from memory_store.notes.record import Note, Record
from memory_store.policy import STICKY, Policy, policy_text, stored_policy
from memory_store.session.append import check_append, keyed_name
from memory_store.session.edit import MAX_PIN_BYTES
from memory_store.session.open import open_transcript
from memory_store.session.rules import Caller, parties_of
from memory_store.session.transcript import Transcript
from memory_store.session.user_notes import records_of
from memory_store.storage.redis.batch import message_id
from memory_store.storage.stores import Stores
from memory_store.turns import Parties, Turn, quotes_chat
from memory_store.user_memory.edit import MAX_ADDED_NOTES, MAX_NOTE_LENGTH, SECTIONS, keep_removed
from memory_store.user_memory.restore import restorable, restore_notes

__all__ = [
    "OPTIONAL_FIELDS",
    "ROLES",
    "STICKY",
    "SYSTEM_PIN",
    "Inspector",
    "Parties",
    "Record",
    "ServiceMemory",
    "StoredSession",
    "Turn",
    "check_added_notes",
    "check_append",
    "check_pins",
    "content_of",
    "fields_in",
    "first_message_id",
    "quotes_chat",
    "recognize",
    "restorable",
    "vercel_parts",
    "vercel_steps",
]


@dataclass(frozen=True, slots=True)
class StoredSession:
    """All that an export needs of a session, and that an import compares a file with."""

    key: str
    """For `first_message_id`."""
    user_id: str | None
    agent_id: str | None
    policy: Policy | None
    policy_fixed: bool
    encoding: str | None
    """None until the session has a message."""
    pins: dict[str, str | None]
    """A `SYSTEM_PIN` of None means that the opening system messages were unpinned."""
    record: Record
    entries: AsyncIterator[Entry]
    is_private: Callable[[int], bool]
    """Whether the message with a seq was said while user memory was off."""


class ServiceMemory(Memory):
    """The client of the HTTP API and of the commands."""

    @property
    def stores(self) -> Stores:
        """To hand to the workers' own code, for health checks and metrics."""
        return self._stores

    @property
    def inspector(self) -> Inspector:
        return Inspector(self._stores, self._reader, self._searcher, self._namespace)

    def with_policy(self, policy: Policy | None) -> Self:
        """A client whose appends bring this policy, on the same connections."""
        other = copy.copy(self)
        other._policy, other._policy_text = policy, policy_text(policy) if policy else ""
        other._shares_stores = True
        return other

    def message_as_stored(self, message: dict[str, Any]) -> dict[str, Any]:
        """A valid message, as `append` would store it after `redact`."""
        return check_append([message], None, 0, None, self._redact).messages[0] if self._redact else message

    def note_as_stored(self, text: str) -> str:
        return redact_secrets(self._redacted(text))

    async def ping_mongo(self) -> bool:
        """True, unless it raises `Unavailable`."""
        await self._stores.sessions.get("")
        return True

    async def has_session(self, session_id: str) -> bool:
        transcript = await self._transcript(self._caller(session_id, None))
        return bool(transcript.last or transcript.doc.id)

    async def stored_session(self, session_id: str) -> StoredSession:
        """Unlike `history`, this leaves an expired session out of Redis, which a bulk read would fill."""
        caller = self._caller(session_id, None)
        transcript = await self._transcript(caller)
        doc = await self._stores.sessions.get(caller.ref.key, history=True)
        # MongoDB learns an append's policy and encoding only when it is archived.
        state = await self._stores.live.state(caller.ref.key)
        policy = doc.policy_after(state.policy if state else "")
        encoding = state.encoding if state else doc.encoding
        return StoredSession(
            key=caller.ref.key,
            user_id=loads(parties_of(state, doc).owner or None),
            agent_id=loads(parties_of(state, doc).agent or None),
            policy=stored_policy(policy) if policy else None,
            policy_fixed=bool(doc.fixed_policy),
            encoding=encoding if transcript.last else None,
            pins=loads(doc.pins),
            record=doc.notes(),
            entries=(row.entry() async for row in transcript.scan(1, transcript.last, page=1000)),
            is_private=lambda seq: ranges.touch(transcript.doc.user_memory.private, seq, seq),
        )

    async def user_records(self, user_id: str) -> dict[str | None, Record]:
        """The user's shared record, under None, and that of each agent."""
        return await records_of(self._stores, self._user(user_id))

    async def keep_removed(
        self,
        removed: Mapping[str, datetime],
        session_id: str | None,
        user_id: str | None,
        agent_id: str | None,
    ) -> None:
        """Keep away the notes that were removed from an exported record, when its messages are read."""
        await keep_removed(self._stores, self._record(session_id, user_id, agent_id), removed)

    async def restore_notes(self, notes: Sequence[Note], user_id: str, agent_id: str | None) -> None:
        """Put the `restorable` notes of an export in a user's record."""
        await restore_notes(self._stores, self._user(user_id, agent_id), notes, self._redacted)

    async def refused_messages(self, user_id: str) -> list[dict[str, Any]]:
        """What this user appended to sessions that turned out to belong to someone else."""
        return [
            {
                "session_id": loads(name),
                "at": row.said,
                "message": row.message,
                "metadata": loads(row.metadata),
            }
            for name, row in await self._stores.refused.of_user(self._user(user_id).key)
        ]

    async def _transcript(self, caller: Caller) -> Transcript:
        stores = self._stores
        if await stores.live.state(caller.ref.key):
            return await open_transcript(stores, caller)
        doc = await stores.sessions.get(caller.ref.key)
        return Transcript(stores, doc, await stores.messages.last_seq(doc) if doc.stored else 0)


def first_message_id(session_key: str, idempotency_key: str, messages: Sequence[dict[str, Any]]) -> str:
    """The id that an append with this idempotency key gives its first message."""
    return message_id(keyed_name(session_key, idempotency_key, messages), 0)


def check_pins(pins: Mapping[str, str | None]) -> None:
    """Raise what `pin` would for these pins of one session, without storing any."""
    for name, text in pins.items():
        check_id(name, "a pin's name")
        if text is not None:
            check_text(text, f"the pin {name!r}", MAX_PIN_BYTES)
    if len(dumps(pins).encode()) > MAX_PIN_BYTES:
        raise InvalidInput("a session's pins may take 1 MiB in all")


def check_added_notes(notes: Sequence[tuple[object, object]]) -> None:
    """Raise what `add_note` would for these sections and texts of one record, without storing any."""
    if len(notes) > MAX_ADDED_NOTES:
        raise InvalidInput(f"a record takes {MAX_ADDED_NOTES} added notes")
    for section, text in notes:
        if section not in SECTIONS:
            raise InvalidInput(f"a note's section must be one of {', '.join(SECTIONS)}")
        check_text(text, "a note's text", MAX_NOTE_LENGTH)
