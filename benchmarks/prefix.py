"""Prefix reuse, as every benchmark counts it."""

from dataclasses import dataclass, field
from itertools import takewhile

from memory_store.formats import Message, cost_of


def tokens_of(messages: list[Message]) -> int:
    return sum(cost_of(message, "o200k_base") for message in messages)


@dataclass
class PrefixReuse:
    """The share of one chat's prompt tokens that are in opening messages which the prompt before had too."""

    same: int = 0
    total: int = 0
    prompts: int = 0
    _before: list[Message] = field(default_factory=list)

    def add(self, prompt: list[Message], *, counts: bool) -> None:
        """A prompt `counts` once the window has filled, so that it no longer holds the whole chat."""
        if counts:
            kept = takewhile(lambda pair: pair[0] == pair[1], zip(prompt, self._before, strict=False))
            self.same += tokens_of([message for message, _ in kept])
            self.total += tokens_of(prompt)
            self.prompts += 1
        self._before = prompt


def share(chats: list[PrefixReuse]) -> str:
    total = sum(chat.total for chat in chats)
    return f"{sum(chat.same for chat in chats) / total:.1%}" if total else "-"
