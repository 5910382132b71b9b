"""How much a session's context may hold, and what happens to the rest."""

from datetime import timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from memory_store.checks import check_id, check_number
from memory_store.codec import dumps, loads
from memory_store.errors import InvalidInput, Unreadable
from memory_store.model_sizes import size_and_encoding

_Count = Annotated[int, Field(strict=True, ge=1, le=100_000_000)]

STICKY = ("retention", "user_memory")
"""The fields that a session keeps until a policy names them. append.lua has the same list."""


class Policy(BaseModel):
    """The rules for one session's context. A bad value raises `InvalidInput`."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    strategy: Literal["window", "summary", "hybrid"] = "hybrid"
    """Newest messages only; fold the older half on the trigger; or fold all but `keep_rounds`."""
    max_tokens: _Count = 8192
    """Hard limit on the context."""
    reserve: Annotated[int, Field(strict=True, ge=0)] = 0
    """Tokens that workers leave free for per-call instructions and tools."""
    compress_at: Annotated[float, Field(gt=0, le=1)] = 0.7
    """The trigger, as a share of what remains after pins and `reserve`."""
    max_rounds: _Count | None = None
    """More rounds than this trigger a compaction. Under "window", the window's size."""
    max_messages: _Count | None = None
    """The same, in messages."""
    keep_rounds: _Count = 5
    """Rounds that a "hybrid" compaction keeps, where they leave room to grow."""
    drop_messages: _Count | None = None
    """Under "window", messages leave so many at a time, so that a provider can cache the rest."""
    keep_tools: Annotated[
        tuple[Annotated[str, Field(min_length=1, max_length=256)], ...], Field(max_length=32)
    ] = ()
    """Names of tools whose newest result is never stubbed or folded away, such as a plan."""
    summary_tokens: _Count | None = None
    """Cap on the rendered memory. By default, a share of what remains after pins and `reserve`."""
    memory_role: Literal["system", "user"] = "system"
    """Whether memory is part of the system message, or a user message of its own."""
    encoding: Annotated[
        str, Field(pattern=r"^(o200k_base|cl100k_base|hf:[^\x00-\x1f]+)$", max_length=512)
    ] = "o200k_base"
    """The tokenizer: one of OpenAI's, or "hf:" and a Hugging Face model's name or a folder with
    tokenizer.json. It is fixed once a session has begun."""
    retention: Annotated[timedelta, Field(gt=timedelta(0), le=timedelta(days=36_500))] | None = None
    """A session with no append for this long is deleted. A policy that doesn't name it leaves it as it is."""
    user_memory: Literal["read_write", "read", "off"] = "read_write"
    """Whether the session sees what is known of its owner, and adds to it: by notes, search and recall.
    A policy that doesn't name it leaves it as it is."""
    timestamps: Annotated[bool, Field(strict=True)] = False
    """Marks the date, the time and the gap where the talk resumes after an hour or more."""

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            causes = (": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors())
            text = "; ".join(cause.removeprefix("Value error, ") for cause in causes)
            raise InvalidInput(f"invalid policy: {text}") from None

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        for name in ("reserve", "summary_tokens"):
            if (getattr(self, name) or 0) >= self.max_tokens:
                raise ValueError(f"{name} must be less than max_tokens")
        return self

    @classmethod
    def for_model(
        cls, name: str, *, context_window: int | None = None, reply_tokens: int | None = None, **fields: Any
    ) -> Self:
        """A policy whose budget is the model's size less room for the reply.

        Give `context_window` for a model that isn't known here. `reply_tokens` is by default a quarter
        of the size, and at most 32,768. Other keywords are fields of the policy, and `max_tokens` can
        only lower the budget.
        """
        size, encoding = size_and_encoding(check_id(name, "name"))
        size = size if context_window is None else check_number(context_window, "context_window", 1)
        if size is None:
            raise InvalidInput(f"the size of model {name!r} is not known: pass context_window=<tokens>")
        reply = min(size // 4, 32_768) if reply_tokens is None else reply_tokens
        room = size - check_number(reply, "reply_tokens", 0, size - 1)
        budget = check_number(fields.pop("max_tokens", room), "max_tokens", 1, room)
        return cls(**{"max_tokens": budget, "encoding": encoding, **fields})


@lru_cache(maxsize=256)
def stored_policy(text: str | None) -> Policy:
    """The policy that the stores hold as JSON, or the default for a session without one.

    Fields from a newer release are ignored. They stay in the text, which the stores pass on as it is.
    """
    try:
        return Policy(
            **{name: value for name, value in loads(text or "{}").items() if name in Policy.model_fields}
        )
    except (InvalidInput, AttributeError):
        raise Unreadable("the session's policy is damaged, or from a newer release of memory-store") from None


def policy_text(policy: Policy) -> str:
    """The JSON that `stored_policy` reads. Stored defaults must keep their meaning in later releases."""
    named = [name for name in STICKY if name in policy.model_fields_set]
    fields = policy.model_dump(mode="json", exclude_defaults=True, exclude=set(STICKY))
    return dumps(fields | policy.model_dump(mode="json", include=set(named)))


@lru_cache(maxsize=256)
def with_sticky(text: str, earlier: str) -> str:
    """A stored policy, with the `STICKY` fields of an earlier one that it doesn't name itself."""
    if not (text and earlier) or text == earlier:
        return text or earlier
    named, before = stored_policy(text).model_fields_set, stored_policy(earlier).model_fields_set
    kept = {name: loads(earlier)[name] for name in STICKY if name in before - named}
    return dumps(loads(text) | kept) if kept else text


@lru_cache(maxsize=256)
def named_user_memory(text: str) -> str:
    """The `user_memory` that a stored policy names, or else nothing."""
    policy = stored_policy(text)
    return policy.user_memory if "user_memory" in policy.model_fields_set else ""


def adds_user_notes(policy: Policy) -> bool:
    return policy.user_memory == "read_write" and policy.strategy != "window"
