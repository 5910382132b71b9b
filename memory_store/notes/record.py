"""The long-term record of a session or of a user."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Literal

from pydantic import BaseModel, ConfigDict

from memory_store.codec import hash_id
from memory_store.text import clip

Section = Literal["goals", "done", "open", "quotes", "values"]
Origin = Literal["llm", "extractive", "fallback", "code", "person"]
Status = Literal["current", "replaced", "closed", "condensed"]
Kind = Literal["note", "field", "system_message", "role_play", "provisional", "account"]

_SPEAKER = re.compile(r"([^:：]{1,80})(?:: |：)")
_PHRASE = re.compile(r"[^\s,;，；]+")
_LONGEST_IN_FORMAT_1 = 240


class _Frozen(BaseModel):
    # Fields that a newer release wrote are kept, so that saving a record here does not lose them.
    model_config = ConfigDict(frozen=True, extra="allow", use_attribute_docstrings=True)


class Source(_Frozen):
    """Messages that a user's note was drawn from."""

    session_id: str
    first: int
    last: int


class Note(_Frozen):
    """One thing worth remembering."""

    id: str
    section: Section
    text: str
    quote: str = ""
    """The words of a message that an LLM's note rests on."""
    key: str | None = None
    """The name of the fact in the user's profile, such as "home". Only one current note has it."""
    at: datetime
    """When its messages were said, or when a person or an agent added it."""
    until: datetime | None = None
    """When it stopped being true."""
    first: int | None = None
    last: int | None = None
    """With `first`, the seq range that it came from. A person's note has none."""
    sources: tuple[Source, ...] = ()
    """For a user's note: the messages that its text may depend on."""
    depends_on: tuple[tuple[int, int], ...] = ()
    """For an LLM's note on a session: the seq ranges that its text may depend on, if they are known."""
    borrowed: tuple[Source, ...] = ()
    """For an LLM's note on a session: messages of the user's other sessions that it has words from."""
    origin: Origin
    """Who wrote it. "fallback" is the extractive summarizer, on a range that the LLM would not take.
    "code" carries exact values and quotes, whichever summarizer runs."""
    status: Status = "current"
    replaced_by: str | None = None
    weight: float = 1.0
    """The lightest notes are condensed first."""
    kind: Kind = "note"
    """What code must know it by. "field" is one of a record in a tool's JSON: `order_id=A-1: status=paid`.
    "system_message" quotes one that was given midway. "role_play" says
    that one is going on. "provisional" is an LLM's note that stands until its messages are read again,
    after an erasure. "account" is a line in the account of a user's latest sessions."""
    value: str | None = None
    """The identifier or other exact value that a note in "values" holds."""
    written: int = 0
    """The step of the record that wrote it."""
    ended: int | None = None
    """The step at which it stopped being current."""
    by_agent: bool = False
    """A model wrote it with the `remember` tool. Its origin is "llm", and it has no sources."""
    speaker_id: str | None = None
    """If it was said in a group, the user who said it."""
    speaker: str = ""
    """With `speaker_id`: what a model in that group calls them."""

    @property
    def in_account(self) -> bool:
        return self.kind == "account"

    @property
    def session_id(self) -> str:
        """For a user's note, the last session that it was drawn from."""
        return self.sources[-1].session_id if self.sources else ""

    def order(self) -> tuple[float, str, int]:
        """Sorts notes as they were said."""
        return self.at.timestamp(), self.session_id, self.last or 0


def latest_sessions(notes: Sequence[Note]) -> list[str]:
    """The sessions that the lines of an account among the notes tell of, the latest first."""
    lines = sorted((note for note in notes if note.in_account), key=Note.order, reverse=True)
    return list(dict.fromkeys(line.session_id for line in lines))


def speaker_and_words(text: str) -> tuple[str, str]:
    """The two parts of a note that quotes someone. A user with no name is "user" in any language."""
    found = _SPEAKER.match(text)
    return (found[1].replace("用户", "user"), text[found.end() :]) if found else ("", text)


def new_id() -> str:
    return os.urandom(6).hex()


def normalized(text: str) -> str:
    """The same whatever the case, the spacing, the width of characters and the closing punctuation.

    Hashes of the result are stored, so this must not change.
    """
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split()).strip(".。!?… ")


def wording_key(note: Note) -> str:
    """The note's entry in `Record.removed`. The hash is too short to hold its text."""
    speaker, words = ("value", note.value) if note.value else speaker_and_words(note.text)
    return f"note {hash_id(normalized(speaker), normalized(words))[:8]}"


def _keys_before_format_3(note: Note) -> Iterator[str]:
    """The entries that earlier releases made for it. Their notes could be any part of a sentence.

    A hash can't be migrated, so these are matched as they were written.
    """
    yield hash_id(note.value or note.text)[:8]
    if note.origin in ("extractive", "fallback"):
        speaker, words = speaker_and_words(note.text)
        labels = ("user: ", "用户：") if speaker == "user" else (f"{speaker}: ", f"{speaker}：")
        phrases = list(_PHRASE.finditer(words))
        for number, first in enumerate(phrases):
            for last in phrases[number:]:
                part = words[first.start() : last.end()]
                for text in {clip(each, _LONGEST_IN_FORMAT_1) for each in (part, part.rstrip(".。!！"))}:
                    yield from (hash_id(label + text)[:8] for label in labels)


class Checkpoint(_Frozen):
    step: int
    through: int
    stubbed: int


class PendingChange(_Frozen):
    """A change to a session's notes that takes effect when the message `seq` is folded."""

    seq: int
    note: Note | None = None
    ends: tuple[str, ...] = ()
    at: datetime | None = None
    """When that message was said, if the change has no note."""


class ReadAhead(_Frozen):
    """A batch that the summarizer has read, and that is not wholly folded yet.

    Its changes wait, so that the context doesn't change, or repeat its window, when a session is read early.
    """

    first: int
    last: int
    changes: tuple[PendingChange, ...] = ()


class Record(_Frozen):
    """Notes, and how far into the session they reach.

    A note is never edited: a step ends it and writes another. That lets an erasure undo steps.
    """

    notes: tuple[Note, ...] = ()
    """The current notes."""
    history: tuple[Note, ...] = ()
    """Notes that have ended, oldest first. Bounded in a session's record."""
    step: int = 0
    """Rises with each change that a worker commits."""
    through: int = 0
    """The last seq that has been folded. The window starts after it."""
    ahead: tuple[ReadAhead, ...] = ()
    """The batches that have been read beyond that, in order."""
    offset: int = 0
    """How many characters have been read of the message after `read`, which is too long for one batch."""
    stubbed: int = 0
    """Large tool results up to this seq are stubs in the window."""
    goal: int = 0
    """The seq that a compaction of several steps is folding up to."""
    checkpoints: tuple[Checkpoint, ...] = ()
    """The newest steps that `history` is complete enough to return to, oldest first."""
    removed: dict[str, datetime] = {}
    """Hashes of what was removed or forgotten, each with a time: see `blocklist`. Bounded."""
    account: tuple[Note, ...] = ()
    """In a user's record, the lines that tell of their latest sessions. They are no facts about the user.

    A line that has left the account stays for a while as "condensed", for the sessions that still show it.
    In a session's record, these are its latest summaries. An erasure goes back to an earlier one.
    """
    hidden: dict[str, tuple[Note, ...]] = {}
    """Notes that were taken out on a guess, by the hash of the request. They come back if it is undone."""

    @property
    def hidden_ids(self) -> set[str]:
        return {note.id for notes in self.hidden.values() for note in notes}

    @property
    def read(self) -> int:
        """The last seq that the summarizer was shown to its end."""
        return max(self.ahead[-1].last - bool(self.offset), self.through) if self.ahead else self.through

    @property
    def pending(self) -> list[PendingChange]:
        return [change for batch in self.ahead for change in batch.changes]

    @property
    def summary(self) -> Note | None:
        """A session's latest summary."""
        return self.account[-1] if self.account and not self.account[-1].sources else None

    @property
    def current_account(self) -> list[Note]:
        return [line for line in self.account if line.status == "current"]

    @property
    def all_notes(self) -> tuple[Note, ...]:
        """All that has text, and that an erasure must therefore look at."""
        pending = (each.note for each in self.pending if each.note)
        return *self.history, *self.notes, *self.account, *pending, *chain(*self.hidden.values())

    def get(self, note_id: str) -> Note | None:
        return next((note for note in self.all_notes if note.id == note_id), None)

    def blocks(self, note: Note) -> bool:
        """Whether a note in these words was removed, and it hasn't been said again since."""
        if note.origin == "person" or not self.removed or note.at > max(self.removed.values()):
            return False
        has_old_entries = any(" " not in key for key in self.removed)
        keys = [wording_key(note), *(_keys_before_format_3(note) if has_old_entries else ())]
        return any(key in self.removed and note.at <= self.removed[key] for key in keys)
