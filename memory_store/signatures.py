"""The types in the signatures of `Memory`'s calls.

Their limits and descriptions go into the OpenAPI document. They enforce nothing: each call checks its
own arguments.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from memory_store.checks import MAX_APPEND_MESSAGES, MAX_ID_LENGTH
from memory_store.notes.keys import MAX_KEY_LENGTH
from memory_store.session.browse import MAX_PAGE
from memory_store.session.edit import MAX_PIN_BYTES
from memory_store.session.namespace import LEAST_BYTES, MAX_DESCRIPTION_LENGTH, MOST_KEYS
from memory_store.user_memory.edit import MAX_NOTE_LENGTH
from memory_store.user_memory.forget import MAX_ABOUT_LENGTH

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
Ids = Annotated[Sequence[Id], Field(max_length=MAX_PAGE)]
Owner = Annotated[
    Id | None, Field(description="The first one given owns the session, and any other is refused.")
]
UserOrOwner = Annotated[
    Id | None,
    Field(description="Alone, it chooses the user. With `session_id`, it must be the session's owner."),
]
Speaker = Annotated[
    Id | None,
    Field(description="In a group, which has no owner: the user who speaks, or who is being answered."),
]
Agent = Annotated[
    Id | None,
    Field(
        description="The first one given is the session's agent, and any other is refused. With `user_id` "
        "alone, it adds what this agent knows of the user to what all do."
    ),
]
Messages = Annotated[Sequence[Any], Field(min_length=1, max_length=MAX_APPEND_MESSAGES)]
Conversation = Annotated[Sequence[Any], Field(min_length=1)]
PinText = Annotated[str, Field(min_length=1, max_length=MAX_PIN_BYTES)]
NoteText = Annotated[str, Field(min_length=1, max_length=MAX_NOTE_LENGTH)]
NoteKey = Annotated[str, Field(min_length=1, max_length=MAX_KEY_LENGTH)]
Subject = Annotated[str, Field(min_length=1, max_length=MAX_ABOUT_LENGTH)]
MaxBytes = Annotated[int, Field(ge=LEAST_BYTES, le=2**50)]
ProfileKeys = Annotated[
    Mapping[str, Annotated[str, Field(min_length=1, max_length=MAX_DESCRIPTION_LENGTH)]],
    Field(json_schema_extra={"maxProperties": MOST_KEYS}),
]
Positive = Annotated[int, Field(ge=1)]
Cursor = Annotated[str | None, Field(description="The `next` of the page before.")]
PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE)]
Scope = Literal["session", "user"]


class ReplyField(NamedTuple):
    """Annotates a result that is a bare value, with the field that holds it in a JSON reply."""

    name: str
    description: str | None = None


Removed = Annotated[bool, ReplyField("removed")]
