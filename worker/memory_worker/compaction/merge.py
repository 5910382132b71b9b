"""Applying changes to a record. Summarizers only propose them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from memory_store.notes.record import Checkpoint, Note, Record, Status
from memory_store.notes.render import fitting, wording
from memory_store.notes.values import value_of
from memory_store.tokens import count

_MOST_NOTES = 2000
_HISTORY = 200
"""Ended notes that are kept: so many exact values, which come and go quickly, and so many others."""
_CHECKPOINTS = 50
_AGAIN, _MOST_BY_REPETITION = 1.15, 5.5


class Change(NamedTuple):
    """With only a note it adds, with only `ends` it closes, and with both it replaces."""

    note: Note | None = None
    ends: tuple[str, ...] = ()
    about: Literal["session", "user"] = "session"
    """A change about the user applies to the user's record as well as to the session's."""
    seq: int = 0
    at: datetime | None = None
    """With `seq`, the message that it rests on, if it has no note to tell that."""


class _Step:
    """A record's notes while they change."""

    def __init__(self, record: Record) -> None:
        self.number = record.step + 1
        self.current = {note.id: note for note in record.notes if note.origin != "person"}
        self.ended: list[Note] = []
        self._history = record.history
        self._by_subject = {
            _subject(note): note.id for note in self.current.values() if note.kind != "provisional"
        }

    def apply(self, change: Change) -> None:
        targets = [self.current[name] for name in dict.fromkeys(change.ends) if name in self.current]
        note = change.note and change.note.model_copy(update={"written": self.number})
        rival = self.current.get(self._by_subject.get(_subject(note), "")) if note else None
        keyed = (each for each in self.current.values() if note and note.key and each.key == note.key)
        if note and (holder := next(keyed, None)) and holder is not rival:
            if note.sources and note.at < holder.at:
                rival, targets = holder, []
            elif holder not in targets:
                targets.append(holder)
        if note and rival and rival not in targets:
            if _is_known(note, rival):
                note = rival
            elif note.sources and note.at < rival.at:  # from an old session that was imported or read late
                if not any(_is_known(note, old) for old in self._history):
                    self.end(note, "replaced", rival)
                return
            else:
                targets.append(rival)
                note = _renewed(note, rival)
        for target in targets:
            self.end(target, "replaced" if note else "closed", note, change.at)
        if note:
            self.current[note.id] = note
            self._by_subject[_subject(note)] = note.id

    def end(self, note: Note, status: Status, heir: Note | None = None, at: datetime | None = None) -> None:
        self.current.pop(note.id, None)
        # What never was current is no history, but for a statement that a newer one contradicts.
        if note.written < self.number or (status != "condensed" and note.section != "values"):
            self.ended.append(ended(note, status, self.number, heir, at))


def ended(note: Note, status: Status, step: int, heir: Note | None, at: datetime | None) -> Note:
    """The note as the history has it. One that was only said again has not stopped being true."""
    until = at if not heir else heir.at if wording(heir) != wording(note) else None
    ending = {"status": status, "ended": step, "replaced_by": heir and heir.id, "until": until}
    return note.model_copy(update=ending)


def _step(record: Record, changes: Sequence[Change]) -> _Step:
    step = _Step(record)
    for change in changes:
        step.apply(change)
    # What a removed note replaced ends again, as it did the first time.
    step.current = {name: note for name, note in step.current.items() if not _returns(note, record)}
    step.ended = [note for note in step.ended if not _returns(note, record)]
    return step


def merge_for_user(record: Record, changes: Sequence[Change]) -> Record:
    """A user's record one step on. It keeps every note, current or ended."""
    step = _step(record, changes)
    notes = (*(note for note in record.notes if note.origin == "person"), *step.current.values())
    history = (*record.history, *step.ended)
    return record.model_copy(update={"step": step.number, "notes": notes, "history": history})


def merge(record: Record, changes: Sequence[Change], cap: int, encoding: str) -> Record:
    """A session's record one step on. What `cap` tokens can't show is condensed, the lightest first."""
    step = _step(record, changes)
    # A backend may send a new system message with every turn, and those must not crowd out the rest.
    spent = 0
    for note in sorted(step.current.values(), key=Note.order, reverse=True):
        if note.kind == "system_message":
            size = count(note.text, encoding)
            if spent and spent + size > cap // 3:
                step.end(note, "condensed")
            spent += size
    written = list(step.current.values())
    kept = {note.id for note in fitting(written, cap, encoding)[:_MOST_NOTES]}
    for note in written:
        if note.id not in kept:
            step.end(note, "condensed")
    notes = (*(note for note in record.notes if note.origin == "person"), *step.current.values())
    return _bounded(record.model_copy(update={"step": step.number, "notes": notes}), step.ended)


def with_checkpoint(record: Record) -> Record:
    """The record, marked as one that an erasure of later messages can return to."""
    point = Checkpoint(step=record.step, through=record.through, stubbed=record.stubbed)
    earlier = [c for c in record.checkpoints if c.through < point.through]
    return record.model_copy(update={"checkpoints": (*earlier, point)[-_CHECKPOINTS:]})


def _returns(note: Note, record: Record) -> bool:
    return note.written > record.step and record.blocks(note)


def _subject(note: Note) -> tuple[bool, str]:
    """A newer note takes the place of one that holds the same value, or says the same."""
    return note.section == "values", note.value or f"{note.section} {wording(note)}"


def _is_known(note: Note, rival: Note) -> bool:
    """Whether the note comes of reading a message again, or one that is older than the rival's.

    An agent's note stays too: one in its place would go when its messages are erased.
    """
    if rival.by_agent:
        return True
    if note.sources:
        return wording(note) == wording(rival) and set(note.sources) <= set(rival.sources)
    older = (note.last or 0) < (rival.last or 0) or (note.last, note.text) == (rival.last, rival.text)
    return older and note.weight <= rival.weight


def _renewed(note: Note, rival: Note) -> Note:
    """A value that comes up again gains weight, and keeps the label from where it weighed most."""
    if not value_of(note):
        return note.model_copy(update={"key": note.key or rival.key})
    text = max((note, rival), key=lambda n: (n.text != n.value, n.weight)).text
    span = [seq for n in (note, rival) for seq in (n.first, n.last) if seq]
    weight = max(note.weight, rival.weight)
    if note.last != rival.last and weight < _MOST_BY_REPETITION:
        weight = min(round(weight * _AGAIN, 2), _MOST_BY_REPETITION)
    return note.model_copy(update={"text": text, "weight": weight, "first": min(span), "last": max(span)})


def _bounded(record: Record, newest: list[Note]) -> Record:
    """The record with these notes at the end of its history, whose oldest go."""
    history = [*record.history, *newest]
    values = [note for note in history if note.section == "values"]
    others = [note for note in history if note.section != "values"]
    oldest = (*values[:-_HISTORY], *others[:-_HISTORY])
    dropped = {note.id: note.ended or 0 for note in oldest}
    complete_from = max(dropped.values(), default=0)
    return record.model_copy(
        update={
            "history": tuple(note for note in history if note.id not in dropped),
            "checkpoints": tuple(c for c in record.checkpoints if c.step >= complete_from),
        }
    )
