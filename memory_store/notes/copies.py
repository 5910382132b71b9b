"""Deciding whether a note is a copy of one that is being removed. No I/O.

Shared words never make a copy: "My son is allergic to peanuts" is another fact than "I'm allergic to
peanuts". A copy has the same wording, or was drawn from the same sentence and takes the same from it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from difflib import SequenceMatcher

from memory_store.notes.blocklist import Sentence
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, normalized, speaker_and_words, wording_key


@dataclass(frozen=True, slots=True)
class Traced:
    """A note, and the sentences that it was drawn from."""

    note: Note
    sentences: frozenset[Sentence]
    stands_alone: bool
    """One sentence says all of it, so that sentence states the same fact whenever it is said."""

    def shares_a_sentence(self, other: "Traced") -> bool:
        if self.stands_alone and other.note.origin == "code":
            return bool(self._wordings & other._wordings)
        if self.stands_alone and other.stands_alone:
            return self._wordings == other._wordings
        return bool(self.sentences & other.sentences)

    def blocklist_entries(self, until: datetime) -> dict[str, datetime]:
        """What keeps the note from being written again, out of messages that were said `until` then."""
        if not is_statement(self.note):
            return {}
        keys = [each.key if self.stands_alone else each.dated_key for each in self.sentences]
        return dict.fromkeys([*sorted(keys), *[wording_key(self.note)] * _is_lasting(self.note)], until)

    @property
    def terms_taken(self) -> set[str]:
        """The key terms that the note takes from its sentences."""
        return key_terms(self.note.text) & key_terms(" ".join(each.text for each in self.sentences))

    @property
    def _wordings(self) -> set[str]:
        return {each.key for each in self.sentences}


def is_statement(note: Note) -> bool:
    """Whether a summarizer or an agent wrote it, unlike an exact value, a quote or a person's note."""
    return note.origin not in ("code", "person")


def trace(note: Note, sentences: Sequence[Sentence]) -> Traced:
    """Find, among the sentences of a note's own messages, those that it was drawn from."""
    if note.origin == "llm":
        quote = normalized(note.quote)
        quoted = [each for each in sentences if _contains(each.text, quote) or _contains(quote, each.text)]
        found = quoted or _covering(note, sentences)
        is_whole = len(found) == 1 and key_terms(note.text) <= key_terms(found[0].text)
    else:
        words = _words(note)
        holding = [each for each in sentences if _contains(each.text, words)]
        if note.value or not holding:
            found = holding or [each for each in sentences if _contains(words, each.text)]
        else:
            found = [min(holding, key=lambda each: len(each.text))]
        is_whole = bool(holding)
    return Traced(note, frozenset(found), is_whole and _is_lasting(note))


def may_be_copy(note: Note, removed: Note) -> bool:
    """A quick test, which spares reading the messages of most notes."""
    if note.id == removed.id or "person" in (note.origin, removed.origin):
        return note.id == removed.id
    return (
        wording_key(note) == wording_key(removed)
        or _contains(_words(removed), _words(note))
        or _contains(_words(note), _words(removed))
        or bool(key_terms(_words(note)) & key_terms(_words(removed)))
    )


def is_copy(
    found: Traced, beside: Sequence[Traced], removed: Traced, beside_removed: Sequence[Traced]
) -> bool:
    """Whether `found` repeats `removed`. Each comes with the other notes of its own record."""
    note, original = found.note, removed.note
    if note.id == original.id or "person" in (note.origin, original.origin):
        return note.id == original.id
    if wording_key(note) == wording_key(original):
        # "The refund was sent" or "status: open" in another session tells of another event.
        users_value = note.section == "values" and all(
            any(sentence.is_users for sentence in each.sentences) for each in (found, removed)
        )
        return note.at == original.at or users_value or (_is_lasting(note) and _is_lasting(original))
    if not (is_statement(original) and removed.shares_a_sentence(found)):
        return False
    if note.section == "quotes" or note.in_account:
        return True
    if note.value or "llm" not in (note.origin, original.origin):
        return _contains(_words(original), _words(note)) or _contains(_words(note), _words(original))
    # An LLM may draw several notes from one sentence, and words them differently in each record.
    mine, theirs = found.terms_taken, removed.terms_taken
    if note.origin == "code":
        return mine <= theirs
    return (
        len(found.sentences) == len(removed.sentences)
        and (mine <= theirs or theirs <= mine)
        and _is_closest(found, beside, removed)
        and _is_closest(removed, beside_removed, found)
    )


def _is_closest(candidate: Traced, beside: Sequence[Traced], target: Traced) -> bool:
    """Whether it is more like the target than any other note that its record drew from those sentences."""

    def likeness(each: Traced) -> float:
        return SequenceMatcher(None, _words(each.note), _words(target.note)).ratio()

    return all(
        likeness(each) < likeness(candidate)
        for each in beside
        if is_statement(each.note)
        and each.sentences & candidate.sentences
        and wording_key(each.note) != wording_key(candidate.note)
    )


def _covering(note: Note, sentences: Sequence[Sentence]) -> list[Sentence]:
    """The fewest sentences that have the note's key terms. A fact about the user is sought in their words."""
    left = key_terms(note.text)
    terms = {each: key_terms(each.text) for each in sentences}
    users = {each: found for each, found in terms.items() if each.is_users and found & left}
    terms = users if users and _is_lasting(note) else terms
    found = []
    while useful := [each for each in terms if terms[each] & left]:
        found.append(max(useful, key=lambda each: (len(terms[each] & left), -len(terms[each]))))
        left = left - terms[found[-1]]
    return found


def _is_lasting(note: Note) -> bool:
    return note.section == "goals" and not note.in_account


def _words(note: Note) -> str:
    text = note.text if note.origin == "llm" else speaker_and_words(note.text)[1]
    return normalized(note.value or text)


def _contains(text: str, part: str) -> bool:
    """Whether the part stands in the text, and not inside a longer word or number."""
    return bool(part and part in text and re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text, re.ASCII))
