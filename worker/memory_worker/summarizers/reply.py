"""Parsing the LLM's reply. Errors never quote it, since they are logged."""

import json
import re
from collections.abc import Callable
from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, WrapValidator

from memory_worker.summarizers.base import Rejected
from memory_worker.summarizers.prompt import FORM


def _or_none(value: object, validate: Callable[[object], object]) -> object:
    try:
        return validate(value)
    except ValidationError:
        return None


_HINT = WrapValidator(_or_none)
"""For a field that has a default. A slip in one is no reason to lose the whole reply."""
_LISTED = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


class Proposal(BaseModel):
    """A change as the model gave it."""

    op: Literal["add", "replace", "close", "forget"]
    ids: Annotated[list[str | int] | None, _LISTED] = None
    about: Annotated[Literal["user", "session"] | None, _HINT] = None
    section: Annotated[Literal["goals", "done", "open"] | None, _HINT] = None
    key: Annotated[str | None, _HINT] = None
    text: str | None = None
    quote: Annotated[str | None, _HINT] = None
    importance: Annotated[int | None, _HINT] = None
    first: Annotated[int | None, _HINT] = None
    last: Annotated[int | None, _HINT] = None


class Reply(BaseModel):
    changes: list[Proposal] = Field(max_length=500)
    summary: Annotated[str | None, _HINT] = None


def parse(reply: str) -> Reply:
    try:
        return Reply.model_validate(_json_in(reply))
    except ValidationError:
        raise Rejected("the LLM's reply does not have the form of a list of changes") from None


def _json_in(reply: str) -> object:
    """The last object with changes: a model may draft before it answers, and cite the form afterwards."""
    decoder, found, end = json.JSONDecoder(strict=False), None, 0
    answer = reply.rpartition("</think>")[2].replace(FORM, "")
    for start in islice(re.finditer(r'\{\s*"', answer), 1000):
        try:
            value, stop = decoder.raw_decode(answer, start.start()) if start.start() >= end else ({}, end)
        except (ValueError, RecursionError):
            continue
        end = stop
        if "changes" in value and (value["changes"] or found is None):
            found = value
    if found is None:
        raise Rejected("the LLM's reply holds no JSON object with changes")
    return found
