"""What must not be noted again: the subjects that a user asked to forget, and the sentences of removed notes.

`Record.removed` holds them as short hashes, each with the time up to which it applies. What the user says
after that time is noted again.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, Self

from memory_store.codec import hash_id
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, Record, normalized

MOST_TERMS = 30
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
        return f"sentence {hash_id(self.key, str(self.at.timestamp()))[:8]}"


@dataclass(frozen=True, slots=True)
class ForgottenSubject:
    """What one request to forget covers. `at` and `seq` are those of the request."""

    at: datetime
    seq: int
    facts: Facts
    """The hashed terms of each fact."""

    @property
    def entry(self) -> dict[str, datetime]:
        """What stands for it in `Record.removed`."""
        facts = " ".join(sorted(".".join(sorted(fact)) for fact in self.facts))
        return {f"forget {self.seq} {facts}": self.at} if facts else {}

    def is_in(self, text: str) -> bool:
        """A request covers a whole subject, so two terms of a fact will do."""
        hashes = set(map(_hash, key_terms(text)))
        return any(len(fact & hashes) >= min(len(fact), 2) for fact in self.facts)

    def covers(self, note: Note) -> bool:
        return note.origin != "person" and note.at <= self.at and self.is_in(note.text)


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
            match key.split():
                case ["forget", seq, *facts] if seq.isdecimal():
                    terms = frozenset(frozenset(fact.split(".")) for fact in facts)
                    subjects.append(ForgottenSubject(at, int(seq), terms))
                case ["sentence", _]:
                    sentences[key] = at
        return cls(tuple(subjects), sentences)

    def __bool__(self) -> bool:
        return bool(self.subjects or self.sentences)

    def has_sentence(self, sentence: Sentence) -> bool:
        """Whether a removed note was drawn from it."""
        keys = (sentence.key, sentence.dated_key)
        return any(key in self.sentences and sentence.at <= self.sentences[key] for key in keys)


def hashed(facts: Iterable[Iterable[str]]) -> Facts:
    return frozenset(filter(None, (frozenset(map(_hash, fact)) for fact in facts)))


@lru_cache(maxsize=4096)
def _hash(term: str) -> str:
    return hash_id(term)[:8]
