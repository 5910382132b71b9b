"""Turning a request to forget into a subject, and keeping subjects out of what summarizers read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from memory_store.notes.forgotten import MOST_TERMS, Subject, hashed
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note
from memory_worker.compaction.message_text import MessageText
from memory_worker.summarizers.base import Forget
from memory_worker.summarizers.forget_requests import SENTENCE, is_request


def subject_of(forgets: Sequence[Forget], kept: Iterable[Note]) -> Subject:
    """Terms that a `kept` note has too don't tell what is to be forgotten."""
    rests = [forget.note for forget in forgets if forget.note]
    common = {term for note in (*kept, *rests) for term in key_terms(note.text)}
    texts = [text for each in forgets for text in (*(_words(note) for note in each.notes), *each.words)]
    facts = [sorted(key_terms(text) - common)[:MOST_TERMS] for text in texts]
    facts += [[term] for fact in facts for term in fact if re.search(r"\d{5}|\d[a-z]+\d", term)]
    request = max((forget.request for forget in forgets), key=lambda said: said.seq)
    return Subject(request.at, request.seq, hashed(facts))


def reaches(subject: Subject, said: MessageText) -> bool:
    """Whether it was said before the request, or in reply to it: a reply tends to repeat the subject."""
    return (said.at, said.seq) <= (subject.at, subject.seq) or (
        said.role != "user" and said.seq == subject.seq + 1
    )


def _words(note: Note) -> str:
    return (note.section == "values" and note.topic) or note.text


def without_subjects(
    messages: Sequence[MessageText], subjects: Sequence[Subject], *, keep_requests: bool = False
) -> list[MessageText]:
    """The messages less their sentences on what has been forgotten since."""

    def cleared(said: MessageText) -> MessageText:
        later = [subject for subject in subjects if reaches(subject, said)]

        def sentence(found: re.Match[str]) -> str:
            goes = any(subject.is_in(found[0]) for subject in later)
            return "…" if goes and not (keep_requests and is_request(found[0])) else found[0]

        if not later:
            return said
        calls = tuple((name, SENTENCE.sub(sentence, given)) for name, given in said.calls)
        return replace(said, text=SENTENCE.sub(sentence, said.text), calls=calls)

    return list(map(cleared, messages))
