"""What users have asked to have forgotten, kept as hashes of key terms, so that no reading brings it back."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from memory_store.codec import hash_id
from memory_store.notes.record import Note, Record
from memory_worker.compaction.message_text import MessageText
from memory_worker.summarizers.base import Forget
from memory_worker.summarizers.forget_requests import SENTENCE, is_request
from memory_worker.summarizers.terms import key_terms

_PREFIX = "forget "
"""Of a subject's key in `Record.removed`, a field that clients of every release keep."""
_MOST_TERMS = 30


@dataclass(frozen=True, slots=True)
class Subject:
    """What one request covers. It holds for all that was said until then."""

    at: datetime
    seq: int
    facts: frozenset[frozenset[str]]
    """The hashed terms of each fact."""

    @property
    def key(self) -> str:
        return f"{_PREFIX}{self.seq} {' '.join(sorted('.'.join(sorted(fact)) for fact in self.facts))}"

    def is_in(self, text: str) -> bool:
        """Whether the text has two terms of a fact, or its only one."""
        hashes = set(map(_hash, key_terms(text)))
        return any(len(fact & hashes) >= min(len(fact), 2) for fact in self.facts)

    def covers(self, note: Note) -> bool:
        return note.origin != "person" and note.at <= self.at and self.is_in(note.text)

    def reaches(self, said: MessageText) -> bool:
        """The reply to a request tends to repeat what it is about."""
        return (said.at, said.seq) <= (self.at, self.seq) or (
            said.role != "user" and said.seq == self.seq + 1
        )


@lru_cache(maxsize=4096)
def _hash(term: str) -> str:
    return hash_id(term)[:8]


def subjects_of(*records: Record) -> list[Subject]:
    stored = {key: at for record in records for key, at in record.removed.items() if key.startswith(_PREFIX)}
    return [
        Subject(at, int(seq), frozenset(frozenset(fact.split(".")) for fact in facts))
        for key, at in stored.items()
        for _, seq, *facts in [key.split()]
    ]


def subject_of(forgets: Sequence[Forget], kept: Iterable[Note]) -> Subject:
    """Terms that a `kept` note has too don't tell what is to be forgotten."""
    rests = [forget.note for forget in forgets if forget.note]
    common = {term for note in (*kept, *rests) for term in key_terms(note.text)}
    texts = [text for each in forgets for text in (*(_words(note) for note in each.notes), *each.words)]
    facts = [sorted(key_terms(text) - common)[:_MOST_TERMS] for text in texts]
    facts += [[term] for fact in facts for term in fact if re.search(r"\d{5}|\d[a-z]+\d", term)]
    request = max((forget.request for forget in forgets), key=lambda said: said.seq)
    return Subject(request.at, request.seq, frozenset(frozenset(map(_hash, fact)) for fact in facts if fact))


def _words(note: Note) -> str:
    return (note.section == "values" and note.topic) or note.text


def without_subjects(
    messages: Sequence[MessageText], subjects: Sequence[Subject], *, keep_requests: bool = False
) -> list[MessageText]:
    """The messages less their sentences on what has been forgotten since."""

    def cleared(said: MessageText) -> MessageText:
        later = [subject for subject in subjects if subject.reaches(said)]

        def sentence(found: re.Match[str]) -> str:
            goes = any(subject.is_in(found[0]) for subject in later)
            return "…" if goes and not (keep_requests and is_request(found[0])) else found[0]

        if not later:
            return said
        calls = tuple((name, SENTENCE.sub(sentence, given)) for name, given in said.calls)
        return replace(said, text=SENTENCE.sub(sentence, said.text), calls=calls)

    return list(map(cleared, messages))
