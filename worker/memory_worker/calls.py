"""The client's calls with JSON in and out, derived from the methods of `Memory`.

A method's parameters give the request's fields, its return type the reply, and its docstring the
descriptions (`Args:`) and the errors that only it raises (`Raises:`). Nothing here knows of HTTP.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, make_dataclass
from datetime import date, datetime, timedelta
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, get_args, get_origin

import docstring_parser
from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    ValidationError,
    create_model,
    with_config,
)
from pydantic.alias_generators import to_pascal
from typing_extensions import TypedDict

import memory_store
from memory_store import Coverage, Hit, Hits, InvalidInput, Memory, Page
from memory_store.service import ROLES, UNCHANGED
from memory_store.signatures import Conversation, Messages, ReplyField


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


@with_config(ConfigDict(extra="allow"))
class Message(TypedDict):
    """An OpenAI chat message, a Responses item, an Anthropic message or a Gemini content.

    It is stored as given, with any other fields.
    """

    role: NotRequired[Literal[*ROLES, "model", "function"]]  # type: ignore[valid-type]
    # A chat message may hold anything in these two, as in any field that chat doesn't have.
    type: NotRequired[Any]
    parts: NotRequired[Any]
    content: NotRequired[str | list[dict[str, Any]] | None]


@dataclass
class Context:
    """What to send to the model. `coverage` is null while the session's seqs aren't final."""

    messages: list[Message]
    request: Annotated[
        dict[str, Any] | None,
        Field(description='The arguments for that API, system text included. Null for "openai".'),
    ]
    tokens: int
    budget: int
    tokens_by_part: dict[str, int]
    summary: str
    coverage: Coverage | None
    version: int
    degraded: list[str]


@dataclass
class HitList:
    """`degraded` is there only if other messages may match too, and says why they were not searched."""

    items: list[Hit]
    degraded: list[str] = field(default_factory=list)


@dataclass
class Done:
    """An empty object."""


_policy_fields: dict[str, Any] = {n: (f.annotation, f) for n, f in memory_store.Policy.model_fields.items()}
_policy_fields["keep_tools"] = (list[str], Field([], description=_policy_fields["keep_tools"][1].description))
_policy_fields["retention"] = (
    Annotated[float, Field(gt=0)] | None,
    Field(
        None,
        description="A session with no append for this many seconds is deleted. Left out, it stays as it is.",
    ),
)
Policy: Any = create_model(
    "Policy", __base__=Arguments, __doc__="The rules for one session's context.", **_policy_fields
)


def _require_text(value: object) -> object:
    """Pydantic would take a number as a time too, and guess whether it counts seconds or milliseconds."""
    if not isinstance(value, str) or ":" not in value:
        raise ValueError("expected a time such as 2026-03-01T09:30:00+08:00")
    return value


def _require_day(value: object) -> date:
    if not isinstance(value, str) or not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        raise ValueError("expected a day such as 2026-03-01")
    return date.fromisoformat(value)


# Only these types are validated here. Any other value goes to the client as it came, and is checked there.
_VALIDATED: dict[Any, Any] = {
    bool: bool,
    date: Annotated[date, BeforeValidator(_require_day)],
    datetime: Annotated[AwareDatetime, Field(strict=False), BeforeValidator(_require_text)],
    memory_store.Policy: Policy,
}
_VALIDATED |= {python | None: json | None for python, json in _VALIDATED.items()}
_VALIDATED[timedelta | float | None] = Annotated[Annotated[float, Field(ge=1)] | None, SkipValidation]
_IN_JSON: dict[Any, Any] = {memory_store.Policy: Policy, timedelta | None: float | None}
"""The fields of a reply whose type is another in JSON, where a span of time is in seconds."""


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    description: str
    request: type[Arguments]
    reply: type
    to_reply: Callable[[Any], object]
    """Turns the method's result into an object with the fields of `reply`."""
    raises: tuple[str, ...] = ()
    """Class names."""

    def arguments(self, body: object) -> dict[str, Any]:
        """The keyword arguments that a parsed JSON body stands for. Raises `InvalidInput`."""
        if not isinstance(body, dict):
            raise InvalidInput("the body must be a JSON object of the call's arguments")
        try:
            given = vars(self.request.model_validate(body))
        except ValidationError as error:
            causes = (
                f"{'.'.join(map(str, problem['loc']))[:80] or 'the body'}: "
                + problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()[:5]
            )
            raise InvalidInput("; ".join(causes)) from None
        # Only the fields that the body names are passed on: a session keeps some of those that it doesn't.
        return {
            name: memory_store.Policy(**v.model_dump(exclude_unset=True)) if type(v) is Policy else v
            for name, v in given.items()
        }


def public_methods() -> dict[str, Callable[..., Any]]:
    """Every public coroutine of `Memory` is a call, except `close`."""
    return {
        name: method
        for name, method in vars(Memory).items()
        if inspect.iscoroutinefunction(method) and not name.startswith("_") and name != "close"
    }


def describe(method: Callable[..., Any], more_fields: Mapping[str, Any] | None = None) -> Call:
    """`more_fields`, in the form that `create_model` takes, add to the parameters or replace them."""
    doc = _docstring(method)
    reply_name, reply, to_reply = _reply(inspect.signature(method).return_annotation)
    name = to_pascal(method.__name__)
    name += "Query" * (name in (reply_name, *memory_store.__all__))
    request = create_model(
        name,
        __base__=Arguments,
        **{**request_fields(method), **(more_fields or {})},
    )
    gap = "\n\n" if doc.blank_after_short_description else "\n"
    description = gap.join(filter(None, [doc.short_description, doc.long_description]))
    raises = tuple(error.type_name or "" for error in doc.raises)
    return Call(method.__name__, description, request, reply, to_reply, raises)


def request_fields(method: Callable[..., Any]) -> dict[str, Any]:
    """A method's parameters, in the form that `create_model` takes."""
    texts = {arg.arg_name: " ".join((arg.description or "").split()) for arg in _docstring(method).params}
    found = {}
    for name, parameter in list(inspect.signature(method).parameters.items())[1:]:
        hint: Any = parameter.annotation
        inner, *limits = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        if limits and get_origin(inner) is Sequence:  # pydantic leaves a Sequence's limits out of its schema
            item: Any = Message if hint in (Messages, Conversation) else get_args(inner)[0]
            hint = Annotated[list[item], *limits]
        hint = _VALIDATED.get(hint) or Annotated[hint, SkipValidation]
        if name in texts:
            hint = Annotated[hint, Field(description=texts[name])]
        default = (
            Field(default_factory=lambda: UNCHANGED) if parameter.default is UNCHANGED else parameter.default
        )
        found[name] = (hint, ... if default is parameter.empty else default)
    return found


def _docstring(method: Callable[..., Any]) -> docstring_parser.Docstring:
    return docstring_parser.parse(method.__doc__ or "", docstring_parser.DocstringStyle.GOOGLE)


@cache
def _reply(hint: Any) -> tuple[str, type, Callable[[Any], object]]:
    """The name, type and `to_reply` of a return type's reply: always an object, so that it can grow."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint is None:
        return "Done", Done, lambda _: {}
    if hint is memory_store.Context:
        return "Context", Context, _context_reply
    if hint is Hits:
        return "HitList", HitList, _hits_reply
    if origin is Page:
        name = f"{parts[0].__name__}Page"
        text = "`next` is the cursor for the following page, or null after the last."
        return name, _object(name, text, {"items": list[parts[0]], "next": str | None}), lambda page: page  # type: ignore[valid-type]
    if origin is list:
        name = f"{parts[0].__name__}List"
        return name, _object(name, None, {"items": hint}), lambda items: {"items": items}
    if origin is Annotated and isinstance(only := parts[-1], ReplyField):
        name = to_pascal(only.name)
        reply = _object(name, only.description, {only.name: parts[0]})
        return name, reply, lambda value: {only.name: value}
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return hint.__name__, hint, lambda model: model
    if isinstance(hint, type) and is_dataclass(hint):
        types = {each.name: each.type for each in fields(hint)}
        if any(kind in _IN_JSON for kind in types.values()):
            hint = _object(
                hint.__name__, None, {name: _IN_JSON.get(kind, kind) for name, kind in types.items()}
            )
        return hint.__name__, hint, lambda result: result
    raise TypeError(f"a call that returns {hint} must annotate it with a ReplyField")


def _context_reply(context: memory_store.Context) -> dict[str, Any]:
    reply = {name: getattr(context, name) for name in Context.__annotations__}
    # A chat request holds only `messages`, and sending them twice would slow the usual read.
    return reply | {"request": None} if context.format == "openai" else reply


def _hits_reply(hits: Hits) -> dict[str, Any]:
    return {"items": list(hits)} | ({"degraded": hits.degraded} if hits.degraded else {})


def _object(name: str, description: str | None, types: dict[str, Any]) -> type:
    return make_dataclass(name, types.items(), namespace={"__doc__": description})
