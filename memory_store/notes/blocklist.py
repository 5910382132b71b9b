"""What must not be noted again: the subjects that a user asked to forget, and the sentences of removed notes.

`Record.removed` holds them as short hashes, each with the time up to which it applies. What the user says
after that time is noted again.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, Self

from memory_store.codec import hash_id
from memory_store.notes.key_terms import key_terms, short_terms
from memory_store.notes.record import Note, Record, normalized

MOST_TERMS = 30
NO_MESSAGE = 2**53
_MILLISECOND = timedelta(milliseconds=1)
SENTENCE = re.compile(r'(?:[^\n.!?。！？"]++|[.!?](?=\w))+')

Facts = frozenset[frozenset[str]]


class Sentence(NamedTuple):
    """A sentence of a message, known by what a fork, an export and an import all keep."""

    role: str
    name: str
    text: str
    at: datetime

    @classmethod
    def of(cls, role: str, name: str, text: str, at: datetime) -> Self:
        return cls(role, " ".join(name[:64].split()), normalized(text), at)

    @property
    def is_users(self) -> bool:
        return self.role == "user"

    @property
    def key(self) -> str:
        """Its entry in `Record.removed`, whenever it was said."""
        return f"sentence {hash_id(self.role, self.name, self.text)[:8]}"

    @property
    def dated_key(self) -> str:
        """The entry for this one occurrence. An answer such as "Peanuts" means something else elsewhere."""
        milliseconds = int(self.at.timestamp() * 1000)  # the search index has no finer times
        return f"sentence {hash_id(self.key, str(milliseconds))[:8]}"


@dataclass(frozen=True, slots=True)
class ForgottenSubject:
    """What one request to forget covers. `at` and `seq` are those of the request.

    For a call of `forget`, `at` is the time of the user's newest message, and `seq` is `NO_MESSAGE`.
    """

    at: datetime
    seq: int
    facts: Facts
    """The hashed terms of each fact. A request covers a whole subject, so two terms of a fact will do."""
    phrases: Facts = frozenset()
    """The same for phrases, of which a text must have every term."""
    guess: str = ""
    """If no LLM has judged the request: its hash. What it covers is then only hidden, under that name."""
    only: frozenset[int] | None = None
    """In a group: the seqs of the asker's messages that say it. It covers only those, and their replies."""

    @property
    def entry(self) -> dict[str, datetime]:
        """What stands for it in `Record.removed`."""
        parts = [".".join(sorted(fact)) for fact in self.facts]
        parts += ["".join(f"+{term}" for term in sorted(phrase)) for phrase in self.phrases]
        parts += [] if self.only is None else ["".join(f"@{each}" for each in sorted(self.only)) or "@"]
        verb = f"hide {self.guess}" if self.guess else "forget"
        return {" ".join([verb, str(self.seq), *sorted(parts)]): self.at}

    @classmethod
    def of_entry(cls, key: str, at: datetime) -> Self | None:
        match key.split():
            case ["forget" as guess, seq, *parts] | ["hide", guess, seq, *parts] if seq.isdecimal():
                facts = frozenset(frozenset(part.split(".")) for part in parts if part[0] not in "+@")
                phrases = frozenset(frozenset(part[1:].split("+")) for part in parts if part[0] == "+")
                seqs = (frozenset(map(int, re.findall(r"\d+", part))) for part in parts if part[0] == "@")
                return cls(at, int(seq), facts, phrases, "" if guess == "forget" else guess, next(seqs, None))
        return None

    def is_in(self, text: str) -> bool:
        return self.matches(hashed_terms(text))

    def matches(self, terms: frozenset[str]) -> bool:
        return any(len(fact & terms) >= min(len(fact), 2) for fact in self.facts) or any(
            phrase <= terms for phrase in self.phrases
        )

    def applies_to(self, at: datetime, seq: int, role: str) -> bool:
        """Whether a message came before the request, or is the reply, which may repeat the subject."""
        if self.only is not None:
            return seq in self.only or (role != "user" and seq - 1 in self.only)
        is_earlier = seq <= self.seq if self._is_same_time(at) else at < self.at
        return is_earlier or (role != "user" and seq == self.seq + 1)

    def withholds(self, at: datetime, seq: int, role: str, terms: frozenset[str]) -> bool:
        """Whether a message with these `hashed_terms` says what is forgotten, or is the request itself."""
        is_request = seq == self.seq and self._is_same_time(at)
        return is_request or (self.applies_to(at, seq, role) and self.matches(terms))

    def covers(self, note: Note) -> bool:
        return note.origin != "person" and self.applies_to_note(note) and self.is_in(note.text)

    def applies_to_note(self, note: Note) -> bool:
        """Whether it was drawn from a message that the request applies to."""
        if self.only is None:
            return note.at <= self.at
        first = (note.first or 0) - (not note.speaker_id)  # with no speaker, it may come from a reply
        return any(first <= seq <= (note.last or 0) for seq in self.only)

    def _is_same_time(self, at: datetime) -> bool:
        """The search index cuts times to the millisecond."""
        return abs(self.at - at) < _MILLISECOND


@dataclass(frozen=True, slots=True)
class Blocklist:
    """The entries of the records that one reading bears on."""

    subjects: tuple[ForgottenSubject, ...]
    sentences: Mapping[str, datetime]

    @classmethod
    def of(cls, *records: Record) -> Self:
        entries = dict(sorted((e for record in records for e in record.removed.items()), key=lambda e: e[1]))
        subjects, sentences = [], {}
        for key, at in entries.items():
            if subject := ForgottenSubject.of_entry(key, at):
                subjects.append(subject)
            elif key.startswith("sentence "):
                sentences[key] = at
        return cls(tuple(subjects), sentences)

    def __bool__(self) -> bool:
        return bool(self.subjects or self.sentences)

    def has_sentence(self, sentence: Sentence) -> bool:
        """Whether a removed note was drawn from it."""
        keys = (sentence.key, sentence.dated_key)
        return any(key in self.sentences and sentence.at <= self.sentences[key] for key in keys)


def renumbered(removed: Mapping[str, datetime], seqs: Mapping[int, int]) -> dict[str, datetime]:
    """A group's entries, for a copy of it in which its messages have these new seqs."""
    entries: dict[str, datetime] = {}
    for key, at in removed.items():
        if (subject := ForgottenSubject.of_entry(key, at)) and subject.only:
            only = frozenset(seqs[seq] for seq in subject.only if seq in seqs)
            entries |= replace(subject, seq=seqs.get(subject.seq, NO_MESSAGE), only=only).entry
        else:
            entries[key] = at
    return entries


def undone_key(guess: str) -> str:
    """The entry that keeps a guess from being made again, once it has been undone."""
    return f"undone {guess}"


def hashed_terms(text: str) -> frozenset[str]:
    return frozenset(map(_hash, key_terms(text) | short_terms(text)))


def hashed(facts: Iterable[Iterable[str]]) -> Facts:
    return frozenset(filter(None, (frozenset(map(_hash, fact)) for fact in facts)))


@lru_cache(maxsize=4096)
def _hash(term: str) -> str:
    return hash_id(term)[:8]
