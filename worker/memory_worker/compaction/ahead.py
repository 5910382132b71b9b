"""What has been read of a session ahead of its folding. No I/O."""

from collections.abc import Sequence

from memory_store.notes.record import Note, PendingChange, ReadAhead, Record
from memory_worker.compaction.batches import Batch
from memory_worker.compaction.merge import Change

_SUMMARIES = 8
"""How many are kept, so that an erasure of recent messages can go back to the one before them."""


def seq_of(change: Change, batch: Batch) -> int:
    """The message that a change rests on."""
    return (change.note and change.note.last) or change.seq or batch.last


def with_batch(record: Record, batch: Batch, changes: Sequence[Change], summary: Note | None) -> Record:
    """The record once this batch has been read. The notes that it shows stay as they are."""
    pending = tuple(
        PendingChange(seq=seq_of(each, batch), note=each.note, ends=each.ends, at=each.at) for each in changes
    )
    ahead = (*record.ahead, ReadAhead(first=record.read + 1, last=batch.last, changes=pending))
    summaries = (*record.account, summary)[-_SUMMARIES:] if summary else record.account
    return record.model_copy(update={"ahead": ahead, "offset": batch.offset, "account": summaries})


def due_changes(record: Record, through: int) -> tuple[Record, list[Change]]:
    """The changes that take effect when the session is folded up to a seq, and the record without them."""
    due = [Change(each.note, each.ends, at=each.at) for each in record.pending if each.seq <= through]
    ahead = tuple(
        batch.model_copy(update={"changes": tuple(each for each in batch.changes if each.seq > through)})
        for batch in record.ahead
        if batch.last > through
    )
    return record.model_copy(update={"ahead": ahead}), due


def latest_notes(record: Record) -> list[Note]:
    """The notes that will be current once all that has been read is folded."""
    ended = {note_id for change in record.pending for note_id in change.ends}
    notes = (*record.notes, *(change.note for change in record.pending if change.note))
    return [note for note in notes if note.id not in ended]
