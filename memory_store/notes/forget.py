"""What an erasure does to a record."""

from collections.abc import Callable, Sequence

from memory_store import ranges
from memory_store.notes.record import Checkpoint, Note, Record, fingerprint

_START = Checkpoint(step=0, through=0, stubbed=0)
_MOST_REMOVED = 200


def roll_back(record: Record, seq: int) -> Record:
    """A session's record as it was before any worker read the message, with the notes that people added."""
    if seq <= record.through + bool(record.offset):
        record = _before_folding(record, seq)
    # Values leave a tool result when it becomes a stub. No summarizer sees them, so they can go alone.
    early = {note.id for note in (*record.history, *record.notes) if (note.last or 0) >= seq}
    early |= {note.id for note in record.notes if record.bars(note)}  # an earlier mention of a removed value
    checkpoints = tuple(c.model_copy(update={"stubbed": min(c.stubbed, seq - 1)}) for c in record.checkpoints)
    moved = {"stubbed": min(record.stubbed, seq - 1), "goal": 0, "checkpoints": checkpoints}
    return without(record, early, revive=True).model_copy(update=moved)


def _before_folding(record: Record, seq: int) -> Record:
    safe = tuple(c for c in record.checkpoints if c.through < seq)
    back = safe[-1] if safe else _START
    kept = [
        _revived(note) if (note.ended or 0) > back.step else note
        for note in (*record.history, *record.notes)
        if note.written <= back.step or note.origin == "person"
    ]
    moved = {"through": back.through, "offset": 0, "stubbed": back.stubbed, "checkpoints": safe}
    return _holding(record.model_copy(update=moved), sorted(kept, key=lambda note: note.written))


def drawn_from(
    record: Record, is_session: Callable[[str], bool], erased: Sequence[ranges.Range]
) -> list[Note]:
    """The notes of a user's record whose text may depend on the erased messages of a session."""
    return [
        note
        for note in (*record.history, *record.notes)
        if any(
            is_session(source.session_id) and ranges.overlap(erased, source.first, source.last)
            for source in note.sources
        )
    ]


def with_echoes(record: Record, ids: set[str]) -> set[str]:
    """These notes, and the lines of the account that were drawn from the same messages."""
    sources = [
        source for note in (*record.history, *record.notes) if note.id in ids for source in note.sources
    ]
    return ids | {
        line.id
        for line in record.history
        if line.in_account
        and ranges.overlap(
            [(each.first, each.last) for each in sources if each.session_id == line.session_id],
            line.first or 0,
            line.last or 0,
        )
    }


def without(record: Record, ids: set[str], *, revive: bool) -> Record:
    """The record less these notes.

    An erasure has `revive`: what they replaced is current again. Otherwise a person has removed them, and
    reading their messages again must not bring them back.
    """
    notes = {note.id: note for note in (*record.history, *record.notes)}
    ids = ids if revive else with_echoes(record, ids)
    kept = []
    for note in notes.values():
        if note.id in ids:
            continue
        heir = note
        while heir.replaced_by in ids and heir.replaced_by in notes:
            heir = notes[heir.replaced_by]
        if heir is note:
            kept.append(note)
        elif revive and heir.status == "current":
            kept.append(_revived(note))
        else:
            kept.append(note.model_copy(update={"replaced_by": heir.replaced_by}))
    removed = dict(record.removed)
    for note in notes.values():
        if note.id in ids and note.origin != "person" and not revive:
            removed[fingerprint(note)] = max(removed.pop(fingerprint(note), note.at), note.at)
    return _holding(record.model_copy(update={"removed": dict([*removed.items()][-_MOST_REMOVED:])}), kept)


def _revived(note: Note) -> Note:
    return note.model_copy(update={"status": "current", "ended": None, "replaced_by": None})


def _holding(record: Record, notes: Sequence[Note]) -> Record:
    current = tuple(note for note in notes if note.status == "current")
    history = tuple(note for note in notes if note.status != "current")
    return record.model_copy(update={"notes": current, "history": history})
