"""The context that a caller gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from memory_store import ranges
from memory_store.context.layout import Layout
from memory_store.formats import Message
from memory_store.formats.anthropic import AnthropicRequest, to_anthropic
from memory_store.formats.openai_chat import USER


@dataclass(frozen=True, slots=True)
class Coverage:
    """Inclusive seq ranges. Every message of the session is in exactly one of the first four lists."""

    verbatim: list[tuple[int, int]]
    shortened: list[tuple[int, int]]
    summarized: list[tuple[int, int]]
    omitted: list[tuple[int, int]]
    recalled: list[tuple[int, int]]


class Recalled(NamedTuple):
    """Old messages brought back for a query, as one message."""

    message: Message
    tokens: int
    seqs: Sequence[int]
    """Those of them that belong to this session."""


class Context:
    """What to send to the model."""

    __slots__ = ("_layout", "_recalled", "budget", "degraded", "messages", "summary", "tokens", "version")

    def __init__(self, layout: Layout, degraded: list[str], recalled: Recalled | None = None) -> None:
        self._layout = layout
        self._recalled = recalled
        self.messages: list[dict[str, Any]] = layout.head + layout.window.messages
        """OpenAI chat messages, which belong to the caller."""
        self.tokens: int = layout.tokens
        """The cost of the messages and of the call's tools. Never more than `budget`."""
        self.budget: int = layout.budget
        self.summary: str = layout.memory.text
        """The memory as it stands in the messages, or an empty string."""
        self.version: int = layout.view.version
        """Changes with every erasure. Pass it to `append` as `if_version`."""
        self.degraded: list[str] = degraded
        """Why this context may hold less than it should. Usually empty."""
        if recalled:
            self.messages.insert(len(layout.head) + max(layout.window.kinds.rfind(USER), 0), recalled.message)
            self.tokens += recalled.tokens

    def __repr__(self) -> str:
        return f"<Context of {len(self.messages)} messages, {self.tokens} of {self.budget} tokens>"

    def to_anthropic(self) -> AnthropicRequest:
        """`system`, if there is one, and `messages`, as keyword arguments for Anthropic's Messages API."""
        return to_anthropic(self.messages)

    @property
    def tokens_by_part(self) -> dict[str, int]:
        """`tokens`, split into pins (with instructions), tools, memory, window and recalled."""
        layout = self._layout
        recalled = self._recalled.tokens if self._recalled else 0
        memory = layout.head_tokens - layout.pin_tokens
        parts = {"pins": layout.pin_tokens, "tools": layout.tool_tokens, "memory": memory}
        return {**parts, "window": self.tokens - sum(parts.values()) - recalled, "recalled": recalled}

    @property
    def coverage(self) -> Coverage | None:
        """What became of each message, or None while the session's seqs aren't final."""
        layout = self._layout
        view = layout.view
        if view.last is None:
            return None
        marks = {seq: mark for seq, mark in zip(layout.window.seqs, layout.window.marks, strict=True) if seq}
        stored = [line.seq for line in layout.stored]
        shortened = ranges.of(seq for seq, mark in marks.items() if mark.isupper())
        verbatim = ranges.of([*(s for s, m in marks.items() if m.islower()), *(stored * layout.shows_stored)])
        taken = [*verbatim, *shortened, *view.header.erased_ranges()]
        through = 0 if view.policy.strategy == "window" else view.header.through
        summarized = ranges.subtract((1, through), [*taken, *ranges.of(stored)])
        omitted = ranges.subtract((1, view.last), [*taken, *summarized])
        recalled = ranges.of(self._recalled.seqs if self._recalled else ())
        return Coverage(verbatim, shortened, summarized, omitted, recalled)
