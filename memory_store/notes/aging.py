"""What a namespace's `max_age` does to a record. No I/O.

Other erasures have all later messages read again. A long-lived session keeps losing its oldest messages,
so here the notes that rest on them just go, and what was said again later is kept in its later words.
"""

from collections.abc import Collection, Sequence

from memory_store import ranges
from memory_store.codec import hash_id
from memory_store.notes.erase import depends_on, holding
from memory_store.notes.key_terms import key_terms
from memory_store.notes.record import Note, Record, Source
from memory_store.notes.values import value_of


def without_aged(record: Record, ids: Collection[str], repeated: Sequence[Note] = ()) -> Record:
    """The record less these notes, and with the `repeated` ones. What they replaced stays ended."""
    return holding(record, [*(note for note in record.all_notes if note.id not in ids), *repeated])


def session_after(record: Record, erased: Sequence[ranges.Range]) -> Record:
    """A session's record without what may depend on these messages. Nothing is read again."""
    going = {note.id: note for note in record.all_notes if depends_on(note, erased)}
    later = {name: _in_own_words(note, erased) for name, note in going.items()}
    names = {*going, *filter(None, map(value_of, going.values()))}

    def still_ended(ends: Sequence[str]) -> tuple[str, ...]:
        kept = (name for name in ends if name not in names)
        return *kept, *(note.id for name in ends if (note := later.get(name)))

    ahead = []
    for batch in record.ahead:
        changes = [
            change.model_copy(
                update={
                    "note": change.note and later.get(change.note.id, change.note),
                    "ends": still_ended(change.ends),
                }
            )
            for change in batch.changes
            if not ranges.touch(erased, change.seq, change.seq)
        ]
        ahead.append(batch.model_copy(update={"changes": tuple(changes)}))
    current = [note for each in record.notes if (note := later.get(each.id))]
    return without_aged(record.model_copy(update={"ahead": tuple(ahead)}), going, current)


def user_after(
    record: Record, drawn: Sequence[Note], session_id: str, erased: Sequence[ranges.Range]
) -> Record:
    """A user's record without the notes that were `drawn` from these messages of a session."""
    current = {note.id for note in record.notes}
    later = (
        _in_own_words(note, erased if note.session_id == session_id else ())
        for note in drawn
        if note.id in current
    )
    return without_aged(record, {note.id for note in drawn}, list(filter(None, later)))


def _in_own_words(note: Note, erased: Sequence[ranges.Range]) -> Note | None:
    """A note that has words from aged messages, cut down to what its latest message says, if that stays.

    That is its value, or its quote if that has at least half of its words.
    """
    if note.in_account or not (note.first and note.last):
        return None
    first = note.last if note.value else note.first
    terms = key_terms(note.text)
    is_quoted = bool(terms) and 2 * len(terms & key_terms(note.quote)) >= len(terms)
    if ranges.touch(erased, first, note.last) or not (note.value or is_quoted):
        return None
    own = Source(session_id=note.session_id, first=first, last=note.last)
    return note.model_copy(
        update={
            "id": hash_id(note.id)[:12],  # a session's copy and its owner's have the same id
            "text": note.value or f'"{note.quote}"',
            "kind": "note" if note.value else note.kind,
            "first": first,
            "sources": (own,) if note.sources else (),
            "depends_on": () if note.sources else ((first, note.last),),
            "borrowed": (),
        }
    )
