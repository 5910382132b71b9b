"""What an erasure does to a record."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from memory_store import ranges
from memory_store.notes.record import Checkpoint, Note, ReadAhead, Record, Source, wording_key

_START = Checkpoint(step=0, through=0, stubbed=0)
_MOST_REMOVED = 600


def roll_back(record: Record, erased: Sequence[ranges.Range]) -> Record:
    """A session's record without what may depend on the erased messages, set back to read again."""
    seq = erased[0][0]
    # A batch that was read with the message is read again as a whole.
    start = min([seq, *(batch.first for batch in record.ahead if batch.last >= seq)])
    summaries = record.account
    if start <= record.through + bool(record.offset):
        record = _before_folding(record.model_copy(update={"ahead": (), "account": ()}), start, erased)
        start = record.through + 1
    ahead = tuple(batch for batch in record.ahead if batch.last < start)
    offset = record.offset if ahead == record.ahead else 0
    summaries = tuple(each for each in summaries if (each.last or 0) < start)
    record = record.model_copy(update={"ahead": ahead, "offset": offset, "account": summaries})
    # Values leave a tool result when it becomes a stub, before it is folded.
    going = {note.id for note in record.all_notes if depends_on(note, erased)}
    # An earlier mention of a removed value goes too.
    going |= {note.id for note in record.notes if record.blocks(note)}
    checkpoints = tuple(c.model_copy(update={"stubbed": min(c.stubbed, seq - 1)}) for c in record.checkpoints)
    moved = {"stubbed": min(record.stubbed, seq - 1), "goal": 0, "checkpoints": checkpoints}
    return without(record, going, revive=True).model_copy(update=moved)


def without_borrowed(record: Record, is_erased: Callable[[Source], bool]) -> Record:
    """A session's record without the notes that have words from erased messages of other sessions.

    The messages of such a note are read again. A summary just goes, since it covers the whole session.
    """
    going = [note for note in record.all_notes if any(map(is_erased, note.borrowed))]
    if not going:
        return record
    if seqs := [note.last or 0 for note in going if not note.in_account]:
        record = roll_back(record, ranges.of(seqs))
    # A new step voids a reading that is under way, which was shown these notes.
    return without(record, {note.id for note in going}, revive=True).model_copy(
        update={"step": record.step + 1}
    )


def depends_on(note: Note, erased: Sequence[ranges.Range]) -> bool:
    """The message before a note's own counts too, as its question may have given the note its meaning.

    A sentence that was picked word for word has that question in its range, if it needs it.
    """
    if note.depends_on:
        return any(ranges.touch(erased, first, last) for first, last in note.depends_on)
    before = note.origin not in ("extractive", "fallback")
    return bool(note.first and note.last and ranges.touch(erased, note.first - before, note.last))


def _before_folding(record: Record, seq: int, erased: Sequence[ranges.Range]) -> Record:
    """Undo the steps that saw the message, but keep what was taken from other messages.

    Code takes the same again, word for word. An LLM doesn't, so its notes only stand in until it has.
    """
    safe = tuple(c for c in record.checkpoints if c.through < seq)
    back = safe[-1] if safe else _START
    kept = {
        note.id: note
        for note in record.all_notes
        if note.written <= back.step or (note.origin != "llm" and not depends_on(note, erased))
    }
    notes = [
        _revived(note) if (note.ended or 0) > back.step and note.replaced_by not in kept else note
        for note in kept.values()
    ]
    notes += [
        note.model_copy(update={"kind": "provisional"})
        for note in record.notes
        if note.id not in kept and note.depends_on and not depends_on(note, erased)
    ]
    moved = {"through": back.through, "offset": 0, "stubbed": back.stubbed, "checkpoints": safe}
    return holding(record.model_copy(update=moved), sorted(notes, key=lambda note: note.written))


def without_provisional(record: Record, through: int) -> Record:
    """The record less the notes that stood in for messages up to this seq."""
    notes = record.all_notes
    ids = {note.id for note in notes if note.kind == "provisional" and note.depends_on[-1][1] <= through}
    return holding(record, [note for note in notes if note.id not in ids]) if ids else record


def blocking(record: Record, entries: Mapping[str, datetime]) -> Record:
    """The record with these entries in `removed`. Past the bound, the oldest entries go.

    Those of requests to forget go last, since nothing else keeps their messages from being recalled.
    """
    removed = dict(record.removed)
    for key, at in entries.items():
        removed[key] = max(removed.pop(key, at), at)
    for key in sorted(removed, key=lambda key: key.startswith(("forget ", "hide ", "undone ")))[
        :-_MOST_REMOVED
    ]:
        del removed[key]
    return record.model_copy(update={"removed": removed})


def drawn_from(
    record: Record, is_session: Callable[[str], bool], erased: Sequence[ranges.Range]
) -> list[Note]:
    """The notes of a user's record whose text may depend on the erased messages of a session."""
    return [
        note
        for note in record.all_notes
        if any(
            is_session(source.session_id) and ranges.touch(erased, source.first, source.last)
            for source in note.sources
        )
    ]


def with_account_lines(record: Record, ids: set[str]) -> set[str]:
    """These notes, and the lines of the account that were drawn from the same messages."""
    sources = [
        source
        for note in record.all_notes
        if note.id in ids
        for source in note.sources or [Source(session_id="", first=note.first or 0, last=note.last or 0)]
    ]
    return ids | {
        line.id
        for line in record.account
        if ranges.overlap(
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
    notes = {note.id: note for note in record.all_notes}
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
    gone = [note for note in notes.values() if note.id in ids and note.origin != "person" and not revive]
    entries = {wording_key(note): note.at for note in sorted(gone, key=Note.order)}
    return holding(blocking(record, entries), kept)


def _revived(note: Note) -> Note:
    return note.model_copy(update={"status": "current", "ended": None, "replaced_by": None, "until": None})


def holding(record: Record, notes: Sequence[Note]) -> Record:
    """The record with just these notes, each in the place where it belongs."""
    by_id = {note.id: note for note in notes}
    hidden = {
        guess: tuple(by_id[n.id] for n in some if n.id in by_id) for guess, some in record.hidden.items()
    }
    pending = {change.note.id for change in record.pending if change.note}
    ahead = tuple(_batch_with(batch, by_id) for batch in record.ahead)
    elsewhere = pending | record.hidden_ids
    notes = [note for note in notes if note.id not in elsewhere]
    record = record.model_copy(update={"hidden": {guess: some for guess, some in hidden.items() if some}})
    current = tuple(note for note in notes if note.status == "current" and not note.in_account)
    history = tuple(note for note in notes if note.status != "current" and not note.in_account)
    account = tuple(note for note in notes if note.in_account)
    return record.model_copy(
        update={"notes": current, "history": history, "account": account, "ahead": ahead}
    )


def _batch_with(batch: ReadAhead, notes: Mapping[str, Note]) -> ReadAhead:
    """The batch with only these notes. What the others would have replaced still ends."""
    changes = (
        change.model_copy(update={"note": notes.get(change.note.id)}) if change.note else change
        for change in batch.changes
    )
    return batch.model_copy(update={"changes": tuple(changes)})
