"""The context that a caller gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from memory_store import ranges
from memory_store.context.layout import Layout
from memory_store.context.pairing import paired
from memory_store.context.thinking import Request, RequestLog, checksum, thinking_from
from memory_store.context.window import Line, Window
from memory_store.formats import USER, FormatName, Message, content_text, sendable
from memory_store.formats.anthropic_request import (
    AnthropicRequest,
    alternating,
    anthropic_request,
    without_thinking,
)
from memory_store.formats.chat import split_system
from memory_store.formats.convert import convert, user_message
from memory_store.formats.message import mark_of

RECALLED = -1
"""In the place of a seq."""

_LIST_NAMES = {"openai": "messages", "responses": "input", "anthropic": "messages", "gemini": "contents"}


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

    __slots__ = (
        "_built", "_layout", "_recalled", "_request",
        "budget", "degraded", "messages", "summary", "tokens", "version",
    )  # fmt: skip

    def __init__(self, layout: Layout, degraded: list[str], recalled: Recalled | None = None) -> None:
        self._layout = layout
        self._recalled = recalled
        self._request, messages = _request(layout, recalled)
        self._built = messages.copy()
        self.messages: list[dict[str, Any]] = messages
        """The list that the format's API takes, which belongs to the caller."""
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
            self.tokens += recalled.tokens

    def __repr__(self) -> str:
        return f"<Context of {len(self.messages)} messages, {self.tokens} of {self.budget} tokens>"

    @property
    def format(self) -> FormatName:
        return self._layout.target.format

    @property
    def request(self) -> dict[str, Any]:
        """Keyword arguments for the call of the format's SDK: `messages`, and the system text with them."""
        return {**self._request, _LIST_NAMES[self.format]: self.messages}

    def to_anthropic(self) -> AnthropicRequest:
        """`system`, if there is one, and `messages`, as keyword arguments for Anthropic's Messages API.

        Unlike the `request` of `format="anthropic"`, it has roles in alternation and only lists of blocks.
        """
        layout, recalled = self._layout, self._recalled
        system, ahead = split_system(layout.head)
        window, encoding = layout.window, layout.view.encoding
        if self.messages == self._built or self.format != "openai":
            messages, at = _to_anthropic(ahead, window, encoding)
            if recalled:
                messages.insert(at, recalled.message)
            is_final = not messages or messages[-1]["role"] == "user"
            messages = _with_valid_thinking(messages, layout, recalled, "to_anthropic", is_final)
        else:  # the caller has changed the list, so no thinking is sure to be valid, now or later
            _with_valid_thinking([], layout, recalled, "to_anthropic", is_final=False)
            system, given = split_system([sendable(message) for message in self.messages])
            window = paired(Window.of((Line(0, 0, mark_of(each), each) for each in given), 0), encoding)
            messages = without_thinking(_to_anthropic([], window, encoding)[0])
        built = anthropic_request(system, messages, layout.target.tool_marks)
        built["messages"] = alternating(built["messages"])
        return built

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
        window, cut = layout.window, set[int]()
        if not window.marks.islower():
            marks = dict(zip(window.seqs, window.marks, strict=True))
            cut |= {seq for seq, mark in marks.items() if seq and mark.isupper()}
        if layout.converted and (left_out := set(map(id, layout.converted.left_out))):
            cut |= {seq for seq, _, _, each in window.lines() if seq and id(each) in left_out}
        stored = [line.seq for line in layout.stored]
        shortened = ranges.of(cut)
        verbatim = ranges.of([*set(window.seqs).difference(cut, [0]), *(stored * layout.shows_stored)])
        taken = [*verbatim, *shortened, *view.header.erased_ranges()]
        through = 0 if view.policy.strategy == "window" else view.header.through
        summarized = ranges.subtract((1, through), [*taken, *ranges.of(stored)])
        folded = ranges.subtract((1, through), ranges.of(stored))
        omitted = ranges.subtract((1, view.last), [*taken, *folded])
        recalled = ranges.of(self._recalled.seqs if self._recalled else ())
        return Coverage(verbatim, shortened, summarized, omitted, recalled)


def lines_of(context: Context) -> tuple[Layout, list[Line]]:
    """The layout, and what follows its head: the window, with any recalled messages as a `RECALLED` line."""
    layout, recalled = context._layout, context._recalled
    lines = layout.window.lines()
    if recalled:
        lines.insert(_recalled_at(layout), Line(RECALLED, recalled.tokens, USER, recalled.message))
    return layout, lines


def _request(layout: Layout, recalled: Recalled | None) -> tuple[dict[str, Any], list[Message]]:
    """The request's arguments beside its list of messages, and that list."""
    name, converted = layout.target.format, layout.converted
    messages = converted.messages.copy() if converted else layout.head + layout.window.messages
    if recalled:
        at = converted.newest_user if converted else len(layout.head) + _recalled_at(layout)
        messages.insert(at, user_message(content_text(recalled.message), name))
    if name in ("openai", "anthropic"):
        messages = _with_valid_thinking(messages, layout, recalled, name)
    if name in ("openai", "responses"):
        return {}, messages
    system = split_system(layout.head)[0]
    if name == "gemini":
        if not system:
            return {}, messages
        text = system["content"] if type(system["content"]) is str else content_text(system)
        return {"config": {"system_instruction": text}}, messages
    built = anthropic_request(
        system, messages, layout.target.tool_marks, bool(converted and converted.is_usual)
    )
    return dict(built), built["messages"]


def _recalled_at(layout: Layout) -> int:
    return max(layout.window.kinds.rfind(USER), 0)


def _to_anthropic(ahead: list[Message], window: Window, encoding: str) -> tuple[list[Message], int]:
    converted = convert(ahead, window.messages, window.kinds, "anthropic", encoding, rewrite=True)
    return converted.messages, converted.newest_user


def _with_valid_thinking(
    messages: list[Message], layout: Layout, recalled: Recalled | None, form: str, is_final: bool = True
) -> list[Message]:
    view, target, window = layout.view, layout.target, layout.window
    is_transcript = layout.is_whole and not (
        target.varies or view.header.pins or view.version or view.window.cut or layout.memory.text
    )
    # Naming the memory by its header and its length is quicker than reading its text.
    memory = layout.memory.text and (view.header.checksum, len(layout.memory.text), view.policy.memory_role)
    request = Request(
        target.session,
        form,
        checksum((layout.system, memory, target.tools, view.version)),
        window,
        content_text(recalled.message) if recalled else "",
        _recalled_at(layout) if recalled else 0,
        is_transcript,
    )
    stale = (target.log or RequestLog()).stale_lines(request, view.basis, is_final)
    if not stale:
        return messages
    kept = takewhile(lambda found: found[0] < stale.start, thinking_from(window, 0)) if stale.start else ()
    valid_again = next(thinking_from(window, stale.stop), (0, None))[1]
    return without_thinking(messages, [block for _, block in kept], valid_again)
