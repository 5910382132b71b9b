"""The project's own format: a JSON object for each session, on one line.

    {"format": 3, "session_id": ..., "user_id": ..., "agent_id": ..., "policy": ..., "policy_fixed": ...,
     "pins": {...}, "metadata": {...}, "notes": [...], "hidden": [...], "removed": {...}, "messages": [...],
     "details": [{"id", "seq", "at", "metadata", "importance"}, ...]}

What we know about a message is in "details", at the same index. That leaves "messages" exactly as they
were appended, and readable by anything that takes OpenAI's format. In a group, a message's details also
have its "speaker_id".
"""

from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter, ValidationError

from memory_store.service import EXPORT_FORMAT as FORMAT
from memory_worker.transfer.readers.model import BadFile, Conversation, describe, within

FORMATS = range(1, FORMAT + 1)
_REMOVED = TypeAdapter(dict[str, AwareDatetime])


class _Detail(BaseModel):
    id: str | None = None
    seq: int | None = None
    at: AwareDatetime | None = None
    private: bool = False
    speaker_id: str | None = None
    importance: Annotated[float, Field(allow_inf_nan=False)] | None = None


def is_export(record: dict[str, Any]) -> bool:
    # Other tools have a "format" too, holding a name such as "chatml".
    return type(record.get("format")) in (int, float) or record.get("format") in [*map(str, FORMATS)]


def restore(conversation: Conversation, record: dict[str, Any], place: str) -> None:
    """Add to `conversation` what an exported `record` holds beside its messages."""
    if record["format"] not in (*FORMATS, *map(str, FORMATS)):
        cause = f"this is export format {record['format']}, but this version reads only formats 1 to {FORMAT}"
        raise BadFile(place, cause)
    conversation.agent_id = record.get("agent_id")
    try:
        conversation.removed = _REMOVED.validate_python(record.get("removed") or {})
    except ValidationError:
        raise BadFile(place, '"removed" must be an object of times') from None
    conversation.policy = _object(record, "policy", place)
    conversation.metadata = _object(record, "metadata", place) or {}
    conversation.pins = _object(record, "pins", place) or {}
    for name, text in conversation.pins.items():
        if not isinstance(text, str) and (name, text) != ("system", None):
            raise BadFile(place, f"the pin {name!r} must be a string, not {describe(text)}")
    conversation.policy_fixed = record.get("policy_fixed") is True
    for name in ("notes", "hidden"):  # "removed" says which are to be hidden again
        notes = record.get(name) or []
        if not isinstance(notes, list) or not all(isinstance(note, dict) for note in notes):
            raise BadFile(place, f'"{name}" must be an array of objects')
        conversation.notes += notes

    details = record.get("details")
    if details is None:
        return
    if not isinstance(details, list) or len(details) != len(conversation.entries):
        found = len(details) if isinstance(details, list) else describe(details)
        cause = f'"details" needs one item for each of the {len(conversation.entries)} messages, not {found}'
        raise BadFile(place, cause)
    # Before format 3, only the policy told that a session was private.
    is_private = (conversation.policy or {}).get("user_memory") in ("off", "read")
    for number, (entry, given) in enumerate(zip(conversation.entries, details, strict=True), 1):
        where = within(place, f"details of message {number}")
        detail = _detail(given, where)
        entry.id, entry.seq, entry.at = detail.id, detail.seq, detail.at
        entry.speaker_id = detail.speaker_id
        entry.private = detail.private or is_private
        if "agent_id" in given:
            entry.former_agent = _former_agent(given["agent_id"], where)
        entry.metadata = _object(given, "metadata", where)
        if detail.importance is not None:
            entry.importance = detail.importance


def _detail(given: object, place: str) -> _Detail:
    if not isinstance(given, dict):
        raise BadFile(place, f"expected an object, found {describe(given)}")
    try:
        return _Detail.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f'"{problem["loc"][0]}" is {problem["input"]!r:.60}. {problem["msg"]}'
        raise BadFile(place, cause) from error


def _former_agent(value: object, place: str) -> str:
    if value is not None and not (value and isinstance(value, str)):
        raise BadFile(place, f'"agent_id" must be an id or null, not {describe(value)}')
    return value or ""


def _object(record: dict[str, Any], key: str, place: str) -> dict[str, Any] | None:
    value = record.get(key)
    if value is not None and not isinstance(value, dict):
        raise BadFile(place, f'"{key}" must be an object, not {describe(value)}')
    return value
