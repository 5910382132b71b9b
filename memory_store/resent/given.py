"""The list of messages that an app has sent."""

from collections.abc import Collection, Sequence
from typing import Any

from memory_store.errors import InvalidInput
from memory_store.formats import SYSTEM, Message, Rewrite, check_messages, is_simple, kind_of, rewritten
from memory_store.messages.gist import Gist, gist_of


class Given:
    """Messages are checked only as they are needed, so that a long list costs no more than a short one."""

    def __init__(self, messages: Sequence[Any], redact: Rewrite | None) -> None:
        if not isinstance(messages, list | tuple) or not messages:
            raise InvalidInput("messages must be a list of at least one message")
        self._messages, self.redact = messages, redact

    def __len__(self) -> int:
        return len(self._messages)

    def raw(self, index: int) -> Any:
        return self._messages[index]

    def last(self, count: int | None = None) -> list[Message]:
        """So many of the last messages, or all, less the system messages among them."""
        found = []
        for index in range(0 if count is None else max(len(self) - count, 0), len(self)):
            if is_simple(message := self._messages[index]):
                found.append(message)
            else:
                found += [each for each in self._checked(index) if kind_of(each) != SYSTEM]
        return found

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
