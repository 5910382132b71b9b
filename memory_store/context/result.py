"""The context that a caller gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple, cast

from memory_store import ranges
from memory_store.context.calibrated_layout import spare_tokens
from memory_store.context.layout import Layout, converted
from memory_store.context.pairing import paired
from memory_store.context.thinking import Request, RequestLog, checksum, thinking_from
from memory_store.context.window import Line, Window
from memory_store.formats import (
    ALTERNATING,
    FORMATS,
    NO_THINKING,
    RESULT,
    USER,
    AnthropicRequest,
    Converted,
    Format,
    FormatName,
    Message,
    convert,
    kind_of,
    read,
    sendable,
    sent_in_part,
    split_system,
    text_message,
    without_finished_reasoning,
    without_thinking,
)

RECALLED = -1
"""In the place of a seq."""


@dataclass(frozen=True, slots=True)
class Coverage:
    """Inclusive seq ranges. Every message of the session is in exactly one of the first four lists."""

    verbatim: list[tuple[int, int]]
    shortened: list[tuple[int, int]]
    summarized: list[tuple[int, int]]
    omitted: list[tuple[int, int]]
    recalled: list[tuple[int, int]]


class Recalled(NamedTuple):
    """Old messages brought back for a query, as the text of one user message."""

    text: str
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
        self._request, thinking_tokens = _request(layout, recalled)
        self.messages: list[dict[str, Any]] = self._request[FORMATS[layout.target.format].list_name]
        """The list that the format's API takes, which belongs to the caller."""
        self.tokens: int = layout.tokens + thinking_tokens
        """The cost of the messages and of the call's tools. Never more than `budget`."""
        self.budget: int = layout.budget
        self.summary: str = layout.head.memory.text
        """The memory as it stands in the messages, or an empty string."""
        self.version: int = layout.view.version
        """Changes with every erasure. Pass it to `append` as `if_version`."""
        self.degraded: list[str] = degraded
        """Why this context may hold less than it should. Usually empty."""
        self._built = self.messages.copy()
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
        return {**self._request, FORMATS[self.format].list_name: self.messages}

    def to_anthropic(self) -> AnthropicRequest:
        """`system`, if there is one, and `messages`, as keyword arguments for Anthropic's Messages API.

        Unlike the `request` of `format="anthropic"`, it has roles in alternation and only lists of blocks.
        """
        layout, recalled = self._layout, self._recalled
        if self.messages == self._built or self.format != "openai":
            system = split_system(layout.head.messages)[0]
            messages = _with_recalled(converted(layout, ALTERNATING), recalled, ALTERNATING)
            # A reply to a request that ends on the assistant will be joined with that message.
            is_final = not messages or kind_of(messages[-1]) in (USER, RESULT)
            messages, _ = _with_valid_thinking(messages, layout, recalled, ALTERNATING.name, is_final)
        else:  # the caller has changed the list, so no thinking is sure to be valid, now or later
            _with_valid_thinking([], layout, recalled, ALTERNATING.name, is_final=False)
            system, given = split_system([sendable(message) for message in self.messages])
            encoding = layout.view.encoding
            window = paired(Window.of((Line(0, 0, kind_of(each), each) for each in given), 0), encoding)
            messages = without_thinking(
                convert([], window.messages, window.kinds, ALTERNATING, encoding).messages
            )
        request = ALTERNATING.request(
            read(system) if system else None, messages, layout.target.definitions, False
        )
        return cast("AnthropicRequest", request)

    @property
    def tokens_by_part(self) -> dict[str, int]:
        """`tokens`, split into pins (with instructions), tools, memory, window and recalled."""
        layout = self._layout
        recalled = self._recalled.tokens if self._recalled else 0
        parts = {
            "pins": layout.head.pin_tokens,
            "tools": layout.tool_tokens,
            "memory": layout.head.memory_tokens,
        }
        return {**parts, "window": self.tokens - sum(parts.values()) - recalled, "recalled": recalled}

    @property
    def coverage(self) -> Coverage | None:
        """What became of each message, or None while the session's seqs aren't final."""
        layout = self._layout
        view = layout.view
        if view.last is None:
            return None
        window = layout.window
        cut = set(window.shortened)
        partial = [] if layout.is_ready else sent_in_part(window.messages, FORMATS[self.format])
        if lost := set(map(id, (*layout.converted.left_out, *partial))):
            cut |= {line.seq for line in window.lines() if line.seq and id(line.message) in lost}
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
        lines.insert(
            _recalled_at(layout), Line(RECALLED, recalled.tokens, USER, text_message("user", recalled.text))
        )
    return layout, lines


def _request(layout: Layout, recalled: Recalled | None) -> tuple[dict[str, Any], int]:
    """The request, and the tokens of the thinking in it."""
    provider = FORMATS[layout.target.format]
    messages, thinking_tokens = _with_recalled(layout.converted, recalled, provider), 0
    if provider.takes_thinking:
        window = layout.window
        if not (window.flags & NO_THINKING or layout.target.tools):
            messages = without_finished_reasoning(messages)
        messages, thinking_tokens = _with_valid_thinking(messages, layout, recalled, provider.name)
    system = None if provider.takes_system_messages else split_system(layout.head.messages)[0]
    request = provider.request(
        read(system) if system else None, messages, layout.target.definitions, layout.is_ready
    )
    return request, thinking_tokens


def _with_recalled(done: Converted, recalled: Recalled | None, provider: Format) -> list[Message]:
    messages = done.messages.copy()
    if recalled:
        messages.insert(done.newest_user, provider.user_message(recalled.text))
    return messages


def _recalled_at(layout: Layout) -> int:
    return max(layout.window.kinds.rfind(USER), 0)


def _with_valid_thinking(
    messages: list[Message], layout: Layout, recalled: Recalled | None, form: str, is_final: bool = True
) -> tuple[list[Message], int]:
    view, target, window = layout.view, layout.target, layout.window
    notes = layout.head.memory.text
    is_transcript = layout.is_whole and not (
        target.varies or view.header.pins or view.version or view.window.cut or notes
    )
    # Naming the memory by its header and its length is quicker than reading its text.
    memory = notes and (view.header.checksum, len(notes), view.policy.memory_role)
    request = Request(
        target.session,
        form,
        checksum((layout.head.system, memory, target.tools, view.version)),
        window,
        recalled.text if recalled else "",
        _recalled_at(layout) if recalled else 0,
        is_transcript,
        view.encoding,
        spare_tokens(layout, recalled.text, recalled.tokens) if recalled else spare_tokens(layout),
    )
    stale, tokens = (target.log or RequestLog()).stale_lines(request, view.basis, is_final)
    if not stale:
        return messages, tokens
    kept = takewhile(lambda found: found[0] < stale.start, thinking_from(window, 0)) if stale.start else ()
    valid_again = next(thinking_from(window, stale.stop), (0, None))[1]
    return without_thinking(messages, [block for _, block in kept], valid_again), tokens
