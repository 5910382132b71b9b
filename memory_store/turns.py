"""The memory's side of one request to the gateway: sync the history, build the context, store the reply."""

import asyncio
import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from memory_store.client import Memory
from memory_store.codec import dumps, encode
from memory_store.context.result import Context
from memory_store.context.system_message import NO_NOTES, Instructions
from memory_store.context.target import check_target
from memory_store.context.thinking import Basis
from memory_store.context.window import Line, Window
from memory_store.errors import Conflict
from memory_store.formats import (
    ASSISTANT,
    USER,
    Message,
    Rewrite,
    cost_of,
    joined_system,
    kind_of,
    rewritten,
    sendable,
)
from memory_store.json_size import is_small
from memory_store.messages.gist import gist_of, holds
from memory_store.policy import policy_text, stored_policy
from memory_store.resent.chats import clue_of, find_chat
from memory_store.resent.compare import Comparison, Position
from memory_store.resent.given import Given
from memory_store.resent.sync import Outcome, sync_history
from memory_store.session.append import check_append
from memory_store.session.read import fill
from memory_store.session.rules import Caller
from memory_store.tokens import count_again, load_tokenizer

_QUOTE_LENGTH = 60
_LEAST_WRAPPING = 60
"""Characters that a request which quotes a chat has of its own."""
_RESERVE_STEP = 256
"""The reserve is rounded to this, so that a date in the instructions doesn't change the policy."""
_LONG_TEXT = 65_536
_MOST_TALLIES = 20_000
_tallies: dict[str, tuple[int, int, int]] = {}
"""By session: how many messages its app sent last time, a hash of the last of them, and their tokens."""


@dataclass(frozen=True, slots=True)
class Parties:
    session_id: str | None
    user_id: str | None
    agent_id: str | None


@dataclass(slots=True)
class Prompt:
    """What to send to the model."""

    messages: list[Message]
    tokens: int
    saved: int
    """How many fewer tokens that is than the app's own messages would have been."""
    degraded: list[str]


class Turn:
    """It keeps none of the request, since it lives for as long as the reply streams."""

    def __init__(self, memory: Memory, parties: Parties) -> None:
        self._memory, self._parties = memory, parties
        self.session_id = parties.session_id or ""
        self._position: Position | None = None
        """Where the reply belongs. None if it is not to be stored."""
        self._continued: list[Message] = []
        """The last messages, if the request ends on a reply that the model is to go on with."""

    async def begin(self, system: list[Any], talk: list[Any], tools: Sequence[Any] | None) -> Prompt:
        memory, parties = self._memory, self._parties
        given = Given(talk, memory._redact)
        instructions = _instructions(system)
        self._memory = await _with_reserve(memory, instructions, tools)
        if not self.session_id:
            user = memory._user(parties.user_id or "", parties.agent_id)
            found = await find_chat(memory._stores, user, given, self._caller)
            self.session_id = found or f"chat-{os.urandom(12).hex()}"
        outcome = await self._sync(given)
        resent = outcome.comparison.messages
        await self._leave_clue(resent[-1])
        question = next((each for each in reversed(resent) if kind_of(each) == USER), None)
        context = await memory.context(
            self.session_id,
            user_id=parties.user_id,
            agent_id=parties.agent_id,
            instructions=instructions,
            tools=tools,
            query=gist_of(question).text if question and outcome.synced.is_current else None,
        )
        view = context._layout.view
        if outcome.synced.is_current and (view.version, view.last) == outcome.position:
            self._position = outcome.position
            self._continued = resent[-3:] if kind_of(resent[-1]) == ASSISTANT else []
        else:
            context = await _ending_with_request(context, outcome.comparison, instructions, memory._redact)
        parts = context.tokens_by_part
        whole = await _tokens_of(context._layout.target.session, given, view.encoding)
        saved = max(whole + parts["pins"] + parts["tools"] - context.tokens, 0)
        return Prompt(context.messages, context.tokens, saved, context.degraded)

    async def end(self, reply: Message, prompt_tokens: int | None, metadata: dict[str, str] | None) -> None:
        """Store the reply, unless the session has moved on. The app's next request then says which counts."""
        memory, position = self._memory, self._position
        if position is None:
            return
        if self._continued and kind_of(reply) == ASSISTANT:
            *before, begun = self._continued
            reply = reply | {"content": _text(begun) + _text(reply)}
            if await self._is_at(position):
                await self._sync(Given([*before, reply], memory._redact))
        else:
            checked = await asyncio.to_thread(check_append, [reply], None, 1.0, metadata, memory._redact)
            try:
                await memory._append(self._caller(self.session_id), checked, *position, prompt_tokens)
            except Conflict:
                return
        await self._leave_clue(reply)

    async def _is_at(self, position: Position) -> bool:
        state = await self._memory._stores.live.state(self._caller(self.session_id).ref.key)
        return state is not None and (state.version, state.last) == position

    async def _sync(self, given: Given) -> Outcome:
        caller = self._caller(self.session_id)
        return await sync_history(self._memory._stores, caller, given, partial(self._memory._append, caller))

    async def _leave_clue(self, message: Message) -> None:
        """Let the next request find the session, if the app won't name it."""
        if self._parties.session_id is None:
            memory, key = self._memory, self._caller(self.session_id).ref.key
            user = memory._user(self._parties.user_id or "", self._parties.agent_id)
            (gist,) = Given([message], memory._redact).gists([message])
            await memory._stores.synced.add_clue(key, self.session_id, clue_of(gist, user))

    def _caller(self, session_id: str) -> Caller:
        return self._memory._caller(session_id, self._parties.user_id, self._parties.agent_id)


async def quotes_chat(memory: Memory, parties: Parties, text: str, *, needs_reply: bool) -> bool:
    """Whether a text is about the chat's last round, as a request for its title is.

    It must quote the question, and the reply too if there is one or if `needs_reply`. A text that opens as
    the question did is that question again, or another one from the same template.
    """
    if len(text) < _LEAST_WRAPPING:
        return False
    session_id, user_id, agent_id = parties.session_id, parties.user_id, parties.agent_id
    if session_id is None:
        if not (
            newest := (
                await memory.sessions(user_id=user_id, agent_id=agent_id, order="active", limit=1)
            ).items
        ):
            return False
        session_id = newest[0].session_id
    view, _ = await memory._reader.view(memory._caller(session_id, user_id, agent_id))
    kinds = view.window.kinds
    question, reply = kinds.rfind(USER), kinds.rfind(ASSISTANT)
    if question < 0 or (needs_reply and reply < question):
        return False
    asked, *answered = (gist_of(view.window.messages[i]).text for i in (question, reply) if i >= question)
    text = memory._redacted(text)
    quotes = [" ".join(each.partition("\n")[0][:_QUOTE_LENGTH].split()) for each in (asked, *answered)]
    said = " ".join(text.split())
    is_quoted = not said.startswith(quotes[0]) and all(holds(said, quote) for quote in quotes)
    return is_quoted and (bool(answered) or len(text) >= len(asked) + _LEAST_WRAPPING)


async def _with_reserve(memory: Memory, instructions: Instructions | None, tools: object) -> Memory:
    """A client whose appends have the workers leave room for large instructions and tools.

    Otherwise the window would be cut short at each request before a compaction was due, which loses
    messages that no note covers yet, and the provider's cache.
    """
    policy = memory._policy or stored_policy(None)
    await load_tokenizer(policy.encoding)
    definitions = check_target("openai", tools, "", memory._reader.requests, varies=True).tools
    texts = (instructions if isinstance(instructions, str) else dumps(instructions), definitions)

    def count() -> int:
        return sum(count_again(text, policy.encoding) for text in texts)

    tokens = count() if is_small(texts, _LONG_TEXT) else await asyncio.to_thread(count)
    if not policy.reserve + policy.max_tokens // 10 < tokens < policy.max_tokens:
        return memory
    other = copy.copy(memory)
    other._policy = policy.model_copy(update={"reserve": tokens - tokens % _RESERVE_STEP})
    other._policy_text = policy_text(other._policy)
    return other


def _instructions(system: list[Any]) -> Instructions | None:
    joined = joined_system([*map(sendable, Given(system, None).opening())], []) if system else None
    content: Instructions | None = joined["content"] if joined else None
    return content


def _text(message: Message) -> str:
    content = message.get("content")
    return content if isinstance(content, str) else gist_of(message).text


async def _ending_with_request(
    context: Context, found: Comparison, instructions: Instructions | None, redact: Rewrite | None
) -> Context:
    """For a request that doesn't end where the session does, such as one for an earlier reply again.

    The app's own messages take the window's place. One that was not found in the session may have been
    erased from it, and is left out.
    """
    layout, plan = context._layout, found.plan
    view, header = layout.view, layout.view.header

    def window() -> Window:
        lines = list(layout.stored)
        for index in sorted({*plan.held, *plan.new, *plan.edits.values(), len(found.messages) - 1}):
            message = sendable(rewritten(found.messages[index], redact) if redact else found.messages[index])
            seq = lines[-1].seq + 1 if lines else 1
            lines.append(Line(seq, cost_of(message, view.encoding), kind_of(message), message))
        return Window.of(lines, 0)

    if plan.is_behind and header.through:  # notes may be about later rounds, which this request must not see
        header = replace(header, memory=NO_NOTES)
    view = replace(view, header=header, window=await asyncio.to_thread(window), basis=Basis())
    target = replace(layout.target, log=None)
    return Context(await fill(view, context.budget, instructions, target), context.degraded)


async def _tokens_of(key: str, given: Given, encoding: str) -> int:
    """The tokens of all that the app sent. Only what it has added since its last request is counted."""
    sent, last_hash, tokens = _tallies.pop(key, (0, 0, 0))
    if not 0 < sent <= len(given) or hash(encode(given.raw(sent - 1))[0]) != last_hash:
        sent = tokens = 0
    added = len(given) - sent

    def count() -> int:
        return sum(cost_of(message, encoding) for message in given.last(added))

    is_quick = added <= 4 and is_small([given.raw(index) for index in range(sent, len(given))])
    tokens += count() if is_quick else await asyncio.to_thread(count)
    if len(_tallies) >= _MOST_TALLIES:
        del _tallies[next(iter(_tallies))]
    _tallies[key] = len(given), hash(encode(given.raw(-1))[0]), tokens
    return tokens
