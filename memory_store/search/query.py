"""Answering a query from a session's index, or from those of all of a user's sessions."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np

from memory_store.codec import loads
from memory_store.errors import Unavailable, Unreadable
from memory_store.language.secrets import redact_answer
from memory_store.names import UserRef
from memory_store.policy import stored_policy
from memory_store.search.embedders.errors import Refused
from memory_store.search.embedders.vectors import embed
from memory_store.search.forks import repeats
from memory_store.search.loaded import LoadedIndex
from memory_store.search.passages import searchable
from memory_store.search.query_text import Query
from memory_store.search.quotes import best
from memory_store.search.rank import Scores, rank
from memory_store.search.searcher import Hit, Hits, Searcher
from memory_store.search.segment import Floats
from memory_store.search.session_index import last_active, load
from memory_store.search.user_index import user_index
from memory_store.search.withheld import withhold
from memory_store.session.open import open_transcript, transcripts_of, view_as
from memory_store.session.rules import Caller
from memory_store.session.transcript import Transcript
from memory_store.storage.stores import Stores

EMBEDDER_UNAVAILABLE, VECTORS_MISSING = "embedder_unavailable", "vectors_missing"
INDEX_INCOMPLETE = "index_incomplete"
_PATIENCE = 5.0
"""Seconds that a query waits for its vector."""
_QUICK = 100_000, 5_000
"""Passages up to which ranking stays on the event loop: without vectors, and with them."""
_NO_END = 2**62
_COPY = 0.01
"""What is left in `search` of the score of a line that has been listed already."""
_SURROUNDINGS = 0.5
"""Weight in `search` of all that ranks a passage besides its own match: neighbours, speaker and time."""

log = logging.getLogger("memory_store")


async def open_scope(stores: Stores, target: Caller | UserRef, whole_user: bool) -> dict[str, Transcript]:
    """The sessions that a search would cover, without their index."""
    if not isinstance(target, Caller):
        return await transcripts_of(stores, target)
    here = await open_transcript(stores, target)
    view_as(here.doc, target)
    owner = here.doc.readable_scope if whole_user else None
    return (await transcripts_of(stores, owner) if owner else {}) | {target.ref.key: here}


async def open_searched(
    searcher: Searcher, target: Caller | UserRef, whole_user: bool, encoding: str
) -> tuple[LoadedIndex, dict[str, Transcript]]:
    """The index of what is searched, and its sessions. The encoding counts unless the caller's has one."""
    if not isinstance(target, Caller):
        loaded, listing = await user_index(searcher, target, None, None, encoding)
        return loaded, listing.transcripts
    here = await open_transcript(searcher.stores, target)
    view_as(here.doc, target)
    own, encoding = {target.ref.key: here}, here.doc.encoding or encoding
    if whole_user and (owner := here.doc.readable_scope):
        loaded, listing = await user_index(searcher, owner, here, None, encoding)
        return loaded, listing.transcripts | own
    return await load(searcher, target.ref.key, own, {}, encoding), own


async def present(transcripts: dict[str, Transcript], here: str, query: Query) -> datetime | None:
    """The moment that a relative date counts from: now, at the UTC offset of the newest message.

    That is the newest of the session `here`, or else of any. If it is the query itself, its own time counts.
    """
    if not query.has_relative_date:
        return None

    for key in sorted(
        transcripts, key=lambda key: (key == here, last_active(transcripts[key])), reverse=True
    ):
        async for row in transcripts[key].scan(1, transcripts[key].last, reverse=True, page=1):
            is_query = key == here and row.content.text.strip() == query.whole
            return row.said if is_query else datetime.now(row.said.tzinfo)
    return datetime.now(UTC)


async def score(
    searcher: Searcher,
    loaded: LoadedIndex,
    query: Query,
    now: datetime | None,
    degraded: list[str],
    *,
    here: str = "",
    needed: int | None = None,
    asked: str = "",
) -> Scores:
    """Of a message that forks share, one copy scores: that of the session `here`, or else the oldest's.
    Private messages score only in the session `here`.

    A context passes `needed`, the last seq that its window lacks, and `asked`, the message that the query
    answers, which may have asked for a secret.
    """
    corpus, vector = loaded.corpus, None
    if loaded.is_partial:
        degraded.append(INDEX_INCOMPLETE)
    if searcher.embedder and query.text:
        if loaded.lacks_vectors:
            degraded.append(VECTORS_MISSING)
        if any(segment.vectors is not None for segment in corpus.segments):
            with suppress(Unavailable):
                vector = await _vector(searcher, redact_answer(query.whole, asked))
            if vector is None:
                degraded.append(EMBEDDER_UNAVAILABLE)
    hidden = [(key, span) for key, spans in loaded.private.items() if key != here for span in spans]
    hidden += repeats(loaded.descents, here)
    hidden += [] if needed is None else [(here, (needed + 1, _NO_END))]
    visible = np.ones(corpus.size, bool)
    for key, span in hidden:
        visible[loaded.passages(key, *span)] = False
    subjects, verdicts = loaded.blocklist.subjects, loaded.withheld
    while True:
        withheld = [index for index, is_withheld in verdicts.items() if is_withheld]
        visible[withheld] = False
        ranking = partial(rank, corpus, query, vector, now, visible, with_facts=needed is not None)
        scores = ranking() if corpus.size <= _QUICK[vector is not None] else await asyncio.to_thread(ranking)
        if subjects:
            withhold(corpus, subjects, verdicts, scores.own, scores.total)
        # If a match has turned out to be forgotten, rank again, or its neighbours would give it away.
        if sum(verdicts.values()) == len(withheld):
            return scores


async def _vector(searcher: Searcher, query: str) -> Floats | None:
    """None if this query alone is refused, which is no reason to stop asking for others."""
    assert searcher.embedder
    with searcher.embedder_breaker.attempt():
        try:
            async with asyncio.timeout(_PATIENCE):
                vector: Floats = (await embed(searcher.embedder, [query], query=True))[0]
                return vector
        except Exception as error:
            # A custom embedder may raise anything, and its message may quote the query.
            cause = error if isinstance(error, Unavailable) else type(error).__name__
            log.warning("Searching by keywords only, as the embedder failed: %s", cause)
            if isinstance(error, Refused):
                return None
            raise Unavailable("the embedder failed") from None


async def search(
    searcher: Searcher, target: Caller | UserRef, query: str, limit: int, whole_user: bool = False
) -> Hits:
    """`whole_user` widens a session to all that its recall can reach."""
    loaded, transcripts = await open_searched(searcher, target, whole_user, stored_policy(None).encoding)
    here, here_id = (target.ref.key, target.ref.id) if isinstance(target, Caller) else ("", "")
    if not query:
        return Hits()
    corpus, keys, asked = loaded.corpus, loaded.keys, Query.of(query)
    degraded: list[str] = []
    own, total, _ = await score(
        searcher, loaded, asked, await present(transcripts, here, asked), degraded, here=here
    )
    scores = np.where(total > 0, own + _SURROUNDINGS * total / (total.max(initial=0) or 1), _COPY * own)
    scores *= own > 0

    places: dict[tuple[int, int], int] = {}
    for index in best(scores, limit + int((~corpus.passages["whole"]).sum())).tolist():
        places.setdefault((int(corpus.session[index]), int(corpus.seqs[index])), index)
        if len(places) == limit:
            break
    seqs: dict[int, list[int]] = defaultdict(list)
    for session, seq in places:
        seqs[session].append(seq)

    hits: dict[tuple[int, int], Hit] = {}
    for session, wanted in seqs.items():
        transcript = transcripts[keys[session]]
        archived = [seq for seq in wanted if seq <= transcript.archived]
        rows = []
        with suppress(*[Unreadable] * (len(transcripts) > 1)):  # the other sessions still answer
            rows = await searcher.stores.messages.at(transcript.doc, archived) if archived else []
        session_id = loads(here_id if keys[session] == here else transcript.doc.id)
        for row in (*rows, *(row for row in transcript.pending if (session, row.seq) in places)):
            index, entry = places[session, row.seq], row.entry()
            passage = corpus.passages[index]
            excerpt = searchable(row.content)[passage["start"] : passage["end"]]
            fields = (entry.id, entry.seq, entry.at, entry.message, entry.metadata, entry.importance)
            hits[session, row.seq] = Hit(
                *fields, session_id, round(float(scores[index]), 4), excerpt, speaker_id=entry.speaker_id
            )
    return Hits((hits[place] for place in places if place in hits), degraded)
