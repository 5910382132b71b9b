"""Applying changes to a record. Summarizers only propose them."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_store.notes.record import Checkpoint, Note, Record, Status
from memory_store.notes.render import fitting, value_of

_MOST_NOTES = 2000
_HISTORY = 200
"""Ended notes that are kept: so many exact values, which come and go quickly, and so many others."""
_CHECKPOINTS = 50


class Change(NamedTuple):
    """With only a note it adds, with only `ends` it closes, and with both it replaces."""

    note: Note | None = None
    ends: tuple[str, ...] = ()


def merge(record: Record, changes: Sequence[Change], cap: int, encoding: str) -> Record:
    """The record one step on. What `cap` tokens can't show is condensed, the least important first."""
    step = record.step + 1
    current = {note.id: note for note in record.notes}
    by_subject = {_subject(note): note.id for note in record.notes if note.origin != "person"}
    ended: list[Note] = []

    def end(note: Note, status: Status, heir: Note | None = None) -> None:
        current.pop(note.id, None)
        # What never was current is no history, but for a statement that a newer one contradicts.
        if note.written < step or (status != "condensed" and note.section != "values"):
            ended.append(
                note.model_copy(update={"status": status, "ended": step, "replaced_by": heir and heir.id})
            )

    for proposed, ends in changes:
        targets = [current[name] for name in dict.fromkeys(ends) if name in current]
        targets = [target for target in targets if target.origin != "person"]
        note = proposed and proposed.model_copy(update={"written": step})
        if note and (rival := current.get(by_subject.get(_subject(note), ""))) and rival not in targets:
            if _is_known(note, rival):
                note = rival
            elif note.sources and note.at < rival.at:  # an old session that was imported or read late
                if not any(_is_known(note, old) for old in record.history if old.topic == note.topic):
                    end(note, "replaced", rival)
                continue
            else:
                note = _renewed(note, rival)
                targets.append(rival)
        for target in targets:
            end(target, "replaced" if note else "closed", note)
        if note:
            current[note.id] = note
            by_subject[_subject(note)] = note.id

    written = [note for note in current.values() if note.origin != "person"]
    kept = {note.id for note in fitting(written, cap, encoding)[:_MOST_NOTES]}
    for note in written:
        if note.id not in kept:
            end(note, "condensed")
    return _bounded(record.model_copy(update={"step": step, "notes": tuple(current.values())}), ended)


def with_checkpoint(record: Record) -> Record:
    """The record, marked as one that an erasure of later messages can return to."""
    point = Checkpoint(step=record.step, through=record.through, stubbed=record.stubbed)
    earlier = [c for c in record.checkpoints if c.through < point.through]
    return record.model_copy(update={"checkpoints": (*earlier, point)[-_CHECKPOINTS:]})


def _subject(note: Note) -> tuple[bool, str]:
    return note.section == "values", note.topic or f"{note.section} {note.text.casefold()}"


def _is_known(note: Note, rival: Note) -> bool:
    """Whether the note comes of reading a message again, or one that is older than the rival's."""
    if note.sources:
        return note.text == rival.text and set(note.sources) <= set(rival.sources)
    return (
        (note.last or 0) < (rival.last or 0)
        and note.weight <= rival.weight
        or ((note.last, note.text) == (rival.last, rival.text) and note.weight <= rival.weight)
    )


def _renewed(note: Note, rival: Note) -> Note:
    """A value that comes up again keeps its weight, and the label from where it weighed most."""
    if not value_of(note):
        return note
    labelled = max((note, rival), key=lambda n: (n.text != n.topic, n.weight))
    span = [seq for n in (note, rival) for seq in (n.first, n.last) if seq]
    weight = max(note.weight, rival.weight)
    return note.model_copy(
        update={"text": labelled.text, "weight": weight, "first": min(span), "last": max(span)}
    )


def _bounded(record: Record, ended: list[Note]) -> Record:
    history = [*record.history, *ended]
    values = [note for note in history if note.section == "values"]
    others = [note for note in history if note.section != "values"]
    dropped = {note.id: note.ended or 0 for note in (*values[:-_HISTORY], *others[:-_HISTORY])}
    complete_from = max(dropped.values(), default=0)
    return record.model_copy(
        update={
            "history": tuple(note for note in history if note.id not in dropped),
            "checkpoints": tuple(c for c in record.checkpoints if c.step >= complete_from),
        }
    )
