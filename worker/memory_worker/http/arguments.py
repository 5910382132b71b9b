"""The body of each call.

These models refuse unknown and missing fields. A `_Given` value goes to the client as it came, so the rules
about it are written once: its annotation here only describes it in the OpenAPI document.
"""

from typing import Annotated, Any, Literal, NotRequired, TypeVar

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    create_model,
    with_config,
)
from typing_extensions import TypedDict

import memory_store
from memory_store.checks import MAX_APPEND_MESSAGES, MAX_ID_LENGTH
from memory_store.formats.openai_chat import ROLES
from memory_store.session.browse import MAX_PAGE
from memory_store.session.edit import MAX_NOTE_LENGTH, MAX_PIN_BYTES

MAX_FLUSH_SECONDS = 300

_T = TypeVar("_T")
_Given = Annotated[_T, SkipValidation]
_Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
_Count = Annotated[int, Field(ge=1)]
_Limit = Annotated[int, Field(ge=1, le=MAX_PAGE)]
_Scope = Literal["session", "user"]


def _written_out(value: object) -> object:
    """Pydantic would take a number too, and guess whether it counts seconds or milliseconds."""
    if not isinstance(value, str) or ":" not in value:
        raise ValueError("expected a time such as 2026-03-01T09:30:00+08:00")
    return value


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


@with_config(ConfigDict(extra="allow"))
class Message(TypedDict):
    """An OpenAI chat message. It is stored as given, with any other fields."""

    role: Literal[*ROLES]  # type: ignore[valid-type]
    content: NotRequired[str | list[dict[str, Any]] | None]


_policy_fields: dict[str, Any] = {n: (f.annotation, f) for n, f in memory_store.Policy.model_fields.items()}
_policy_fields["retention"] = (
    Annotated[float, Field(gt=0)] | None,
    Field(None, description="A session with no append for this many seconds is deleted."),
)
Policy = create_model(
    "Policy", __base__=Arguments, __doc__="The rules for one session's context.", **_policy_fields
)


class OnSession(Arguments):
    session_id: _Given[_Id]
    user_id: _Given[_Id | None] = None
    """The first one given owns the session, and any other is refused."""


class OnRecord(Arguments):
    session_id: _Given[_Id | None] = None
    user_id: _Given[_Id | None] = None
    """Alone, it chooses the user. With `session_id`, it is checked against the session's owner."""


class Append(OnSession):
    messages: _Given[Annotated[list[Message], Field(min_length=1, max_length=MAX_APPEND_MESSAGES)]]
    policy: Policy | None = None  # type: ignore[valid-type]
    """The session's policy from now on, unless `configure` has fixed one."""
    idempotency_key: _Given[_Id | None] = None
    """The same as the Idempotency-Key header, for keys that a header can't hold."""
    at: Annotated[AwareDatetime, Field(strict=False), BeforeValidator(_written_out)] | None = None
    """When the messages were said."""
    importance: _Given[Annotated[float, Field(ge=0)]] = 1.0
    """Above 1, the messages are quoted in memory once they leave the window."""
    metadata: _Given[dict[str, Any] | None] = None
    if_version: _Given[Annotated[int, Field(ge=0, le=2**53)] | None] = None
    """A context's `version`. The append is refused if anything was erased since."""


class ContextQuery(OnSession):
    instructions: _Given[str | None] = None
    """These take the place of the stored ones. They are counted, never stored."""
    tools: _Given[list[Any] | None] = None
    """The tool definitions that go to the model. They are counted, never stored."""
    max_tokens: _Given[_Count | None] = None
    """Lowers the session's budget."""
    query: _Given[str | None] = None
    """Recalls old messages that match it."""
    recall_tokens: _Given[Annotated[int, Field(ge=0)] | None] = None
    recall_from: _Given[_Scope] = "session"


class Flush(OnSession):
    until: _Given[Literal["archived", "summarized", "profiled"]] = "archived"
    timeout: float = Field(default=30, ge=0, le=MAX_FLUSH_SECONDS)
    """In seconds."""


class History(OnSession):
    cursor: _Given[str | None] = None
    """The `next` of the page before."""
    limit: _Given[_Limit] = 100
    newest_first: bool = False


class Expand(OnSession):
    first: _Given[_Count]
    last: _Given[_Count]


class Sessions(Arguments):
    user_id: _Given[_Id | None] = None
    cursor: _Given[str | None] = None
    """The `next` of the page before."""
    limit: _Given[_Limit] = 100


class Search(OnRecord):
    query: _Given[str]
    limit: _Given[Annotated[int, Field(ge=1, le=1000)]] = 10


class RunTool(OnSession):
    name: str
    arguments: str | dict[str, Any]
    """As the model gave them."""
    recall_from: _Given[_Scope] = "session"
    max_tokens: _Given[Annotated[int, Field(ge=200)]] = 1000


class Pin(OnSession):
    text: _Given[Annotated[str, Field(min_length=1, max_length=MAX_PIN_BYTES)]]
    name: _Given[_Id | None] = None


class Unpin(OnSession):
    name: _Given[_Id]


class Configure(OnSession):
    policy: Policy  # type: ignore[valid-type]


class Notes(OnRecord):
    history: bool = False
    """Adds the notes that have ended."""


class AddNote(OnRecord):
    text: _Given[Annotated[str, Field(min_length=1, max_length=MAX_NOTE_LENGTH)]]
    section: _Given[Literal["goals", "done", "open"]] = "goals"


class RemoveNote(OnRecord):
    note_id: _Given[_Id]


class Rewind(OnSession):
    before: _Given[_Id]
    """The id of the first message to erase."""


class DeleteMessages(OnSession):
    ids: _Given[Annotated[list[_Id], Field(max_length=MAX_PAGE)]]


class DeleteUser(Arguments):
    user_id: _Given[_Id]
