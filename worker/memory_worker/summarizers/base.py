"""What a summarizer is given, and what it gives back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from memory_store.errors import MemoryStoreError
from memory_store.notes.record import Note
from memory_worker.compaction.merge import Change
from memory_worker.compaction.message_text import MessageText
from memory_worker.compaction.voice import VoiceState


@dataclass(frozen=True, slots=True)
class Task:
    """One batch of messages, with what is known already."""

    scope: Literal["session", "user", "both"]
    """Whose notes are wanted. The session's keep what the conversation needs, and the user's what lasts."""
    notes: Sequence[Note]
    """The session's current notes that summarizers have written."""
    messages: Sequence[MessageText]
    encoding: str = "o200k_base"
    owner: str = ""
    """The `user_id` that owns the session, if one does."""
    usage: Counter[str] = field(default_factory=Counter)
    """The summarizer adds what it spends, also when it fails."""
    earlier: MessageText | None = None
    """The assistant's message just before these, which the first may answer."""
    voice: VoiceState = field(default_factory=VoiceState)
    """For a user's notes: what the session's earlier messages mean for these."""
    session_id: str = ""
    user_notes: Sequence[Note] = ()
    """Those of the owner's current notes that bear on the messages, and that summarizers have written."""
    summary: Note | None = None
    """The summary of the session up to these messages."""
    added: Sequence[Note] = ()
    """The notes that people added, to this record or to the owner's. No summarizer changes them."""
    values: Sequence[Note] = ()
    """The session's exact values, which a change may end."""
    ended: Sequence[Note] = ()
    """Notes of the history, and summaries. They are given only with `forgetting`."""
    forgetting: bool = False
    """The messages have been found to ask to forget something. All that is wanted is the notes they cover."""
    is_group: bool = False
    """Each speaker is then a user, and `user_notes` has only what they have said in this group."""
    profile_keys: Mapping[str, str] = field(default_factory=dict)
    """The keys that the namespace wants filled, each with its description."""
    notes_expire: bool = False
    """The namespace has a `max_age`."""


@dataclass(frozen=True, slots=True)
class Forget:
    """A change that a user asked for: notes go from every record, and leave no history."""

    request: MessageText
    notes: tuple[Note, ...] = ()
    words: tuple[str, ...] = ()
    """Key words of what is to go, for what no note holds yet."""
    note: Note | None = None
    """What is left of the first of the notes, if it also said something else. Only its id and text count."""
    is_guess: bool = False
    """No LLM has judged the request, or it may not be the owner's. What it covers is only hidden."""


@dataclass(slots=True)
class Reading:
    """What a summarizer makes of a task."""

    changes: list[Change] = field(default_factory=list)
    forgets: list[Forget] = field(default_factory=list)
    summary: Note | None = None
    """The summary of the session up to the end of the messages. None leaves the earlier one."""
    shown: set[str] = field(default_factory=set)
    """Ids of the notes that an LLM was shown. Those that its forgets left alone are meant to stay."""


class Summarizer(Protocol):
    batch_tokens: int
    """How much of a conversation it takes at a time."""

    async def summarize(self, task: Task) -> Reading:
        """Propose changes to the notes, or raise `Outage` or `Rejected`."""


class Outage(MemoryStoreError):
    """The endpoint would have failed on any messages. The only cure is to wait."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Rejected(MemoryStoreError):
    """The model gave nothing usable for these messages, and perhaps never will."""
