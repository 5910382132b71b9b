"""What the client package offers to `memory_worker`'s HTTP API and commands, beyond the public calls.

This is not for backends, and may change in any release. Add to it only what no public call can do.
"""

import copy
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from memory_store.checks import check_id, check_text
from memory_store.client import Memory
from memory_store.codec import dumps
from memory_store.context.system_message import STORED as SYSTEM_PIN
from memory_store.errors import InvalidInput, LargerThanLimit
from memory_store.export import FORMAT as EXPORT_FORMAT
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
from memory_store.notes.blocklist import renumbered
from memory_store.notes.record import Note, Record
from memory_store.policy import STICKY, Policy, policy_text
from memory_store.session.append import check_append, keyed_name
from memory_store.session.edit import MAX_PIN_BYTES
from memory_store.session.metadata import check_metadata
from memory_store.session.namespace import UNCHANGED
from memory_store.session.stored import StoredSession, stored_session, why_missing
from memory_store.storage.redis.batch import message_id
from memory_store.storage.stores import Stores
from memory_store.turns import Parties, Turn, quotes_chat
from memory_store.user_memory.edit import MAX_ADDED_NOTES, MAX_NOTE_LENGTH, SECTIONS, keep_removed
from memory_store.user_memory.restore import restorable, restore_notes

__all__ = [
    "EXPORT_FORMAT",
    "OPTIONAL_FIELDS",
    "ROLES",
    "STICKY",
    "SYSTEM_PIN",
    "UNCHANGED",
    "Inspector",
    "LargerThanLimit",
    "Parties",
    "Record",
    "ServiceMemory",
    "StoredSession",
    "Turn",
    "check_added_notes",
    "check_append",
    "check_metadata",
    "check_pins",
    "content_of",
    "fields_in",
    "first_message_id",
    "quotes_chat",
    "recognize",
    "renumbered",
    "restorable",
    "vercel_parts",
    "vercel_steps",
]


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

    def as_tenant(self, namespace: str) -> Self:
        """A client for the holder of a namespace's key. It can't raise or lift `max_bytes`."""
        other = self.with_namespace(namespace)
        other._may_raise_limit = False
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

    async def why_missing(self, session_id: str) -> str | None:
        """A message that says there is no such session, or None if there is one."""
        return await why_missing(self._stores, self._caller(session_id, None).ref)

    async def stored_session(self, session_id: str) -> StoredSession:
        return await stored_session(self._stores, self._caller(session_id, None).ref)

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
