"""What is to stay forgotten, kept as hashes of key terms, so that no later reading brings it back."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Literal

from memory_store.codec import hash_id
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, Record, speaker_and_words

MOST_TERMS = 30
_SAME_FACT = 0.75
"""The share of a removed note's terms that another text must have to be saying the same."""

Facts = frozenset[frozenset[str]]


@dataclass(frozen=True, slots=True)
class Subject:
    """What one request to forget, or one removed note, covers. It holds for all that was said until `at`."""

    at: datetime
    seq: int
    facts: Facts
    """The hashed terms of each fact."""
    cause: Literal["forget", "removed"] = "forget"

    @classmethod
    def of_removed(cls, note: Note) -> "Subject":
        words = speaker_and_words(note.text)[1] if note.origin != "llm" else note.text
        return cls(note.at, 2**53, hashed([sorted(key_terms(words))[:MOST_TERMS]]), "removed")

    @property
    def entry(self) -> dict[str, datetime]:
        """What stands for it in `Record.removed`, a field that clients of every release keep."""
        facts = " ".join(sorted(".".join(sorted(fact)) for fact in self.facts))
        return {f"{self.cause} {self.seq} {facts}": self.at} if facts else {}

    def is_in(self, text: str) -> bool:
        """A request covers a whole subject, so two terms will do. A removal covers only its own fact."""
        hashes = set(map(_hash, key_terms(text)))
        return any(
            len(fact & hashes)
            >= (min(len(fact), 2) if self.cause == "forget" else math.ceil(len(fact) * _SAME_FACT))
            for fact in self.facts
        )

    def covers(self, note: Note) -> bool:
        return note.origin != "person" and note.at <= self.at and self.is_in(note.text)


def hashed(facts: Iterable[Iterable[str]]) -> Facts:
    return frozenset(filter(None, (frozenset(map(_hash, fact)) for fact in facts)))


@lru_cache(maxsize=4096)
def _hash(term: str) -> str:
    return hash_id(term)[:8]


def subjects_of(*records: Record) -> list[Subject]:
    found = []
    for key, at in {key: at for record in records for key, at in record.removed.items()}.items():
        match key.split():
            case [("forget" | "removed") as cause, seq, *facts] if seq.isdecimal():
                terms = frozenset(frozenset(fact.split(".")) for fact in facts)
                found.append(Subject(at, int(seq), terms, "forget" if cause == "forget" else "removed"))
    return found
