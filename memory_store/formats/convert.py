"""A window of messages in any formats, as the list that one provider takes.

What is already in that format passes as it is. Each message that is written depends only on those up
to its own step, so a window that grows at its end gives a list that does, and prompt caches hit.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct, field

from memory_store.codec import dumps
from memory_store.formats import anthropic, chat, gemini, responses, usual
from memory_store.formats.content import CALL, FOLLOWER, RESULT, USER, FormatName, Message
from memory_store.formats.message import read, tool_ids
from memory_store.formats.parts import (
    NOTHING,
    Call,
    Media,
    Other,
    Part,
    Result,
    Text,
    Turn,
    parse_arguments,
    words,
)
from memory_store.formats.size import FRAMING, IMAGE, media_price
from memory_store.tokens import count_again

_TOOL_STEP = re.compile(f"[^{RESULT}{FOLLOWER}][{RESULT}{FOLLOWER}]+|{CALL}")
_SENT = (Text, Media, Call, Result)
_OPENER = "[start of conversation]"
_LABEL = 6
"""The most tokens that a label or a wrapper of ours takes."""


class _Provider(NamedTuple):
    takes: Callable[[Message], bool]
    write: Callable[[Turn], list[Message]]
    longest_id: int
    with_ids: Callable[[Turn], Message] | None = None
    """For OpenAI's two, where each result is a message of its own and any message may have any role."""
    not_in_ids: re.Pattern[str] | None = None


_PROVIDERS: dict[str, _Provider] = {
    "openai": _Provider(chat.takes, chat.write, chat.LONGEST_ID, chat.with_ids),
    "responses": _Provider(responses.takes, responses.write, responses.LONGEST_ID, responses.with_ids),
    "anthropic": _Provider(
        anthropic.takes, anthropic.write, anthropic.LONGEST_ID, None, anthropic.NOT_IN_NAMES
    ),
    "gemini": _Provider(gemini.takes, gemini.write, 0),
}
FORMATS = tuple(_PROVIDERS)
_SHORT_ID = min(chat.LONGEST_ID, responses.LONGEST_ID, anthropic.LONGEST_ID)


class Converted(Struct):
    messages: list[Message] = field(default_factory=list)
    extra_tokens: int = 0
    """What conversion added, at the most: labels, new ids, and prices that differ."""
    left_out: list[Message] = field(default_factory=list)
    """The given messages of which nothing is sent."""
    newest_user: int = 0
    """Where the newest user message is in `messages`; or where the window starts, if it has none."""
    is_usual: bool = True
    """No message has a cache mark or one of Anthropic's server tools."""


def convert(
    ahead: list[Message],
    window: list[Message],
    kinds: str,
    name: FormatName,
    encoding: str,
    *,
    rewrite: bool = False,
    as_is: bool = False,
) -> Converted:
    """`ahead` is what stands before the window, whose calls and results must be paired already.

    With `rewrite`, messages in the provider's own format are written anew too. With `as_is`, the window is
    known to need no change.
    """
    if as_is and not ahead:
        done = Converted(window.copy(), 0, [], max(kinds.rfind(USER), 0))
    else:
        writer = _Writer(name, encoding, rewrite)
        done = writer.done
        if name == "responses" and not as_is:
            window, kinds, done.left_out = _without_dangling_reasoning(window, kinds)
        writer.singles(ahead)
        user = max(kinds.rfind(USER), 0)
        if as_is:
            done.newest_user = len(done.messages) + user
            done.messages += window
        else:
            writer.steps(window[:user], kinds[:user])
            done.newest_user = len(done.messages)
            writer.steps(window[user:], kinds[user:])
    if (
        not _PROVIDERS[name].with_ids
        and done.messages
        and done.messages[0].get("role", "user") in ("assistant", "model")
    ):
        done.messages.insert(0, user_message(_OPENER, name))
        done.extra_tokens += FRAMING + _LABEL
        done.newest_user += done.newest_user > 0
    return done


def user_message(text: str, name: FormatName) -> Message:
    return (
        {"role": "user", "parts": [{"text": text}]} if name == "gemini" else chat.text_message("user", text)
    )


def _without_dangling_reasoning(
    window: list[Message], kinds: str
) -> tuple[list[Message], str, list[Message]]:
    """The API refuses stored reasoning that the rest of its reply doesn't follow."""
    dangling: set[int] = set()
    for index in reversed([i for i, message in enumerate(window) if message.get("type") == "reasoning"]):
        if "id" in window[index] and (kinds[index + 1 : index + 2] != FOLLOWER or index + 1 in dangling):
            dangling.add(index)
    if not dangling:
        return window, kinds, []
    kept = [index for index in range(len(window)) if index not in dangling]
    return [window[i] for i in kept], "".join(kinds[i] for i in kept), [window[i] for i in dangling]


class _Writer:
    def __init__(self, name: FormatName, encoding: str, rewrite: bool) -> None:
        self.name, self.encoding, self.rewrite = name, encoding, rewrite
        self.provider = _PROVIDERS[name]._replace(takes=lambda _: False) if rewrite else _PROVIDERS[name]
        self.done = Converted()
        self._ids: set[str] = set()
        self._write_usual = usual.STEP_WRITERS[name]

    def steps(self, messages: list[Message], kinds: str) -> None:
        at = 0
        for step in _TOOL_STEP.finditer(kinds):
            start, end = step.span()
            if at < start:
                self.singles(messages[at:start])
            results = kinds.find(RESULT, start, end)
            lines, replies = messages[start:end], (end if results < 0 else results) - start
            if not ((found := usual.read_step(lines, replies, self.name)) and self._usual_step(*found)):
                self._step(lines, replies)
            at = end
        self.singles(messages[at:])

    def singles(self, messages: list[Message]) -> None:
        """Messages that neither call a tool nor answer one."""
        if self.rewrite:
            for message in messages:
                self._single(message)
        else:
            usual.write_texts(messages, self.name, self.done.messages, self._single)

    def _single(self, message: Message) -> None:
        self.done.is_usual = False
        if self.provider.takes(message):
            self.done.messages.append(message)
        else:
            self.done.messages += self._write([read(message)])

    def _usual_step(self, text: str, given: list[usual.Call], reasoning: list[Message]) -> bool:
        """Write a step the quick way, unless it says nothing."""
        name, done = self.name, self.done
        if text.isspace() or not (text or given):
            return False
        calls: list[usual.Call] = []
        ids, as_text = self._ids, self.provider.with_ids is not None
        for call_id, tool, arguments, found in given:
            if name == "gemini":
                done.extra_tokens += FRAMING + count_again(tool, self.encoding)
            elif (
                len(call_id) <= _SHORT_ID
                and call_id.isascii()
                and call_id.isidentifier()
                and call_id not in ids
            ):
                ids.add(call_id)
            else:
                call_id = self._sent_id(call_id)  # noqa: PLW2901
            if (type(arguments) is str) != as_text:
                arguments = dumps(arguments) if as_text else self._as_object(arguments)  # noqa: PLW2901
            calls.append((call_id, tool, arguments, found))
        if name == "gemini":
            self._add_reply(self._write_usual(text, calls))
        else:
            done.messages += self._write_usual(text, calls)
        done.left_out += reasoning
        return True

    def _add_reply(self, reply: list[Message]) -> None:
        """Gemini's calls must follow a user's content, so the model's contents before one join it."""
        sent = self.done.messages
        while self.name == "gemini" and sent and sent[-1].get("role") == "model":
            parts = [*(sent.pop().get("parts") or ()), *reply[0]["parts"]]
            reply = [reply[0] | {"parts": parts}, *reply[1:]]
        sent += reply

    def _step(self, messages: list[Message], replies: int) -> None:
        """A reply, which is the first so many messages, and the results of its calls."""
        provider, sent = self.provider, self.done.messages
        self.done.is_usual = False
        own = list(map(provider.takes, messages))
        if (
            all(own)
            and (provider.with_ids or (replies == 1 and len(messages) <= 2))
            and self._keeps_ids(messages[:replies])
        ):
            self._add_reply(messages)
            return
        turns = [read(message) for message in messages]
        self._link(turns, own)
        if provider.with_ids and all(own[:replies]):
            sent += map(provider.with_ids, turns[:replies])
        elif all(own[:replies]) and self.name == "gemini":
            parts = [part for message in messages[:replies] for part in message.get("parts") or ()]
            self._add_reply([messages[0] | {"parts": parts}])
        elif reply := self._write(turns[:replies]):
            self._add_reply(reply)
        if not provider.with_ids:
            sent += self._write(turns[replies:]) if turns[replies:] else ()
            return
        answers: list[Message] = []
        for turn, is_own in zip(turns[replies:], own[replies:], strict=True):
            answers += [provider.with_ids(turn)] if is_own else self._write([turn])
        sent += sorted(answers, key=lambda message: message.get("role") == "user")

    def _keeps_ids(self, reply: list[Message]) -> bool:
        """Whether the provider takes the ids of these calls as they are. If so, they count as used."""
        longest, not_in_ids = self.provider.longest_id, self.provider.not_in_ids
        if not longest:
            return True
        ids = tool_ids(reply[0]) if len(reply) == 1 else [m["call_id"] for m in reply if m.get("call_id")]
        for each in ids:
            if (
                type(each) is not str
                or not 0 < len(each) <= longest
                or each in self._ids
                or (not_in_ids and not_in_ids.search(each))
            ):
                return False
        if len(ids) > 1 and len(set(ids)) < len(ids):
            return False
        self._ids.update(ids)
        return True

    def _link(self, turns: list[Turn], own: list[bool]) -> None:
        """Give each call the id that is sent, and each result its call's id, name and position."""
        waiting = [result for turn in turns for result in turn.results]
        position = 0
        for turn, is_own in zip(turns, own, strict=True):
            for call in turn.calls:
                result = next((result for result in waiting if result.answers(call)), None)
                waiting = [other for other in waiting if other is not result]
                if call.source.get("type") == responses.APPROVAL:
                    if not is_own:
                        for each in turns:
                            each.parts = [
                                part for part in each.parts if part is not call and part is not result
                            ]
                    continue
                if self.name != "gemini":
                    call.id = self._sent_id(call.id)
                elif not is_own:
                    call.id = ""
                if result:
                    result.id, result.name, result.position = call.id, call.name, position
                    if self.name == "gemini":
                        self.done.extra_tokens += FRAMING + count_again(call.name, self.encoding)
                position += 1

    def _sent_id(self, given: str) -> str:
        """The id, or one like it that the provider takes and no earlier call has."""
        longest, not_in_ids = self.provider.longest_id, self.provider.not_in_ids
        sent = base = (not_in_ids.sub("_", given) if not_in_ids else given)[:longest] or "call"
        number = len(self._ids)
        while sent in self._ids:
            number += 1
            sent = f"{base[: longest - 8]}_{number}"
        self._ids.add(sent)
        if not given.startswith(sent):
            call_cost = count_again(given, self.encoding) if given else 0
            self.done.extra_tokens += 2 * max(count_again(sent, self.encoding) - call_cost, 0)
        return sent

    def _write(self, turns: list[Turn]) -> list[Message]:
        """Turns of one role, written as one."""
        turn = turns[0]
        if len(turns) > 1:
            turn = Turn(turn.role, [part for each in turns for part in each.parts], NOTHING)
            self.done.left_out += [t.source for t in turns if not any(type(p) in _SENT for p in t.parts)]
        if turn.role != "assistant":
            self._adapt(turn)
        elif not self.provider.with_ids:
            for call in turn.calls:
                call.arguments = self._as_object(call.arguments, call.is_custom)
        written = self.provider.write(turn)
        if not written and turn.role == "user":
            # Leaving it out could end the request on the assistant, which means a prefill.
            written = self.provider.write(Turn("user", [Text("[empty]", NOTHING)], turn.source))
            self.done.extra_tokens += _LABEL
        if not written:
            self.done.left_out += [each.source for each in turns]
        return written

    def _as_object(self, text: str | Message, is_custom: bool = False) -> Message:
        """Arguments that are no JSON object become a string in one, where quotes and escapes cost more."""
        if not isinstance(text, str):
            return text
        parsed = None if is_custom else parse_arguments(text)
        if parsed is None:
            parsed = {"input" if is_custom else "invalid_arguments": text}
            self.done.extra_tokens += max(
                count_again(dumps(parsed), self.encoding) - count_again(text, self.encoding), 0
            )
        return parsed

    def _adapt(self, turn: Turn) -> None:
        """Put as text what the provider has no other place for, and count what it adds."""
        turn.parts = [
            self._adapted(part, "system" if turn.role == "system" else "user") for part in turn.parts
        ]
        label = turn.speaker if turn.role == "user" and self.name != "openai" else ""
        if turn.role == "system" and not self.provider.with_ids:
            label = "system"
        if label and (turn.role == "user" or words(turn.parts).strip()):
            turn.parts.insert(0, Text(f"[{label}]", NOTHING))
            self.done.extra_tokens += _LABEL

    def _adapted(self, part: Part, role: str) -> Part:
        if type(part) is Result:
            part.parts = [self._adapted(inner, "tool") for inner in part.parts]
            if self.name in ("openai", "gemini") and (media := sum(type(p) is Media for p in part.parts)):
                self.done.extra_tokens += FRAMING + _LABEL * (1 + media) + len(part.id)  # they move out of it
        elif type(part) is Media and part.detail == "low" and not self.provider.with_ids:
            self.done.extra_tokens += max(IMAGE - media_price(part), 0) if part.kind == "image" else 0
        elif type(part) is Other and not (self.name == "anthropic" and anthropic.is_own(part.source, role)):
            return Text(words([part]), NOTHING)
        return part
