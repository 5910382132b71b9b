"""What a summarizer is given, and what it gives back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from memory_store.errors import MemoryStoreError
from memory_store.notes.record import Note
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText


@dataclass(frozen=True, slots=True)
class Task:
    scope: Literal["session", "user"]
    """A session's record keeps what the conversation needs; a user's, only what lasts."""
    notes: Sequence[Note]
    """The current notes that summarizers have written."""
    messages: Sequence[MessageText]
    cap: int
    """Tokens that those notes should stay within."""
    encoding: str
    owner: str = ""
    """The `user_id` that owns the session, if one does."""
    usage: Counter[str] = field(default_factory=Counter)
    """The summarizer adds what it spends, also when it fails."""


class Summarizer(Protocol):
    batch_tokens: int
    """How much of a conversation it takes at a time."""

    async def summarize(self, task: Task) -> list[Change]:
        """Propose changes to the notes, or raise `Outage` or `Rejected`."""


class Outage(MemoryStoreError):
    """The endpoint would have failed on any messages. The only cure is to wait."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Rejected(MemoryStoreError):
    """The model gave nothing usable for these messages, and perhaps never will."""
