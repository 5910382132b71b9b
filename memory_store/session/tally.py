"""Keeping count of a session's messages and tokens, so that `stats` need not read them.

A `Tally` says which seqs it has counted, so it stays true however old it gets, and any writer may replace it.
Archiving adds to it in the write that it makes anyway. Whatever else changes a transcript leaves it behind,
and `current_tally` then reads only the difference.
"""

from collections.abc import Iterable, Sequence

from memory_store import ranges
from memory_store.messages.stored import StoredMessage
from memory_store.storage.mongo.changes import Counters
from memory_store.storage.mongo.documents import SessionDoc
from memory_store.storage.mongo.session_parts import Tally, Totals
from memory_store.storage.stores import Stores

_SEQS_AT_ONCE = 20_000


def with_rows(tally: Tally, rows: Sequence[StoredMessage]) -> Tally:
    """The tally with the messages that come next."""
    totals = _sum(tally.totals, ((row.kind, (1, row.tokens)) for row in rows))
    return Tally(rows[-1].seq if rows else tally.through, tally.erased, totals)


async def current_tally(stores: Stores, doc: SessionDoc) -> Tally:
    """The tally of all that the document has archived and not erased. One that had to be updated is saved.

    An erasure calls this before it removes any text, since a tombstone doesn't say what to subtract.
    """
    erased = doc.erasure.erased
    known = await _less_erased(stores, doc) or Tally()
    totals = known.totals
    for first in range(known.through + 1, doc.last_seq + 1, _SEQS_AT_ONCE):
        last = min(first + _SEQS_AT_ONCE - 1, doc.last_seq)
        spans = ranges.subtract((first, last), ranges.within(erased, first, last))
        totals = _sum(totals, (await stores.messages.totals(doc, spans)).items())
    tally = Tally(doc.last_seq, tuple(ranges.within(erased, 1, doc.last_seq)), totals)
    if tally != doc.tally and not doc.fork.copying:
        # With another version, an erasure may have removed messages while they were being counted.
        unerased: Counters = {"generation": doc.generation, "version": doc.version}
        await stores.sessions.mark(doc.key, unerased, {"tally": tally})
    return tally


async def _less_erased(stores: Stores, doc: SessionDoc) -> Tally | None:
    """The stored tally less what has been erased since. None if some of that is no longer there to count."""
    tally = doc.tally
    erased = ranges.within(doc.erasure.erased, 1, tally.through)
    spans = [part for span in erased for part in ranges.subtract(span, ranges.within(tally.erased, *span))]
    gone = await stores.messages.totals(doc, spans)
    if sum(messages for messages, _ in gone.values()) != sum(last - first + 1 for first, last in spans):
        return None
    negated = ((kind, (-messages, -tokens)) for kind, (messages, tokens) in gone.items())
    return Tally(tally.through, tuple(erased), _sum(tally.totals, negated))


def _sum(totals: Totals, more: Iterable[tuple[str, tuple[int, int]]]) -> Totals:
    result = dict(totals)
    for kind, (messages, tokens) in more:
        before = result.get(kind, (0, 0))
        result[kind] = before[0] + messages, before[1] + tokens
    return {kind: total for kind, total in result.items() if total[0]}
