"""Naming and checking what a file holds, before anything is stored. No I/O."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from memory_store import InvalidInput, Note, Policy
from memory_store.checks import check_id
from memory_store.service import (
    STICKY,
    check_added_notes,
    check_append,
    check_metadata,
    check_pins,
    restorable,
)
from memory_worker.transfer.readers import BadFile, Conversation, Reading
from memory_worker.transfer.readers.spool import Spool


@dataclass(frozen=True, slots=True)
class Incoming:
    """A conversation that the client will accept."""

    conversation: Conversation
    session_id: str | None
    """None for a user's own notes."""
    by_position: bool
    """Whether the session id was made from its position in the file, and not given by the file."""
    user_id: str | None
    policy: Policy | None
    policy_fixed: bool
    notes: list[tuple[Any, str]]
    """Section and text of the notes that a person added. Workers write the others anew."""
    restored: list[Note]
    """For a user's own notes: those of people and agents that come back whole, and so are not in `notes`."""

    @property
    def parties(self) -> dict[str, Any]:
        """The keyword arguments that name its user and its agent."""
        return {"user_id": self.user_id, "agent_id": self.conversation.agent_id}


def check_file(
    conversations: Iterable[Conversation],
    stem: str,
    session: str | None,
    user: str | None,
    policy: Policy | None,
    reading: Reading,
) -> Iterator[Incoming]:
    """`session`, `user` and `policy` override the file's own. Raises `BadFile`."""
    count = 0
    if session:
        conversations = Spool(conversations)
        count = sum(not _is_user(conversation) for conversation in conversations)
    number = 0
    taken: dict[str, str] = {}
    for conversation in conversations:
        name, by_position = None, False
        if not _is_user(conversation):
            number += 1
            numbered = _numbered(session or stem, number)
            name = numbered if session else conversation.id or numbered
            by_position = count > 1 if session else conversation.id is None
            if name in taken and conversation.id_is_guessed and not session:
                text = f"{taken[name]} has the id {name!r} too. Those that repeat an id are named by position"
                reading.remark("repeated", conversation.place, text)
                name, by_position = numbered, True
            if name in taken:
                cause = f"its session id {name!r} is also that of {taken[name]}; --session numbers them anew"
                raise BadFile(conversation.place, cause)
            taken[name] = conversation.place
        with _at(conversation.place):
            owner = user or conversation.user_id
            for value, what in (
                (name, "the session id"),
                (owner, "user_id"),
                (conversation.agent_id, "agent_id"),
            ):
                if value is not None:
                    check_id(value, what)
            check_pins(conversation.pins)
            check_metadata(conversation.metadata)
            rules = _policy_of(conversation, policy)
            fixed = conversation.policy_fixed and rules is not None
            _added_notes(conversation.notes)
            restored = restorable(conversation.notes) if name is None else []
            ids = [note.id for note in restored]
            notes = _added_notes([note for note in conversation.notes if note.get("id") not in ids])
        for entry in conversation.entries:
            with _at(entry.place):
                check_append([entry.message], entry.at, entry.importance, entry.metadata)
                if entry.former_agent:
                    check_id(entry.former_agent, "agent_id")
                if entry.speaker_id is not None and check_id(entry.speaker_id, "speaker_id") and owner:
                    raise InvalidInput(f"it has a speaker_id, and a group can't belong to the user {owner!r}")
        yield Incoming(conversation, name, by_position, owner, rules, fixed, notes, restored)


def _numbered(name: str, number: int) -> str:
    # The first has no suffix, so that it keeps its id when the file gains a second.
    return f"{name}-{number}" if number > 1 else name


def _policy_of(conversation: Conversation, override: Policy | None) -> Policy | None:
    """The file's policy or the override, which keeps the file's `STICKY` fields unless it names them."""
    if conversation.policy is None:
        return override
    # An export lists every field, so there a default doesn't count as named.
    fields = parse_policy(conversation.policy).model_dump(exclude_defaults=True)
    if override is None:
        return Policy(**fields)
    kept = {name: value for name, value in fields.items() if name in STICKY}
    return Policy(**kept | override.model_dump(exclude_unset=True))


def parse_policy(given: str | dict[str, Any]) -> Policy:
    try:
        fields = json.loads(given) if isinstance(given, str) else given
    except ValueError:
        fields = None
    if not isinstance(fields, dict) or "self" in fields:
        raise InvalidInput('a policy must be a JSON object of its fields, such as {"max_tokens": 4000}')
    return Policy(**fields)


def _is_user(conversation: Conversation) -> bool:
    return conversation.id is None and conversation.user_id is not None and not conversation.entries


def _added_notes(notes: list[dict[str, Any]]) -> list[tuple[Any, str]]:
    added: list[tuple[Any, Any]] = [
        (note.get("section"), note.get("text"))
        for note in notes
        if note.get("origin") == "person" and note.get("status", "current") == "current"
    ]
    check_added_notes(added)
    return added


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise BadFile(place, str(error).removeprefix("messages[0]").lstrip(".: ")) from None
