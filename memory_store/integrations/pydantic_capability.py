"""The pydantic-ai capability: what a run stores, and what each of its requests sends."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from pydantic_ai import AgentRunResult, RunContext, ToolDefinition
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    ValidatedToolArgs,
    WrapRunHandler,
    WrapToolExecuteHandler,
)
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters

from memory_store.checks import check_number
from memory_store.client import Memory
from memory_store.codec import hash_id
from memory_store.errors import InvalidInput
from memory_store.formats import Message, check_message, text_of, without_thinking
from memory_store.integrations.common import (
    Session,
    check_memory,
    check_recall,
    uninterrupted,
    warn_if_degraded,
)
from memory_store.integrations.pydantic_messages import Piece, from_part, to_messages
from memory_store.integrations.pydantic_replies import dump, from_response

_Party = str | Callable[[RunContext[Any]], str | None] | None


class _Placed(NamedTuple):
    message: ModelMessage
    piece: Piece
    is_prompt: bool
    """It is the agent's system prompt, which comes again with every run."""


_Pieces = dict[str, _Placed]


@dataclass
class MemoryCapability(AbstractCapability[Any]):
    """Stores an agent's messages, and sends the model a context within the budget in their place.

    The session is the run's `conversation_id`. `user_id` and `agent_id` are strings, or functions of the
    run's context, as in `lambda ctx: ctx.deps.user`. `max_tokens` can lower the session's budget.
    With `recall`, the user's newest prompt is the context's query, which draws on `recall_from`.
    """

    memory: Memory
    _: KW_ONLY
    user_id: _Party = None
    agent_id: _Party = None
    max_tokens: int | None = None
    recall: bool = True
    recall_from: Literal["session", "user"] = "user"
    # Each run has a copy of the capability, and so its own of these.
    _history: Sequence[ModelMessage] = field(default=(), init=False, repr=False)
    _stored: set[str] = field(default_factory=set, init=False, repr=False)
    _results: dict[str, ToolReturnPart] = field(default_factory=dict, init=False, repr=False)
    _was_empty: bool | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        check_memory(self.memory)
        check_recall(self.recall, self.recall_from)
        if self.max_tokens is not None:
            check_number(self.max_tokens, "max_tokens", 1)

    @classmethod
    def get_serialization_name(cls) -> None:
        """An agent's spec can't hold a client."""

    def get_ordering(self) -> CapabilityOrdering:
        """Last, so that it counts what other capabilities add."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> "MemoryCapability":
        return replace(self)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            result = await handler()
            self._history = result.all_messages()
            return result
        finally:  # tools may have run, even if the run then failed or was cancelled
            await uninterrupted(self._store(ctx, _pieces([*self._history, self._unrecorded(ctx)])))

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        self._history = ctx.messages
        result = await handler(args)
        value = result.return_value if isinstance(result, ToolReturn) else result
        self._results[call.tool_call_id] = ToolReturnPart(call.tool_name, value, call.tool_call_id)
        return result

    def _unrecorded(self, ctx: RunContext[Any]) -> ModelRequest:
        """The results of the newest step, which a cancelled run adds to its history only after `wrap_run`."""
        newest = self._history[-1] if self._history else None
        calls = newest.tool_calls if isinstance(newest, ModelResponse) else []
        parts = [self._results[call.tool_call_id] for call in calls if call.tool_call_id in self._results]
        return ModelRequest(parts, run_id=ctx.run_id)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._history, given = ctx.messages, request_context.messages
        self._results.clear()
        history, pieces = _pieces(self._history), _pieces(given)
        # A message is stored as other capabilities have rewritten it for the model.
        await self._store(ctx, {name: pieces.get(name, piece) for name, piece in history.items()})
        ahead, after = _unstored(pieces, history, given[-1])
        session = self._session(ctx)
        counted = _definitions(request_context.model_request_parameters)
        counted += [_as_message(piece) or dump(piece) for piece in (*ahead, *after)]
        context = await self.memory.context(
            session.id,
            **session.parties,
            tools=counted,
            max_tokens=self.max_tokens,
            query=_prompt(pieces, history) if self.recall else None,
            recall_from=self.recall_from,
        )
        sent = warn_if_degraded(context).messages
        if after:  # no reply will follow the same messages again, as Claude's thinking must
            sent = without_thinking(sent)
        messages = to_messages(ahead, sent, after)
        if isinstance(newest := given[-1], ModelRequest):  # it carries the instructions
            parts: Any = messages.pop().parts if messages and isinstance(messages[-1], ModelRequest) else []
            messages.append(replace(newest, parts=parts))
        return replace(request_context, messages=messages)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Reasoning goes only to the provider that made it. Others would get it as text."""
        providers = {None, *request_context.model.system.removeprefix("fallback:").split(",")}
        messages: list[ModelMessage] = []
        for message in request_context.messages:
            if isinstance(message, ModelRequest):
                messages.append(message)
            elif parts := [
                part
                for part in message.parts
                if not isinstance(part, ThinkingPart) or part.provider_name in providers
            ]:
                messages.append(
                    message if len(parts) == len(message.parts) else replace(message, parts=parts)
                )
        return replace(request_context, messages=messages)

    def _session(self, ctx: RunContext[Any]) -> Session:
        if ctx.conversation_id is None:
            raise InvalidInput("name the session with the run's conversation_id")
        given = {"user_id": self.user_id, "agent_id": self.agent_id}
        return Session(ctx.conversation_id, {k: v(ctx) if callable(v) else v for k, v in given.items()})

    async def _store(self, ctx: RunContext[Any], pieces: _Pieces) -> None:
        """One append for each message, since another run may group them otherwise."""
        session = self._session(ctx)
        new: dict[str, Message] = {}
        for name, (message, piece, is_prompt) in pieces.items():
            if name in self._stored or is_prompt or not _lasts(piece) or await self._is_earlier(ctx, message):
                continue
            if stored := _as_message(piece):
                new[name] = check_message(stored, f"messages[{len(new)}]")
        for name, stored in new.items():
            key = hash_id(name, json.dumps(stored, sort_keys=True))
            reply = pieces[name].piece
            is_ours = isinstance(reply, ModelResponse) and reply.run_id == ctx.run_id
            counted = reply.usage.input_tokens if isinstance(reply, ModelResponse) and is_ours else None
            await self.memory.append(
                session.id, [stored], **session.parties, idempotency_key=key, prompt_tokens=counted
            )
            self._stored.add(name)

    async def _is_earlier(self, ctx: RunContext[Any], message: ModelMessage) -> bool:
        """Whether an earlier run has stored the message, which may have been erased since."""
        if message.run_id is not None:
            return message.run_id != ctx.run_id and message.conversation_id == ctx.conversation_id
        # A front end sends its whole chat with every run, as new messages that can't be recognized.
        if self._was_empty is None:
            session = self._session(ctx)
            view, _ = await self.memory._reader.view(session.caller(self.memory))
            self._was_empty = not (view.window.seqs or view.window.cut)
        return not self._was_empty


def _pieces(messages: Sequence[ModelMessage]) -> _Pieces:
    """Each under a name that lasts when the history around it is cut or merged."""
    named: _Pieces = {}
    seen: Counter[str] = Counter()
    has_begun = False
    for message in messages:
        pieces: Sequence[Piece] = [message] if isinstance(message, ModelResponse) else message.parts
        for piece in pieces:
            name = f"{type(piece).__name__} {getattr(piece, 'timestamp', '')}"
            seen[name] += 1
            is_prompt = isinstance(piece, SystemPromptPart) and not has_begun and _lasts(piece)
            named[f"{name} {seen[name]}"] = _Placed(message, piece, is_prompt)
        has_begun = has_begun or isinstance(message, ModelResponse)
    return named


def _unstored(pieces: _Pieces, history: _Pieces, newest: ModelMessage) -> tuple[list[Piece], list[Piece]]:
    """What is sent ahead of the context and after it: the system prompt, the framework's own records,
    what other capabilities add to this request, and a reply that the provider has suspended.
    """
    ahead: list[Piece] = []
    after: list[Piece] = []
    added = ahead
    for name, (message, piece, is_prompt) in pieces.items():
        if not _lasts(piece):
            after += [piece] if message is newest else []
        elif is_prompt or (not isinstance(piece, ModelResponse) and from_part(piece) is None):
            ahead.append(piece)
        elif name in history:
            added = after
        else:
            added.append(piece)
    return ahead, after


def _prompt(pieces: _Pieces, history: _Pieces) -> str | None:
    """The text of the user's newest prompt, as other capabilities have rewritten it."""
    for name, placed in reversed(history.items()):
        if isinstance(piece := pieces.get(name, placed).piece, UserPromptPart):
            return text_of(from_part(piece) or {})
    return None


def _lasts(piece: Piece) -> bool:
    """False for a reply that is unfinished, and for a part that is meant for one request."""
    if isinstance(piece, ModelResponse):
        return piece.state == "complete"
    return getattr(piece, "scope", None) != "request"


def _as_message(piece: Piece) -> Message | None:
    return from_response(piece) if isinstance(piece, ModelResponse) else from_part(piece)


def _definitions(parameters: ModelRequestParameters) -> list[Message]:
    """What takes room beside the messages: instructions, tools and the output's schema."""
    counted: list[Message] = [
        {"role": "system", "content": part.content} for part in parameters.instruction_parts or ()
    ]
    for tool in (*parameters.function_tools, *parameters.output_tools):
        body = {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
        counted.append({"type": "function", "function": body | {"strict": True}})
    counted += [{"type": tool.kind} for tool in parameters.native_tools]
    if (output := parameters.output_object) and parameters.output_mode != "tool":
        counted.append({"name": output.name, "description": output.description, "schema": output.json_schema})
    return counted
