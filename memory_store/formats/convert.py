"""A window of messages in any formats, as the list that one provider takes.

What is already in that format passes as it is. Each message that is written depends only on those up
to its own step, so a window that grows at its end gives a list that does, and prompt caches hit.
"""

import re

from msgspec import Struct, field
from msgspec.structs import replace

from memory_store.codec import dumps
from memory_store.formats.base import Format
from memory_store.formats.content import CALL, RESULT, SYSTEM, USER, Message
from memory_store.formats.cost import FRAMING, part_cost
from memory_store.formats.media_cost import IMAGE, media_price
from memory_store.formats.message import read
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
from memory_store.formats.steps import WITHIN_STEP, steps_of
from memory_store.tokens import count_again

_TOOL_STEP = re.compile(f".{WITHIN_STEP}+|{CALL}")
_SENT = frozenset([Text, Media, Call, Result])
_OPENER = "[start of conversation]"
_RUNNING = "[still running: its result comes later]"
_LATE = "[not a new call: a later result of the call above]"
_LABEL = 6
"""The most tokens that a label or a wrapper of ours takes."""


class Converted(Struct):
    messages: list[Message] = field(default_factory=list)
    extra_tokens: int = 0
    """What conversion added, at the most: labels, new ids, and prices that differ."""
    left_out: list[Message] = field(default_factory=list)
    """The given messages of which nothing is sent."""
    newest_user: int = 0
    """Where the newest user message is in `messages`; or where the window starts, if it has none."""


def convert(
    ahead: list[Message],
    window: list[Message],
    kinds: str,
    target: Format,
    encoding: str,
    is_ready: bool = False,
) -> Converted:
    """`ahead` is what stands before the window, whose calls and results must be paired already.

    A window that `is_ready` for the target passes unread.
    """
    if not is_ready:
        done = _Converter(target, encoding).run(ahead, window, kinds)
    else:
        done = Converted(ahead)
        if not all(map(target.takes, ahead)):
            done = _Converter(target, encoding).run(ahead, [], "")
        done.newest_user = len(done.messages) + max(kinds.rfind(USER), 0)
        done.messages = done.messages + window
    if target.needs_user_first and _first_role(done.messages) == target.reply_role:
        done.messages.insert(0, target.user_message(_OPENER))
        done.extra_tokens += FRAMING + _LABEL
        done.newest_user += done.newest_user > 0
    return done


def _first_role(messages: list[Message]) -> str | None:
    for message in messages:
        if (role := message.get("role")) != "system":
            return role
    return None


class _Converter:
    def __init__(self, target: Format, encoding: str) -> None:
        self._target, self._encoding = target, encoding
        self._done = Converted()
        self._ids: set[str] = set()
        self._open: dict[str, tuple[Call, bool]] = {}
        """The open calls by their stored ids, and whether the target takes a later result for each."""
        self._late: list[tuple[Call, Result]] = []
        """The step's results for calls of earlier steps, where the target takes none."""

    def run(self, ahead: list[Message], window: list[Message], kinds: str) -> Converted:
        done = self._done
        self._singles(ahead)
        if self._target.places_system_messages:
            done.extra_tokens += (FRAMING + _LABEL) * kinds.count(SYSTEM)
        steps = steps_of(kinds, window)
        if refused := self._target.unsendable(kinds, window):
            done.left_out += [window[index] for index in refused]
            kept = [index for index in range(len(window)) if index not in refused]
            window = [window[index] for index in kept]
            kinds, steps = ("".join(letters[index] for index in kept) for letters in (kinds, steps))
        user = max(kinds.rfind(USER), 0)
        self._steps(window[:user], kinds[:user], steps[:user])
        done.newest_user = len(done.messages)
        self._steps(window[user:], kinds[user:], steps[user:])
        return done

    def _steps(self, messages: list[Message], kinds: str, steps: str) -> None:
        at = 0
        for step in _TOOL_STEP.finditer(steps):
            start, end = step.span()
            if at < start:
                self._singles(messages[at:start])
            results = kinds.find(RESULT, start, end)
            self._step(messages[start:end], (end if results < 0 else results) - start)
            at = end
        self._singles(messages[at:])

    def _singles(self, messages: list[Message]) -> None:
        """Messages that neither call a tool nor answer one."""
        sent, takes = self._done.messages, self._target.takes
        for message in messages:
            sent += [message] if takes(message) else self._write([read(message)])

    def _step(self, messages: list[Message], replies: int) -> None:
        """A reply, which is the first so many messages, and the results that follow it."""
        turns, own = [*map(read, messages)], [*map(self._target.takes, messages)]
        ids_changed, is_answered = self._link(turns, own)
        if self._late and not is_answered:  # nothing may follow a call that waits for its result
            self._repeat_calls()
        self._send(turns, own, replies, ids_changed)
        if self._late:
            self._repeat_calls()

    def _repeat_calls(self) -> None:
        """Give late results the only place that the target has for a result: straight after a call."""
        late, self._late = self._late, []
        calls: list[Part] = []
        results: list[Part] = []
        for position, (earlier, result) in enumerate(late):
            call_id = self._sent_id(earlier.id) if self._target.longest_id else ""
            calls.append(replace(earlier, format="openai", id=call_id, source=NOTHING))
            parts = [Text(_LATE, NOTHING), *result.parts]
            results.append(Result("openai", call_id, parts, NOTHING, earlier.name, result.is_error, position))
        turns = [Turn("assistant", calls, NOTHING), Turn("tool", results, NOTHING)]
        added = sum(part_cost(call, turns[0], self._encoding, count_again) for call in calls)
        self._done.extra_tokens += FRAMING + added + len(late) * (count_again(_LATE, self._encoding) + _LABEL)
        self._send(turns, [False, False], 1, ids_changed=True)

    def _send(self, turns: list[Turn], own: list[bool], replies: int, ids_changed: bool) -> None:
        target, sent = self._target, self._done.messages
        reply, answers = turns[:replies], turns[replies:]
        must_join = target.groups_results and (replies > 1 or len(turns) > 2)
        is_unchanged = all(own) and not (ids_changed or must_join)
        if reply[0].role != "assistant":  # only late results follow it
            self._singles([reply[0].source])
        elif is_unchanged:
            target.add_reply(sent, [turn.source for turn in reply])
        else:
            kept = [*filter(None, map(target.with_ids, reply))] if all(own[:replies]) else []
            written = kept or self._write(reply)
            if not written and target.groups_results and any(turn.results for turn in answers):
                written = target.write(Turn("assistant", [Text("[empty]", NOTHING)], NOTHING))
                self._done.extra_tokens += _LABEL  # late results must follow a reply
            target.add_reply(sent, written)
        if is_unchanged or not answers:
            sent += [turn.source for turn in answers]
            return
        if target.groups_results:
            sent += self._write(answers)
            return
        written = []
        for turn, is_own in zip(answers, own[replies:], strict=True):
            written += [same] if is_own and (same := target.with_ids(turn)) else self._write([turn])
        # What else the user said, and media that a result can't hold, must wait until every call is answered.
        sent += sorted(written, key=lambda message: message.get("role") == "user") if written[1:] else written

    def _link(self, turns: list[Turn], own: list[bool]) -> tuple[bool, bool]:
        """Give each call the id that is sent, and each result its call's id, name and position.

        Returns whether the id of any call has changed, and whether no call waits for its result.
        """
        calls: list[tuple[Call, bool]] = []
        waiting: list[Result] = []
        for turn, is_own in zip(turns, own, strict=True):
            for part in turn.parts:
                if type(part) is Call:
                    calls.append((part, is_own))
                elif type(part) is Result:
                    waiting.append(part)
        changed, is_answered = False, True
        for position, (call, is_own) in enumerate(calls):
            result, given = _take_result(waiting, call), call.id
            self._open.pop(given, None)
            if not call.is_portable:
                for turn in () if is_own else turns:
                    turn.parts = [part for part in turn.parts if part is not call and part is not result]
                continue
            if self._target.longest_id:
                call.id = self._sent_id(given)
            elif not is_own:
                call.id = ""
            changed |= call.id != given
            if result:
                result.id, result.name, result.position = call.id, call.name, position
            if result.is_running if result else call.is_async:
                is_kept_open = self._target.keeps_open(result or call)
                self._open[given] = call, is_kept_open
                if not (result or is_kept_open):
                    turns.append(self._still_running(call, position))
                    own.append(False)
            elif not result:
                is_answered = False
        for result in waiting:
            changed |= self._link_late(result, turns, own)
        return changed, is_answered

    def _still_running(self, call: Call, position: int) -> Turn:
        result = Result("openai", call.id, [Text(_RUNNING, NOTHING)], NOTHING, call.name, position=position)
        turn = Turn("tool", [result], NOTHING)
        self._done.extra_tokens += part_cost(result, turn, self._encoding, count_again)
        return turn

    def _link_late(self, result: Result, turns: list[Turn], own: list[bool]) -> bool:
        """For a result of an open call. Returns whether its id has changed."""
        given = result.id
        if given not in self._open:
            return False
        call, is_kept_open = self._open[given] if result.is_running else self._open.pop(given)
        if is_kept_open:
            result.id = call.id
            return call.id != given
        self._late.append((call, result))
        index = next(i for i, turn in enumerate(turns) if any(part is result for part in turn.parts))
        turns[index].parts = [part for part in turns[index].parts if part is not result]
        own[index] = False
        if not turns[index].parts:
            del turns[index], own[index]
        return False

    def _sent_id(self, given: str) -> str:
        """The id, or one like it that the provider takes and no earlier call has."""
        longest, not_in_ids = self._target.longest_id, self._target.not_in_ids
        sent = base = (not_in_ids.sub("_", given) if not_in_ids else given)[:longest] or "call"
        number = len(self._ids)
        while sent in self._ids:
            number += 1
            sent = f"{base[: longest - 8]}_{number}"
        self._ids.add(sent)
        if not given.startswith(sent):
            call_cost = count_again(given, self._encoding) if given else 0
            self._done.extra_tokens += 2 * max(count_again(sent, self._encoding) - call_cost, 0)
        return sent

    def _write(self, turns: list[Turn]) -> list[Message]:
        """Turns of one role, written as one."""
        target, done, turn = self._target, self._done, turns[0]
        if len(turns) > 1:
            turn = Turn(turn.role, [], NOTHING)
            for each in turns:
                turn.parts += each.parts
                if _SENT.isdisjoint(map(type, each.parts)):
                    done.left_out.append(each.source)
        if turn.role != "assistant":
            self._adapt(turn)
        elif target.needs_object_arguments:
            for call in turn.calls:
                call.arguments = self._as_object(call.arguments, call.is_custom)
        written = target.write(turn)
        if not written and turn.role == "user":
            # Leaving it out could end the request on the assistant, which means a prefill.
            written = target.write(Turn("user", [Text("[empty]", NOTHING)], turn.source))
            done.extra_tokens += _LABEL
        if not written:
            done.left_out += [each.source for each in turns]
        return written

    def _as_object(self, text: str | Message, is_custom: bool) -> Message:
        """Arguments that are no JSON object become a string in one, where quotes and escapes cost more."""
        if not isinstance(text, str):
            return text
        parsed = None if is_custom else parse_arguments(text)
        if parsed is None:
            parsed = {"input" if is_custom else "invalid_arguments": text}
            self._done.extra_tokens += max(
                count_again(dumps(parsed), self._encoding) - count_again(text, self._encoding), 0
            )
        return parsed

    def _adapt(self, turn: Turn) -> None:
        """Put as text what the provider has no other place for, and count what it adds."""
        role = "system" if turn.role == "system" else "user"
        self._adapt_parts(turn.parts, role)
        label = turn.speaker if turn.role == "user" and not self._target.takes_speakers else ""
        if role == "system" and not self._target.takes_system_messages and words(turn.parts).strip():
            label = "system"
        if label:
            turn.parts.insert(0, Text(f"[{label}]", NOTHING))
            self._done.extra_tokens += _LABEL

    def _adapt_parts(self, parts: list[Part], role: str) -> None:
        target, done = self._target, self._done
        for index, part in enumerate(parts):
            if type(part) is Result:
                self._adapt_parts(part.parts, "tool")
                if not target.longest_id:  # a result then names its tool
                    done.extra_tokens += FRAMING + count_again(part.name, self._encoding)
                if not target.takes_media_in_results and (media := [*map(type, part.parts)].count(Media)):
                    done.extra_tokens += FRAMING + _LABEL * (1 + media) + len(part.id)  # they move out of it
            elif type(part) is Media:
                if not part.is_text:
                    self._reprice(part)
            elif type(part) is Other and not target.takes_part(part.source, role):
                parts[index] = Text(words([part]), NOTHING)

    def _reprice(self, media: Media) -> None:
        """Count what the target bills on top. A large image that others scale down gets "high" detail."""
        counted, name = media_price(media), self._target.name
        if media.kind == "image" and not media.detail and media_price(media, name) > max(counted, IMAGE):
            media.detail = "high"
        self._done.extra_tokens += max(media_price(media, name) - counted, 0)


def _take_result(waiting: list[Result], call: Call) -> Result | None:
    for index, result in enumerate(waiting):
        if result.answers(call):
            return waiting.pop(index)
    return None
