"""The list of messages that an app has sent."""

from collections.abc import Collection, Sequence
from typing import Any

from memory_store.checks import MAX_MESSAGE_BYTES
from memory_store.codec import encode
from memory_store.errors import InvalidInput
from memory_store.formats import (
    SYSTEM,
    USER,
    Message,
    Rewrite,
    check_messages,
    is_simple,
    kind_of,
    rewritten,
    shorten,
    without_media,
)
from memory_store.json_size import is_small
from memory_store.messages.gist import Gist, gist_of

_SURELY_FITS = MAX_MESSAGE_BYTES // 12
"""Characters. None takes more than 12 bytes of JSON."""
_STAND_IN_TOKENS = 20_000
_LONGEST_ROUND = 16


class Given:
    """Messages are checked only as they are needed, so that a long list costs no more than a short one."""

    def __init__(
        self, messages: Sequence[Any], redact: Rewrite | None, *, may_cut_last: bool = False
    ) -> None:
        if not isinstance(messages, list | tuple) or not messages:
            raise InvalidInput("messages must be a list of at least one message")
        self._messages, self.redact, self._may_cut_last = messages, redact, may_cut_last
        self.has_stand_ins = False
        """Among those that have been looked at."""

    def __len__(self) -> int:
        return len(self._messages)

    def raw(self, index: int) -> Any:
        return self._messages[index]

    def between(self, start: int, end: int) -> list[Any]:
        """Unchecked."""
        return list(self._messages[start:end])

    def last(self, count: int | None = None) -> list[Message]:
        """So many of the last messages, or all, less the system messages among them."""
        start = 0 if count is None else max(len(self) - count, 0)
        return [message for index in range(start, len(self)) for message in self.at(index)]

    def at(self, index: int) -> list[Message]:
        """What is stored for one of them.

        One that is too large has a stand-in, or it would be refused again with every later turn.
        """
        if is_simple(message := self._messages[index]) and len(message["content"]) <= _SURELY_FITS:
            return [message]
        found = []
        for each in self._talk(index):
            if is_small(each, _SURELY_FITS) or (size := len(encode(each)[0])) <= MAX_MESSAGE_BYTES:
                found.append(each)
            elif index < len(self) - 1 or self._may_cut_last:
                self.has_stand_ins = True
                found.append(_stand_in(each, f"of {size:,} bytes"))
            else:
                raise InvalidInput(f"messages[{index}]: {size:,} bytes is over the limit of 8 MiB a message")
        return found

    def large_media(self) -> list[tuple[Message, Message]]:
        """The messages of the last round whose media is too large to store, each with its stand-in."""
        found = []
        for index in reversed(range(max(len(self) - _LONGEST_ROUND, 0), len(self))):
            if is_small(self._messages[index], _SURELY_FITS):
                stored = self.at(index)
            else:
                pairs = zip(self._talk(index), stored := self.at(index), strict=True)
                found += [pair for pair in pairs if pair[0] != pair[1] and without_media(pair[0], "")]
            if USER in map(kind_of, stored):
                break
        return found

    def _talk(self, index: int) -> list[Message]:
        return [each for each in self._checked(index) if kind_of(each) != SYSTEM]

    def opening(self) -> list[Message]:
        """The system messages at the start."""
        found: list[Message] = []
        for index in range(len(self)):
            checked = self._checked(index)
            if any(kind_of(each) != SYSTEM for each in checked):
                break
            found += checked
        return found

    def gists(self, messages: Sequence[Message], stored: Collection[Gist] = ()) -> list[Gist]:
        """Their gists as they would be stored. One that is among the `stored` has nothing to redact."""
        gists = list(map(gist_of, messages))
        if redact := self.redact:
            pairs = zip(messages, gists, strict=True)
            return [gist if gist in stored else gist_of(rewritten(each, redact)) for each, gist in pairs]
        return gists

    def _checked(self, index: int) -> list[Message]:
        return check_messages(self._messages[index], f"messages[{index}]")


def _stand_in(message: Message, label: str) -> Message:
    """The message without its inline media, or if that is not enough, with the middle of its text cut."""
    message = without_media(message, label) or message
    if len(encode(message)[0]) <= MAX_MESSAGE_BYTES:
        return message
    return shorten(message, label, _STAND_IN_TOKENS, "o200k_base")[0]
