"""What forgetting a subject does to one record. No I/O."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from memory_store.notes.blocklist import MOST_TERMS, Facts, ForgottenSubject, hashed, undone_key
from memory_store.notes.erase import blocking, holding, with_account_lines, without
from memory_store.notes.key_terms import key_terms, short_terms, words_in
from memory_store.notes.record import Note, Record, normalized

_IDENTIFIER = re.compile(r"\d{5}|\d[a-z]+\d")


@dataclass(slots=True)
class Covered:
    """What one request covers."""

    subject: ForgottenSubject
    """What is withheld from summaries, quotes and messages."""
    is_meant: Callable[[Note], bool]
    """Whether a note goes. That can't be undone, so it asks for more than the subject does."""
    ids: set[str]
    """Of notes that go in any case. It grows as records are gone through, since copies share their id."""
    rests: Mapping[str, Note] = field(default_factory=dict)
    """By a note's id, what is left of it if it also said something else."""
    guessed: "Covered | None" = None
    """What a model has not named, but may have meant. It is hidden, and can come back."""
    spared: Collection[str] = ()
    """Ids of the notes and summaries that a model saw and left alone."""

    def going(self, record: Record) -> list[Note]:
        """The notes on the subject, and the summaries that tell of it."""
        rests, subject = {note.id for note in self.rests.values()}, self.subject

        def goes(note: Note) -> bool:
            # A quote that must go can't be hidden apart from its note.
            is_told = (note.in_account and subject.covers(note)) or (subject.guess and self._is_quoted(note))
            return note.id in self.ids or (note.id not in rests and bool(is_told or self.is_meant(note)))

        found = [*filter(goes, record.all_notes)]
        ids = {note.id for note in found} | (set() if self.guessed else self._linked(found, record))
        return [note for note in record.all_notes if note.id in ids]

    def _linked(self, notes: Sequence[Note], record: Record) -> set[str]:
        """Ids of what the notes replaced and of the summaries of their messages, less those spared."""
        past = {note.id for note in with_past(notes, record.all_notes)}.difference(self.spared)
        return with_account_lines(record, past | {note.id for note in notes}).difference(self.spared)

    def cleared(self, record: Record) -> Record:
        """The record without them, and with the entry that keeps them from being noted again."""
        going = self.going(record)
        ids = {note.id for note in going}
        self.ids |= ids
        if guess := self.subject.guess:
            new = [note for note in going if note.id not in record.hidden_ids]
            hidden = {guess: (*record.hidden.get(guess, ()), *new)} if new else {}
            shown = holding(record, [n for n in record.all_notes if n.id not in ids - record.hidden_ids])
            return blocking(shown.model_copy(update={"hidden": record.hidden | hidden}), self.subject.entry)
        if self.guessed:
            self.guessed.ids |= self._linked(going, record) - ids
        rests = [
            note.model_copy(update={"id": rest.id, "text": rest.text, "quote": "", "key": rest.key})
            for note in record.notes
            if (rest := self.rests.get(note.id))
        ]
        record = without(record, ids, revive=False)
        kept = [n.model_copy(update={"quote": ""}) if self._is_quoted(n) else n for n in record.all_notes]
        record = blocking(holding(record, [*kept, *rests]), self.subject.entry)
        guessed = self.guessed
        if guessed and undone_key(guessed.subject.guess) not in record.removed and guessed.going(record):
            return guessed.cleared(record)
        return record

    def _is_quoted(self, note: Note) -> bool:
        return bool(note.quote) and self.subject.applies_to_note(note) and self.subject.is_in(note.quote)


def with_past(notes: Sequence[Note], among: Collection[Note]) -> list[Note]:
    """The notes, then those that they replaced, then those that these replaced, and so on."""
    replaced = defaultdict[str | None, list[Note]](list)
    for note in among:
        replaced[note.replaced_by].append(note)
    found = list(notes)
    for note in found:
        found += replaced.pop(note.id, ())
    return found


def unhidden(record: Record, subjects: Collection[ForgottenSubject]) -> Record:
    """The record with what these guesses hid, and with entries that keep them from being made again."""
    guesses = {subject.guess: subject.at for subject in subjects}
    removed = {key: at for key, at in record.removed.items() if guesses.keys().isdisjoint(key.split()[1:2])}
    hidden = {guess: notes for guess, notes in record.hidden.items() if guess not in guesses}
    notes = sorted(record.all_notes, key=lambda note: note.written)
    record = holding(record.model_copy(update={"removed": removed, "hidden": hidden}), notes)
    return blocking(record, {undone_key(guess): at for guess, at in guesses.items()})


def facts_of(texts: Iterable[str], kept: Iterable[Note]) -> Facts:
    """What tells these texts from the notes that are to stay. An identifier does so on its own."""
    common = {term for note in kept for term in key_terms(note.text)}
    facts = [sorted(key_terms(text) - common)[:MOST_TERMS] for text in texts]
    return hashed([*facts, *([term] for fact in facts for term in fact if _IDENTIFIER.search(term))])


def phrases_of(texts: Iterable[str]) -> Facts:
    return hashed(sorted(key_terms(text) or short_terms(text))[:MOST_TERMS] for text in texts)


def mentions(text: str, about: str) -> bool:
    """Whether the text has every telling word of `about`, give or take an ending."""
    words = words_in(text)

    def is_there(wanted: str) -> bool:
        if wanted in words or not wanted.isalpha():
            return wanted in words
        return any(
            word.removesuffix("s") == wanted.removesuffix("s")
            or word[: (stem := max(5, min(len(word), len(wanted)) - 2))] == wanted[:stem]
            for word in words
        )

    return all(map(is_there, words_in(about)))


def notes_about(notes: Collection[Note], about: str) -> list[Note]:
    """The notes that mention it. A quote counts too, unless another note says what those words say of it."""
    named = [note for note in notes if mentions(f"{note.key or ''}\n{note.text}", about)]
    quotes = [normalized(note.quote) for note in named if note.quote]
    ids = {note.id for note in named}
    return named + [
        note
        for note in notes
        if note.id not in ids
        and mentions(note.quote, about)
        and not any(each in normalized(note.quote) for each in quotes)
    ]
