"""The memory's side of one request to the gateway: sync the history, build the context, store the reply."""

import asyncio
import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from memory_store.client import Memory
from memory_store.codec import dumps, encode
from memory_store.context.result import Context
from memory_store.context.system_message import Instructions
from memory_store.context.target import check_target
from memory_store.errors import BacklogFull, Conflict, MemoryStoreError, Unavailable
from memory_store.formats import (
    ASSISTANT,
    USER,
    Message,
    cost_of,
    joined_system,
    kind_of,
    sendable,
)
from memory_store.json_size import is_small
from memory_store.messages.gist import gist_of, holds
from memory_store.names import UserRef
from memory_store.policy import policy_text, stored_policy
from memory_store.resent.chats import find_chat, leave_clue
from memory_store.resent.compare import Comparison, Position, compare
from memory_store.resent.foresee import foresee
from memory_store.resent.given import Given
from memory_store.resent.prompts import ending_with_request, with_large_media
from memory_store.resent.sync import Outcome, sync_history
from memory_store.search.ration import Ration
from memory_store.session.append import check_append
from memory_store.session.read import Fetched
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
    speaker_id: str | None = None


@dataclass(slots=True)
class Prompt:
    """What to send to the model."""

    messages: list[Message]
    tokens: int
    degraded: list[str]
    refusal: MemoryStoreError | None
    """Why the request's new messages could not be stored."""


class Turn:
    """Call `begin`, then `settle` while the model is being asked, and `end` with its reply.

    Once it is settled it keeps none of the request, since it lives for as long as the reply streams.
    """

    def __init__(self, memory: Memory, parties: Parties, prefix_reuse: float = 0) -> None:
        self._memory, self._parties, self._ration = memory, parties, Ration(prefix_reuse)
        self.session_id = parties.session_id or ""
        self.tokens_saved = 0
        """How many fewer tokens the prompt has than the app's own messages. `settle` counts them."""
        self._position: Position | None = None
        """Where the reply belongs. None if it is not to be stored."""
        self._continued: list[Message] = []
        """The last messages, if the request ends on a reply that the model is to go on with."""
        self._unsettled: tuple[Given, Comparison, Context, bool] | None = None
        """The last is whether the new messages are still to be stored."""

    async def begin(self, system: list[Any], talk: list[Any], tools: Sequence[Any] | None) -> Prompt:
        """In the usual case it only reads the session from Redis, and leaves the write to `settle`."""
        given, instructions = Given(talk, self._memory._redact, may_cut_last=True), _instructions(system)
        memory = self._memory = await _with_reserve(self._memory, instructions, tools)
        found = await self._compare(given)
        caller = self._caller(self.session_id)
        # A group's new message is stored first, since it gets its speaker's label then.
        foreseen = (
            None if caller.speaker else await foresee(found, caller, memory._policy_text, memory._redact)
        )
        return await self._prompt(given, found, foreseen, instructions, tools)

    async def _prompt(
        self,
        given: Given,
        found: Comparison,
        foreseen: Fetched | None,
        instructions: Instructions | None,
        tools: Sequence[Any] | None,
    ) -> Prompt:
        memory, caller = copy.copy(self._memory), self._caller(self.session_id)
        memory._ration, refusal = self._ration, None
        if foreseen:
            memory._reader = memory._reader.knowing(caller.ref.key, foreseen)
            is_current = True
            position = found.position._replace(last=found.position.last + len(found.plan.new))
        else:
            try:
                synced, position, found = await self._sync(given, found)
                is_current = synced.is_current
            except (BacklogFull, Conflict, Unavailable) as error:  # `Conflict`: its user was just deleted
                # The comparison still tells what was erased, so the request need not go on as it came.
                refusal, position, is_current = error, found.position, False
        resent = found.messages
        question = next((each for each in reversed(resent) if kind_of(each) == USER), None)
        context = await memory.context(
            self.session_id,
            user_id=self._parties.user_id,
            agent_id=self._parties.agent_id,
            speaker_id=self._parties.speaker_id,
            instructions=instructions,
            tools=tools,
            query=gist_of(question).text if question and is_current else None,
        )
        self._ration.charge(context)
        view = context._layout.view
        is_latest = is_current and (view.version, view.last) == position
        if foreseen and not is_latest:  # it had to be rebuilt, and so was read again without the new messages
            return await self._prompt(given, found, None, instructions, tools)
        self._position = position if is_latest or (is_current and caller.speaker) else None
        if is_latest:
            self._continued = resent[-3:] if kind_of(resent[-1]) == ASSISTANT else []
        else:
            context = await ending_with_request(context, found, instructions, memory._redact)
        if given.has_stand_ins:
            context = await with_large_media(context, given, instructions)
        self._unsettled = given, found, context, bool(foreseen)
        return Prompt(context.messages, context.tokens, context.degraded, refusal)

    async def settle(self) -> None:
        """Do what the prompt did not have to wait for."""
        assert self._unsettled
        (given, found, context, must_store), self._unsettled = self._unsettled, None
        layout, parts = context._layout, context.tokens_by_part
        position, self._position = self._position, None
        try:
            if not must_store or (await self._sync(given, found)).position == position:
                self._position = position
            await self._leave_clue(found.messages[-1])
        finally:
            whole = await _tokens_of(layout.target.session, given, layout.view.encoding)
            self.tokens_saved = max(whole + parts["pins"] + parts["tools"] - context.tokens, 0)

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
            caller = self._caller(self.session_id)
            last = None if caller.speaker else position.last  # in a group, others go on talking meanwhile
            try:
                await memory._append(caller, checked, position.version, last, prompt_tokens)
            except Conflict:
                return
        await self._leave_clue(reply)

    async def _is_at(self, position: Position) -> bool:
        state = await self._memory._stores.live.state(self._caller(self.session_id).ref.key)
        return state is not None and (state.version, state.last) == position

    async def _compare(self, given: Given) -> Comparison:
        """With its session, which is first found or named if the app has not named it."""
        if not self.session_id:
            if found := await find_chat(self._memory._stores, self._user(), given, self._caller):
                self.session_id, comparison = found
                return comparison
            self.session_id = f"chat-{os.urandom(12).hex()}"
        return await compare(self._memory._stores, self._caller(self.session_id), given)

    async def _sync(self, given: Given, compared: Comparison | None = None) -> Outcome:
        memory, caller = self._memory, self._caller(self.session_id)
        return await sync_history(memory._stores, caller, given, memory._append, compared)

    async def _leave_clue(self, message: Message) -> None:
        """Let the next request find the session, if the app won't name it."""
        if self._parties.session_id is None:
            memory, key = self._memory, self._caller(self.session_id).ref.key
            (gist,) = Given([message], memory._redact).gists([message])
            await leave_clue(memory._stores, self._user(), key, self.session_id, gist)

    def _user(self) -> UserRef:
        return self._memory._user(self._parties.user_id or "", self._parties.agent_id)

    def _caller(self, session_id: str) -> Caller:
        parties = self._parties
        return self._memory._caller(session_id, parties.user_id, parties.agent_id, parties.speaker_id)


async def quotes_chat(memory: Memory, parties: Parties, text: str, *, needs_reply: bool) -> bool:
    """Whether a text is about the chat's last round, as a request for its title is.

    It must quote the question, and the reply too if there is one or if `needs_reply`. A text that opens as
    the question did is that question again, or another one from the same template.
    """
    if len(text) < _LEAST_WRAPPING or parties.speaker_id:  # the members of a group often quote each other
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
    if not policy.reserve + policy.max_tokens // 20 < tokens < policy.max_tokens:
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
